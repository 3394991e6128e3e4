"""The events that the compiled loop leaves to Python: descriptions and erasures."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import Description
from streamrec.model import erasure
from streamrec.model.changes import mark_rows
from streamrec.model.ids import Erasures
from streamrec.model.item_vectors import write_items
from streamrec.model.layout import CHUNK_SLOTS, CONTENT_WIDTH
from streamrec.model.learner_store import EVENT, LearnerStore
from streamrec.model.store import Store

Events = NDArray[Any]  # rows for the inbox
NO_EVENTS: Events = np.zeros(0, EVENT)


def describe(store: LearnerStore, name: str, description: Description, time: float) -> None:
    catalogue, model = store.catalogue, store.model
    if time < (removed_at := model.items["erased_at"][store.items.find(name)]):
        model.totals["outdated_events"] += 1
        return
    item = store.items.rows.get(name) or store.items.admit(name)
    store.items.settle_returns(lambda _: True)
    if item >= model.sizes["items"]:
        store.add_rows()
    model.items["described"][item] = True
    if time == removed_at:
        model.items["tied"][item] = True
    if description.hidden is not None:
        model.items["hidden"][item] = description.hidden
    held = catalogue.titles.get(item), catalogue.tags.get(item, ())
    title = held[0] if description.title is None else description.title or None
    tags = held[1] if description.tags is None else description.tags
    if (title, tags) != held:
        catalogue.set(item, title, tags)
        store.mark_described(item)
        if store.catalogue_fit.describe(item):
            store.rewrite_items()
    write_items(store.tables, item, item + 1)


def erase_user(store: LearnerStore, name: str, time: float) -> None:
    """All that is held goes, whatever its time, unless the erasure is one that was applied."""
    if _is_applied(store.model.users[store.users.find(name)], time):
        return
    slots = erasure.slots_of_user(store.model, store.users.rows.get(name, 0))
    _erase(store, "users", name, erasure.covering_time(store.model, slots, time), slots)


def adopt(store: LearnerStore, erasures: Erasures) -> Events:
    """Apply another model's erasures. Returns the later events of those users, to learn again."""
    store.users.add_keys(erasures.keys)
    later = [NO_EVENTS]
    for name in store.users.plain():
        time, row = erasures.time_of(name), store.users.rows[name]
        if time is not None and not _is_applied(store.model.users[row], time):
            slots = erasure.slots_of_user(store.model, row)
            later.append(_events_after(store, slots, time))
            later[-1]["user"] = _erase(store, "users", name, time, slots)
            store.users.admit(name)
    for hashed, time in erasures.times.items():
        _note_erasure(store, "users", store.users.row_of_hash(hashed), time)
    return np.concatenate(later)


def remove_item(store: LearnerStore, name: str, time: float) -> Events:
    """Returns the item's events from after the removal, to learn again: on another partition
    they can overtake it."""
    model, catalogue = store.model, store.catalogue
    thing = model.items[store.items.find(name)].copy()
    if _is_applied(thing, time) and not (thing["tied"] and time == thing["erased_at"]):
        return NO_EVENTS
    item = store.items.rows.get(name, 0)
    slots = np.sort(erasure.slots_of_item(store.tables, item))  # a restart reorders the chain
    later = _events_after(store, slots, time)
    if not len(later):
        time = erasure.covering_time(model, slots, time)
    later["item"] = _erase(store, "items", name, time, slots)

    title, tags = catalogue.titles.get(item), catalogue.tags.get(item)
    if title or tags:
        catalogue.set(item, None, ())
        model.content.reshape(-1, CONTENT_WIDTH)[item] = 0
        store.mark_described(item)
        store.catalogue_fit.tables.progress["changes"] += 1
    if len(later):
        store.items.admit(name)
        if thing["described"]:
            describe(store, name, Description(title, tags, bool(thing["hidden"])), math.nan)
    return later


def _is_applied(row: np.void, time: float) -> bool:
    return bool(row["returning"] and time <= row["erased_at"])


def _events_after(store: LearnerStore, slots: erasure.Slots, time: float) -> Events:
    model = store.model
    slots = slots[model.slots["time"][slots] > time]
    slots = slots[np.lexsort([slots, model.slots["time"][slots]])]
    events = np.zeros(len(slots), EVENT)
    events["user"] = model.chunks["user"][slots // CHUNK_SLOTS]
    for field in ("item", "kind", "value", "time"):
        events[field] = model.slots[field][slots]
    return events


def _erase(store: LearnerStore, table: str, name: str, time: float, slots: erasure.Slots) -> int:
    """Forget the id's row, and note the time on the row that replaces it, which is returned."""
    ids = getattr(store, table)
    if old := ids.rows.get(name):
        time = max(time, getattr(store.model, table)["erased_at"][old])
        forget = erasure.erase_user if table == "users" else erasure.remove_item
        forget(store.tables, old, slots)
        store.model.totals["unpurged_erasures"] += 1
    new: int = ids.erase(name)
    _note_erasure(store, table, new, time)
    return new


def _note_erasure(store: LearnerStore, table: str, row: int, time: float) -> None:
    store.add_rows()
    rows = getattr(store.model, table)
    rows["erased_at"][row], rows["returning"][row] = max(time, rows["erased_at"][row]), True
    mark_rows(getattr(store.model, f"changed_{table}"), np.array([row], np.int32))


def settle_returns(store: Store) -> None:
    """Give erased ids their rows back, where an event from after the erasure has been learned."""
    users, items = store.model.users, store.model.items
    store.users.settle_returns(lambda row: bool(users["last_slot"][row]))
    store.items.settle_returns(lambda row: bool(items["has_slots"][row]))


def copy_erasures(source: Store, target: LearnerStore) -> None:
    for table in ("users", "items"):
        ids, held = getattr(source, table), getattr(source.model, table)
        rows = np.flatnonzero(held["returning"][: len(ids.names)]).tolist()
        copies = getattr(target, table).copy_erasures(ids, rows)
        target.add_rows()
        for field in ("returning", "erased_at"):
            getattr(target.model, table)[field][copies] = held[field][rows]
        target.mark_all(table)
