"""A model's catalogue and history, as events again."""

from collections.abc import Iterator

import numpy as np
from msgspec import convert
from numpy.typing import NDArray

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import (
    DEFAULT_WEIGHTS,
    batch_from_events,
    concatenate,
    events_from_batch,
)
from streamrec.events.schema import ACTION_OF, Event
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.results import HeldEvent
from streamrec.model.storage import merges
from streamrec.model.storage.history import Slots, action_bits, in_time_order
from streamrec.model.storage.records import (
    CHUNK_SLOTS,
    DISLIKED,
    EMPTY,
    INTERACTED,
    RATED,
    RETRACTED,
    UNRATED,
    Chunk,
    Item,
    Slot,
    User,
)
from streamrec.model.storage.store import Store

# The kinds of event that a slot can hold. The compiled loop learns these, and Python the others.
SLOT_KINDS = {
    Kind.RATE: RATED,
    Kind.UNRATE: UNRATED,
    Kind.INTERACT: INTERACTED,
    Kind.RETRACT: RETRACTED,
}
_EVENT_KINDS = np.zeros(max(SLOT_KINDS.values()) + 1, np.uint8)
_EVENT_KINDS[[*SLOT_KINDS.values()]] = [*SLOT_KINDS]
_AT_ONCE = 100_000
_MOST_PERIODS = 256  # so that a byte names one
_SAMPLE_STEP = 101  # prime, so that it meets every place in a chunk


def stored_events(store: Store, catalogue: Catalogue) -> Iterator[EventBatch]:
    """Descriptions first, then the history in time order, then the merges."""
    model = store.model
    described = np.flatnonzero(model.items.column(Item.described)).tolist()
    for start in range(0, len(described) or 1, _AT_ONCE):
        yield batch_from_events(
            [
                Event(
                    "item",
                    item=store.item_ids.names[row],
                    title=catalogue.titles.get(row),
                    tags=catalogue.tags.get(row),
                    hidden=model.items[row].hidden,
                    attributes=catalogue.attributes.of(row) or None,
                )
                for row in described[start : start + _AT_ONCE]
            ]
        )
    for period in _periods(store):
        users = model.chunks.column(Chunk.user)[period // CHUNK_SLOTS]
        slots = _held(store, period[~model.users.column(User.erased)[users]])
        for start in range(0, len(slots), _AT_ONCE):
            yield _events_in(store, slots[start : start + _AT_ONCE])
    if len(merged := _merge_events(store, np.arange(1, model.sizes.merges))):
        yield merged


def history_of(store: Store, key: str) -> list[HeldEvent]:
    """All that is held on a `visitor_key`, the oldest first. A merged session has its user's."""
    model, row = store.model, store.visitor_row(key)
    previous = model.chunks.column(Chunk.previous)
    chunks, chunk = [], model.users[row].last_slot // CHUNK_SLOTS
    while chunk:
        chunks.append(chunk)
        chunk = previous.item(chunk)
    slots = np.add.outer(np.array(chunks, np.intp) * CHUNK_SLOTS, np.arange(CHUNK_SLOTS)).ravel()
    logins = _merge_events(store, np.array(merges.of_user(model, row), np.intp))
    events = events_from_batch(concatenate([_events_in(store, _held(store, slots)), logins]))
    held = convert(events, list[HeldEvent], from_attributes=True)
    return sorted(held, key=lambda event: event.timestamp or 0)


def _periods(store: Store) -> Iterator[NDArray[np.intp]]:
    """All slots, in periods of about equal size. Sorting them at once would double the memory."""
    times = store.model.slots.column(Slot.time)[: store.model.sizes.chunks * CHUNK_SLOTS]

    def keys(start: int, stop: int, step: int = 1) -> NDArray[np.complex128]:
        """Complex numbers sort as pairs do, so even a history with one timestamp is split."""
        slots = np.arange(start, min(stop, len(times)), step)
        return np.asarray(times[slots] + 1j * slots)

    count = min(len(times) // _AT_ONCE + 1, _MOST_PERIODS)
    sample = np.sort(keys(0, len(times), _SAMPLE_STEP))
    starts = sample[np.arange(1, count) * len(sample) // count]
    periods = np.empty(len(times), np.uint8)
    for at in range(0, len(times), _AT_ONCE):
        periods[at : at + _AT_ONCE] = starts.searchsorted(keys(at, at + _AT_ONCE))
    return (np.flatnonzero(periods == period) for period in range(count))


def _held(store: Store, slots: NDArray[np.intp]) -> Slots:
    model, column = store.model, store.model.slots.column
    is_removed = model.items.column(Item.erased)[column(Slot.item)[slots]]
    slots = slots[(column(Slot.kind)[slots] != EMPTY) & ~is_removed]
    return in_time_order(model, slots.astype(np.int32))


def _events_in(store: Store, slots: Slots) -> EventBatch:
    """A slot gives one event for each of its actions. The weightiest action has its weight."""
    model, bits = store.model, action_bits(store.model, slots)
    has = (np.maximum(bits, 1)[:, None] >> np.arange(len(ACTION_OF))) & 1
    places, actions = np.nonzero(has)
    slots, bits = slots[places], bits[places]
    kinds, items, values, times = (
        model.slots.column(field)[slots] for field in (Slot.kind, Slot.item, Slot.value, Slot.time)
    )
    liked = np.where(bits == DISLIKED, bits, bits & (DISLIKED - 1))
    is_lesser = (kinds == INTERACTED) & (liked >> actions != 1)
    values = np.where(is_lesser, np.minimum(values, DEFAULT_WEIGHTS[actions]), values)
    users = model.chunks.column(Chunk.user)[slots // CHUNK_SLOTS]
    ids = _names(store.user_ids.names, users), _names(store.item_ids.names, items)
    return EventBatch(_EVENT_KINDS[kinds], *ids, values, times, actions=actions.astype(np.uint8))


def _merge_events(store: Store, rows: NDArray[np.intp]) -> EventBatch:
    """Of these merges, those that no erasure has covered."""
    held = store.model.merges.array[rows]
    sessions = store.model.users.array[held["session"]]
    is_covered = sessions["follows_erasure"] & (held["time"] <= sessions["erased_at"])
    held = held[(held["user"] > 0) & ~sessions["erased"] & ~is_covered]
    users, keys = (_names(store.user_ids.names, held[field]) for field in ("user", "session"))
    kinds = np.full(len(held), Kind.MERGE, np.uint8)
    return EventBatch(kinds, users, keys, np.zeros(len(held)), held["time"].copy())


def _names(names: list[str], rows: NDArray[np.int32]) -> list[str]:
    return list(map(names.__getitem__, rows.tolist()))
