"""Events that cannot be used, and their way to the rejected topic."""

import math
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import structlog

from streamrec.checkpoint.header import RecentRejection
from streamrec.events.reasons import Reason
from streamrec.log.errors import LogRefused, TopicMissing
from streamrec.log.interface import EventLog, Records

UNLEARNABLE = "unlearnable"  # valid, but the model failed on it
REASONS = (*(reason.value for reason in Reason), UNLEARNABLE)

# Escaped as JSON, this much still fits in one record.
_VALUE_BYTES = 100_000

_log = structlog.get_logger()


class Rejected(NamedTuple):
    why: RecentRejection
    value: bytes | None

    @classmethod
    def of(cls, records: Records, at: int, reason: str, detail: str) -> "Rejected":
        logged = float(records.times[at])
        when = time.time() if math.isnan(logged) else logged  # JSON has no NaN
        why = RecentRejection(str(reason), detail, *records.source(at), when)
        return cls(why, records.values[at])


def send(log: EventLog, topic: str, rejected: Sequence[Rejected]) -> None:
    """Raises only `Unavailable`: a topic closed to us must not let one bad event stop the rest."""
    keys = [f"{why.topic}:{why.partition}:{why.offset}".encode() for why, _ in rejected]
    try:
        log.append(topic, keys, [_message(*one) for one in rejected])
    except (LogRefused, TopicMissing) as error:
        _log.warning(
            "Rejected events were counted, but could not be copied to the rejected topic",
            count=len(rejected),
            first=keys[0].decode(),
            cause=str(error),
        )


def original(message: bytes) -> tuple[bytes, float]:
    """What the rejected event held and its log time, from its message in the rejected topic."""
    fields = msgspec.json.decode(message)
    value = (fields.get("value") or "").encode() + b64decode(fields.get("value_base64", ""))
    return value, fields["time"]


def _message(why: RecentRejection, value: bytes | None) -> bytes:
    fields = msgspec.structs.asdict(why)
    if value is not None and len(value) > _VALUE_BYTES:
        fields["truncated"], value = True, value[:_VALUE_BYTES]
    try:
        fields["value"] = None if value is None else value.decode()
    except UnicodeDecodeError:
        fields["value_base64"] = b64encode(value or b"").decode()
    return msgspec.json.encode(fields)
