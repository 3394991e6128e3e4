"""Learning that a user is erased or an item removed: which events go, and which stay out."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import Description
from streamrec.events.fields import SESSION_MARK
from streamrec.model.learning import erasure
from streamrec.model.learning.descriptions import describe
from streamrec.model.learning.learner import Event
from streamrec.model.learning.upkeep import Upkeep
from streamrec.model.ranking import linking
from streamrec.model.storage import merges
from streamrec.model.storage.changes import mark_row
from streamrec.model.storage.history import Slots, action_bits, in_time_order
from streamrec.model.storage.ids import Erasures
from streamrec.model.storage.records import CHUNK_SLOTS, Chunk, Item, Slot, User
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model


def erase_user(upkeep: Upkeep, name: str, time: float) -> None:
    """All that is held goes, whatever its time, unless the erasure is one that was applied."""
    store, model = upkeep.store, upkeep.store.model
    if not _is_applied(model.users[store.user_ids.find(name)], time):
        row = store.user_ids.rows.get(name, 0)
        slots, logins = erasure.slots_of_user(model, row), merges.of_user(model, row)
        latest = max([model.users[row].time, *(model.merges[at].time for at in logins)])
        time = erasure.covering_time(model, slots, latest, time)
        _erase_sessions(upkeep, logins, time)
        _erase_user(upkeep, name, time, slots)


def erase_until(upkeep: Upkeep, name: str, time: float) -> None:
    """What a user or a session did after this time stays, and so do later merges."""
    store, model, ids = upkeep.store, upkeep.store.model, upkeep.store.user_ids
    row = ids.rows.get(name, 0)
    if _is_applied(model.users[ids.find(name)], time):
        return
    slots, logins = erasure.slots_of_user(model, row), merges.of_user(model, row)
    later = events_of(model, slots, after=time)
    kept = [at for at in logins if model.merges[at].time > time]
    held = model.users[row]
    if name.startswith(SESSION_MARK) and held.time > time and len(later) == len(slots):
        _note_erased_user(store, row, time)  # it has nothing from before, so no purge is needed
        return
    _erase_sessions(upkeep, [at for at in logins if model.merges[at].time <= time], time)
    _erase_user(upkeep, name, time, slots)
    later["user"] = row = ids.admit(name)
    for at in kept:
        merges.give(model, at, row)
    upkeep.learn_again(later)
    settle_returns(store)


def adopt(upkeep: Upkeep, erasures: Erasures) -> None:
    """Apply another model's erasures. What their users did after them stays."""
    store, ids = upkeep.store, upkeep.store.user_ids
    ids.add_keys(erasures.keys)
    for name in ids.plain():
        if (time := erasures.time_of(name)) is not None:
            erase_until(upkeep, name, time)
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
    later = events_of(model, slots, after=time)
    if not len(later):
        time = erasure.covering_time(model, slots, 0.0, time)
    if row:
        erasure.remove_item(upkeep.learner, row, slots)
    _note_removed_item(store, ids.erase(name), max(time, held.erased_at))

    catalogue = upkeep.content.catalogue
    title, tags = catalogue.titles.get(row), catalogue.tags.get(row)
    attributes = catalogue.attributes.of(row)
    catalogue.attributes.clear(row)
    if title or tags:
        catalogue.set(row, None, ())
        upkeep.content.forget(row)
    if len(later):
        later["item"] = ids.admit(name)
        if held.described_at > time:
            said = Description(title, tags, held.hidden, attributes)
            describe(upkeep, name, said, held.described_at)
        upkeep.learn_again(later)
        settle_returns(store)


def purge(upkeep: Upkeep) -> None:
    if upkeep.content.is_stale:
        upkeep.content.fit()
    upkeep.refit_afresh()
    linking.refill_stale(upkeep.store)
    upkeep.store.model.totals.unpurged_erasures = 0


def settle_returns(store: Store) -> None:
    """Give erased ids their rows back, where an event from after the erasure has been learned."""
    users = store.model.users
    store.user_ids.settle_returns(lambda row: bool(users[row].last_slot or users[row].last_merge))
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


def _erase_sessions(upkeep: Upkeep, logins: list[int], time: float) -> None:
    """Those of an erased user's merges. One that is another user's by now loses only its past."""
    store, model = upkeep.store, upkeep.store.model
    for row, at in {model.merges[at].session: at for at in logins}.items():  # each one's last
        if (handed_over := merges.handed_over_at(model, at)) is not None:
            _note_erased_user(store, row, math.nextafter(handed_over, 0))
        elif not model.users[row].erased:
            name = store.user_ids.names[row]
            _erase_user(upkeep, name, max(time, model.users[row].time), np.empty(0, np.int32))
    for at in logins:
        merges.disown(model, at)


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


def events_of(model: Model, slots: Slots, after: float = -math.inf) -> NDArray[Any]:
    """The slots as rows of `Event`, in time order."""
    slots = in_time_order(model, slots[model.slots.column(Slot.time)[slots] > after])
    events = np.zeros(len(slots), Event.dtype)
    events["user"] = model.chunks.column(Chunk.user)[slots // CHUNK_SLOTS]
    for field in ("item", "kind", "value", "time"):
        events[field] = model.slots.array[field][slots]
    events["actions"] = action_bits(model, slots)
    return events
