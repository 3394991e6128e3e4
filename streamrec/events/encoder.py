"""Events into messages: one JSON object each, keyed by user, or by item where there is no user."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import astuple

from streamrec.events.schema import (
    DESCRIBING_TYPES,
    FIELDS,
    KIND_OF,
    OWN_MARK,
    TYPE_OF,
    VALUE_FIELD_OF,
    Event,
)

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch

Messages = tuple[list[bytes], list[bytes]]  # keys and values, as the log's `append` takes them

_encode = msgspec.json.Encoder().encode


class _Message(Event, tag_field=OWN_MARK, tag=1):
    """The tag's value is the version of the message format."""


def encode_events(events: Sequence[Event]) -> Messages:
    keys = [(event.user or event.item or event.type).encode() for event in events]
    return keys, [_encode(_Message(*astuple(event))) for event in events]


PURGE = encode_events([Event("purge")])  # the learner appends it to have erasures refitted away


def encode_batch(batch: "EventBatch") -> Messages:
    """A NaN timestamp is left out, so that the log's time stands in."""
    times = [None if time != time else time for time in batch.timestamps.tolist()]
    values = batch.values.tolist()
    if (batch.kinds == KIND_OF["rate"]).all():  # the bulk of any file
        columns: dict[str, Iterable[Any]] = {
            "type": repeat("rate"),
            "user": batch.users,
            "item": batch.items,
            "rating": values,
            "timestamp": times,
        }
        given = FIELDS[: max(map(FIELDS.index, columns)) + 1]  # the rest keep their defaults
        ratings = map(_Message, *(columns.get(field, repeat(None)) for field in given))
        return list(map(str.encode, batch.users)), list(map(_encode, ratings))

    events = []
    for at, kind in enumerate(batch.kinds.tolist()):
        name = TYPE_OF[kind]
        event = Event(name)
        event.user, event.item = batch.users[at] or None, batch.items[at] or None
        event.timestamp = times[at]
        if name in VALUE_FIELD_OF:
            setattr(event, VALUE_FIELD_OF[name], values[at])
        if name in DESCRIBING_TYPES:
            for field, said in batch.descriptions[at]._asdict().items():
                setattr(event, field, said)
        events.append(event)
    return encode_events(events)
