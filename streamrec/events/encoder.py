"""Events into messages: one JSON object each, keyed by user, or else by session or by item."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import astuple

from streamrec.events.fields import SESSION_MARK
from streamrec.events.schema import FIELDS, KIND_OF, OWN_MARK, Event

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch

Messages = tuple[list[bytes], list[bytes]]  # keys and values, as the log's `append` takes them

_encode = msgspec.json.Encoder().encode


class _Message(Event, tag_field=OWN_MARK, tag=1):
    """The tag's value is the version of the message format."""


def encode_events(events: Sequence[Event]) -> Messages:
    keys = [(event.user or event.session or event.item or event.type).encode() for event in events]
    return keys, [_encode(_Message(*astuple(event))) for event in events]


PURGE = encode_events([Event("purge")])  # the learner appends it to have erasures refitted away


def encode_batch(batch: "EventBatch") -> Messages:
    """A NaN timestamp is left out, so that the log's time stands in."""
    from streamrec.events.columns import events_from_batch  # which needs numpy

    if (batch.kinds != KIND_OF["rate"]).any() or SESSION_MARK in "".join(batch.users):
        return encode_events(events_from_batch(batch))
    columns: dict[str, Iterable[Any]] = {  # users' ratings, the bulk of most files
        "type": repeat("rate"),
        "user": batch.users,
        "item": batch.items,
        "rating": batch.values.tolist(),
        "timestamp": [None if time != time else time for time in batch.timestamps.tolist()],
    }
    given = FIELDS[: max(map(FIELDS.index, columns)) + 1]  # the rest keep their defaults
    ratings = map(_Message, *(columns.get(field, repeat(None)) for field in given))
    return list(map(str.encode, batch.users)), list(map(_encode, ratings))
