"""JSON from outside, within the limits: one message, or the body of an HTTP write."""

from itertools import accumulate
from typing import Any

import msgspec

from streamrec.events.fields import Scale
from streamrec.events.limits import MAX_CONTAINERS, MAX_MESSAGE_BYTES, MAX_NESTING
from streamrec.events.reasons import InvalidEvent, Reason
from streamrec.events.schema import PUBLIC_TYPES, Event, Ignored, check_event, unknown_type

_BOM = b"\xef\xbb\xbf"
_IN, _OUT = b"\x01", b"\xff"  # as signed bytes, the change in depth at a bracket
_AS_STEPS = bytes.maketrans(b"[{]}", _IN * 2 + _OUT * 2)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_REGISTRY_HEADER = 5  # a zero byte, then the schema's id


def parse_message(value: bytes | None) -> Any:
    """The JSON in one message of the log. Raises InvalidEvent."""
    if value is None:
        raise InvalidEvent(
            Reason.TOMBSTONE, "a message with no value is no event; send unrate or erase_user"
        )
    if len(value) > MAX_MESSAGE_BYTES:
        raise InvalidEvent(Reason.TOO_LARGE, f"a message may hold {MAX_MESSAGE_BYTES:,} bytes")
    if len(value) >= _REGISTRY_HEADER and value[0] == 0:
        raise InvalidEvent(
            Reason.SCHEMA_REGISTRY,
            "the message starts with a Schema Registry header (schema id "
            f"{int.from_bytes(value[1:_REGISTRY_HEADER])}); Avro, Protobuf and framed JSON Schema "
            "are not read, so publish plain JSON",
        )
    return _parse_json(value)


def parse_body(
    body: bytes, scale: Scale | None, most: int, ignored: Ignored | None = None
) -> list[Event]:
    """The one event, or the list of at most `most`, in an HTTP body: all of them or InvalidEvent.

    The error's `reason` is TOO_LARGE for a list that is too long, or a body of too many parts.
    """
    # Building millions of empty lists would hold up the worker's queries for seconds.
    if _most_containers(body) > MAX_CONTAINERS and _steps(body).count(_IN) > MAX_CONTAINERS:
        raise InvalidEvent(
            Reason.TOO_LARGE,
            f"a request may hold {most:,} events, and {MAX_CONTAINERS:,} arrays and objects",
        )
    parsed = _parse_json(body)
    if not isinstance(parsed, list):
        return [_public_event(parsed, scale, ignored)]
    if len(parsed) > most:
        raise InvalidEvent(Reason.TOO_LARGE, f"a request may hold {most:,} events")
    events: list[Event] = []
    for position, fields in enumerate(parsed):
        try:
            events.append(_public_event(fields, scale, ignored))
        except InvalidEvent as error:
            raise InvalidEvent(error.reason, f"event at position {position}: {error}") from None
    return events


def is_too_deep(text: bytes) -> bool:
    """Measured, since the depth at which a parser gives up depends on the caller's stack."""
    if _most_containers(text) <= MAX_NESTING:
        return False
    steps = _steps(text)
    read = memoryview(steps)[: 2 * steps.count(_IN)]  # by then, a parser has ended or given up
    return max(accumulate(read.cast("b")), default=0) > MAX_NESTING


def is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _most_containers(text: bytes) -> int:
    return text.count(b"[") + text.count(b"{")


def _steps(text: bytes) -> bytes:
    """`_IN` or `_OUT` for each bracket outside the strings."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_AS_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    return b"".join(marks.split(b'"')[::2])


def _public_event(fields: Any, scale: Scale | None, ignored: Ignored | None) -> Event:
    event = check_event(fields, scale, ignored)
    if event.type not in PUBLIC_TYPES:
        raise unknown_type(event.type)
    return event


def _parse_json(text: bytes) -> Any:
    if len(text) > MAX_NESTING and is_too_deep(text):
        raise InvalidEvent(Reason.TOO_DEEP, f"JSON may be nested {MAX_NESTING} deep")
    try:
        return msgspec.json.decode(text.removeprefix(_BOM))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if not is_utf8(text):
            raise InvalidEvent(Reason.INVALID_UTF8, "the text is not UTF-8") from None
        raise InvalidEvent(Reason.INVALID_JSON, str(error)) from None
