"""A client's values into JSON, and a worker's JSON into answers or errors."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from streamrec.api import ErrorAnswer
from streamrec.errors import InvalidInput, StreamrecError, Unavailable

A = TypeVar("A")


class AccessDenied(StreamrecError):
    """The worker wants a key, or another one."""


class NotYetApplied(StreamrecError):
    """The log holds the events, so do not send them again, but the wait for them ran out."""


_ERRORS: dict[str, type[StreamrecError]] = {
    **dict.fromkeys(("unavailable", "not_ready", "busy", "incomplete_body"), Unavailable),
    **dict.fromkeys(("unauthorized", "read_only", "foreign_host", "foreign_origin"), AccessDenied),
    **dict.fromkeys(("internal", "wrong_log", "not_found"), StreamrecError),
}


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"The request cannot be written as JSON: {error}") from None


def finite(name: str, rule: object) -> Any:
    """JSON has no NaN or infinity. They would be sent as null, which means "has no value"."""
    try:
        plain = msgspec.to_builtins(rule, builtin_types=[Decimal], enc_hook=_plain)
        json.dumps(plain, allow_nan=False, default=float)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"`{name}` cannot be written as JSON: {error}") from None
    return plain


def read_answer(data: bytes, answer_type: type[A], location: str) -> A:
    try:
        return msgspec.json.decode(data, type=answer_type)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise read_error(data, location) from None


def read_error(data: bytes, location: str) -> StreamrecError:
    try:
        problem = msgspec.json.decode(data, type=ErrorAnswer).error
    except (msgspec.DecodeError, UnicodeDecodeError):  # such as a proxy's own error page
        return Unavailable(f"What answered at {location} is not a streamrec worker.")
    return _ERRORS.get(problem.code, InvalidInput)(problem.message)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's scalars and arrays, and pandas columns
        return value.tolist()
    if hasattr(value, "isoformat"):  # pandas timestamps
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not supported")


_encoder = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")  # a price is no text
