"""Learning that a user is erased or an item removed: which events go, and which stay out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import Description
from streamrec.model.learning import erasure
from streamrec.model.learning.descriptions import describe
from streamrec.model.learning.learner import EVENTS_AT_ONCE, Event
from streamrec.model.learning.upkeep import Upkeep
from streamrec.model.ranking import linking
from streamrec.model.storage.changes import mark_row
from streamrec.model.storage.history import Slots
from streamrec.model.storage.ids import Erasures
from streamrec.model.storage.records import CHUNK_SLOTS, Chunk, Item, Slot, User
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model


def erase_user(upkeep: Upkeep, name: str, time: float) -> None:
    """All that is held goes, whatever its time, unless the erasure is one that was applied."""
    store, model = upkeep.store, upkeep.store.model
    if not _is_applied(model.users[store.user_ids.find(name)], time):
        row = store.user_ids.rows.get(name, 0)
        slots = erasure.slots_of_user(model, row)
        time = erasure.covering_time(model, slots, model.users[row].time, time)
        _erase_user(upkeep, name, time, slots)


def adopt(upkeep: Upkeep, erasures: Erasures) -> None:
    """Apply another model's erasures. What their users did after them stays."""
    store, model, ids = upkeep.store, upkeep.store.model, upkeep.store.user_ids
    ids.add_keys(erasures.keys)
    for name in ids.plain():
        time, row = erasures.time_of(name), ids.rows[name]
        if time is not None and not _is_applied(model.users[row], time):
            slots = erasure.slots_of_user(model, row)
            later = _events_after(model, slots, time)
            _erase_user(upkeep, name, time, slots)
            later["user"] = ids.admit(name)
            _learn_again(upkeep, later)
    for hashed, time in erasures.times.items():
        _note_erased_user(store, ids.row_of_hash(hashed), time)


def remove_item(upkeep: Upkeep, name: str, time: float) -> None:
    """The item's events from after the removal stay: on another partition they can overtake it."""
    store, model, ids = upkeep.store, upkeep.store.model, upkeep.store.item_ids
    held = Item.over(model.items[ids.find(name)].array.copy())
    if _is_applied(held, time):
        return
    row = ids.rows.get(name, 0)
    slots = np.sort(erasure.slots_of_item(upkeep.learner, row))  # a restart reorders the chain
    later = _events_after(model, slots, time)
    if not len(later):
        time = erasure.covering_time(model, slots, 0.0, time)
    if row:
        erasure.remove_item(upkeep.learner, row, slots)
    _note_removed_item(store, ids.erase(name), max(time, held.erased_at))

    catalogue = upkeep.content.catalogue
    title, tags = catalogue.titles.get(row), catalogue.tags.get(row)
    if title or tags:
        catalogue.set(row, None, ())
        upkeep.content.forget(row)
    if len(later):
        later["item"] = ids.admit(name)
        if held.described_at > time:
            describe(upkeep, name, Description(title, tags, held.hidden), held.described_at)
        _learn_again(upkeep, later)


def purge(upkeep: Upkeep) -> None:
    if upkeep.content.is_stale:
        upkeep.content.fit()
    upkeep.refit_afresh()
    linking.refill_stale(upkeep.store)
    upkeep.store.model.totals.unpurged_erasures = 0


def settle_returns(store: Store) -> None:
    """Give erased ids their rows back, where an event from after the erasure has been learned."""
    store.user_ids.settle_returns(lambda row: store.model.users[row].last_slot != 0)
    store.item_ids.settle_returns(lambda row: store.model.items[row].has_slots)


def copy_erasures(source: Store, target: Store) -> None:
    """To a new model, which is to learn what `source` holds."""
    users, items = source.model.users, source.model.items
    rows = np.flatnonzero(users.column(User.follows_erasure)).tolist()
    for row, copy in zip(rows, target.user_ids.copy_erasures(source.user_ids, rows), strict=True):
        _note_erased_user(target, copy, users[row].erased_at)
    rows = np.flatnonzero(items.column(Item.follows_erasure)).tolist()
    for row, copy in zip(rows, target.item_ids.copy_erasures(source.item_ids, rows), strict=True):
        _note_removed_item(target, copy, items[row].erased_at)


def _is_applied(row: User | Item, time: float) -> bool:
    return row.follows_erasure and time <= row.erased_at


def _erase_user(upkeep: Upkeep, name: str, time: float, slots: Slots) -> None:
    store = upkeep.store
    row = store.user_ids.rows.get(name, 0)
    old = User.over(store.model.users[row].array.copy())
    if row:
        linking.unlink_user(store, row, slots)
        erasure.erase_user(upkeep.learner, row, slots)
    row = store.user_ids.erase(name)
    _note_erased_user(store, row, max(time, old.erased_at))
    if old.follows_erasure:  # or being erased again and again would renew the id's influence
        new = store.model.users[row]
        new.burst, new.age_at_last_event = old.burst, old.age_at_last_event
        new.events += old.events
        store.model.totals.activity += old.events


def _note_erased_user(store: Store, row: int, time: float) -> None:
    _note(store, store.model.users[row], time)
    mark_row(store.model.changed.users, row)


def _note_removed_item(store: Store, row: int, time: float) -> None:
    _note(store, store.model.items[row], time)
    mark_row(store.model.changed.items, row)


def _note(store: Store, row: User | Item, time: float) -> None:
    """On the row that stands for an erased id from now on."""
    store.add_rows()
    row.erased_at, row.follows_erasure = max(time, row.erased_at), True


def _events_after(model: Model, slots: Slots, time: float) -> NDArray[Any]:
    times = model.slots.column(Slot.time)
    slots = slots[times[slots] > time]
    slots = slots[np.lexsort([slots, times[slots]])]
    events = np.zeros(len(slots), Event.dtype)
    events["user"] = model.chunks.column(Chunk.user)[slots // CHUNK_SLOTS]
    for field in ("item", "kind", "value", "time"):
        events[field] = model.slots.array[field][slots]
    return events


def _learn_again(upkeep: Upkeep, events: NDArray[Any]) -> None:
    """Events that an erasure took along, although they are later. They were counted before."""
    for start in range(0, len(events), EVENTS_AT_ONCE):
        piece = events[start : start + EVENTS_AT_ONCE]
        upkeep.learner.inbox.array[: len(piece)] = piece
        upkeep.learn_inbox(len(piece))
    upkeep.store.model.totals.events -= len(events)
    settle_returns(upkeep.store)
