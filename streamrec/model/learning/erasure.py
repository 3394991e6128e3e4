"""Forgetting a user or an item.

Answers and counts change at once. The slots stay, unreachable, until the sweep that begins the
next refit, since a refit that is running may have to read them again.
"""

import math

import numpy as np

from streamrec.compiled.decorators import kernel
from streamrec.model import clock
from streamrec.model.items import neighbours
from streamrec.model.learning import taking_back
from streamrec.model.learning.learner import Learner
from streamrec.model.storage.changes import mark, mark_item
from streamrec.model.storage.chunk_lists import list_of
from streamrec.model.storage.history import Slots, is_held, owner, slot_before
from streamrec.model.storage.records import EMPTY, INTERACTED, RATED
from streamrec.model.storage.tables import Model


@kernel
def slots_of_user(model: Model, user_row: int) -> Slots:
    slots, slot = [], model.users[user_row].last_slot
    while slot:
        if model.slots[slot].kind != EMPTY and not model.items[model.slots[slot].item].erased:
            slots.append(slot)
        slot = slot_before(model, slot)
    return np.array(slots, np.int32)


@kernel
def slots_of_item(learner: Learner, item_row: int) -> Slots:
    model, slots, slot = learner.model, [], learner.pairs.latest_on_item[item_row]
    while slot:
        if model.slots[slot].kind != EMPTY and not model.users[owner(model, slot)].erased:
            slots.append(slot)
        slot = learner.pairs.earlier_on_item[slot]
    return np.array(slots, np.int32)


@kernel
def covering_time(model: Model, slots: Slots, latest: float, time: float) -> float:
    """`time`, raised so that the events of these slots and one at `latest` stay out if sent again.

    With no time it is the present, and is not raised to a date that may be a wrong clock's.
    """
    is_timed = not math.isnan(time)
    time = time if is_timed else clock.trusted_present(model.clock)
    for at in range(-1, len(slots)):
        held = latest if at < 0 else model.slots[slots[at]].time
        if is_timed or clock.is_trusted(model.clock, held):
            time = max(time, held)
    return time


@kernel
def erase_user(learner: Learner, user_row: int, slots: Slots) -> None:
    model, user = learner.model, learner.model.users[user_row]
    model.totals.users -= user.ratings + user.interactions > 0
    model.totals.activity -= user.events
    for slot in slots:
        if is_held(model, model.slots[slot]):
            taking_back.take_from_scale(learner, slot)
            taking_back.take_from_item(learner, slot)
    model.users[user_row] = model.users[0]
    user.erased = True
    model.totals.unswept_erasures += 1
    model.totals.unpurged_erasures += 1
    mark(model.changed.users, user_row)


@kernel
def remove_item(learner: Learner, item_row: int, slots: Slots) -> None:
    model, item = learner.model, learner.model.items[item_row]
    model.totals.ratings -= item.ratings
    model.totals.interactions -= item.interactions
    model.totals.items -= item.known
    model.items[item_row] = model.items[0]
    item.erased = True
    neighbours.clear(model, item_row)
    model.totals.unswept_erasures += 1
    model.totals.unpurged_erasures += 1
    mark_item(model, item_row)
    for slot in slots:
        kind = model.slots[slot].kind
        if kind in (RATED, INTERACTED):
            taking_back.take_from_scale(learner, slot)
            taking_back.take_from_user(learner, owner(model, slot), slot, list_of(kind))


@kernel
def sweep(learner: Learner) -> None:
    """Empty the slots of erased users, removed items and merged sessions."""
    model = learner.model
    for slot in range(model.sizes.slots):
        held = model.slots[slot]
        if held.item and (
            held.kind == EMPTY
            or model.users[owner(model, slot)].erased
            or model.items[held.item].erased
        ):
            model.slots[slot], learner.shares[slot] = model.slots[0], learner.shares[0]
            mark(model.changed.slots, slot)
    model.totals.unswept_erasures = 0
