"""Events into messages: one JSON object each, keyed by user, or by item where there is no user."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import astuple

from streamrec.events.schema import EVENT_TYPES, OWN_MARK, Event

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
    if not batch.kinds.any():  # ratings only, the bulk of any file
        nothing = [None] * len(batch)
        ratings = map(
            _Message, ["rate"] * len(batch), batch.users, batch.items, values, nothing, times
        )
        return list(map(str.encode, batch.users)), list(map(_encode, ratings))

    events = []
    for at, kind in enumerate(batch.kinds.tolist()):
        event = Event(EVENT_TYPES[kind], batch.users[at] or None, batch.items[at] or None)
        event.timestamp = times[at]
        if event.type == "rate":
            event.rating = values[at]
        elif event.type == "interact":
            event.weight = values[at]
        elif event.type == "item":
            event.title, event.tags, event.hidden = batch.descriptions[at]
        events.append(event)
    return encode_events(events)
