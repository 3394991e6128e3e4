"""How any failure becomes an error answer, on either transport."""

import msgspec
import structlog

from streamrec.api import MAX_BODY_BYTES, ErrorAnswer, Problem
from streamrec.errors import InvalidInput, StreamrecError
from streamrec.events.reasons import InvalidEvent, Reason

_LONGEST_MESSAGE = 500  # a decoder's message can quote the request

logger = structlog.get_logger()


class Refusal(Exception):
    def __init__(
        self, status: int, code: str, message: str, headers: list[tuple[str, str]] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers or []


def too_large() -> Refusal:
    return Refusal(413, "too_large", f"A request may hold {MAX_BODY_BYTES:,} bytes.")


def explain(error: Exception) -> tuple[int, ErrorAnswer]:
    """The HTTP status and the answer for an error. Only our own faults are logged."""
    message = str(error)
    match error:
        case Refusal():
            status, code = error.status, error.code
        case InvalidEvent():
            status, code = 413 if error.reason is Reason.TOO_LARGE else 400, error.reason.value
        case InvalidInput() | msgspec.ValidationError():
            status, code = 400, "invalid_request"
        case msgspec.DecodeError():
            status, code = 400, "invalid_json"
        case RecursionError():  # from decoding a rule, which may hold any JSON
            status, code, message = 400, "invalid_request", "A rule is nested too deep."
        case UnicodeDecodeError():
            status, code, message = 400, "invalid_utf8", "The request is not UTF-8."
        case StreamrecError():
            status, code = 503, "unavailable"
        case _:
            logger.error("A request failed", exc_info=error)
            status, code, message = 500, "internal", "The worker failed; its log has the cause."
    return status, ErrorAnswer(Problem(code, message[:_LONGEST_MESSAGE]))
