"""Forgetting a user or an item.

Answers and counts change at once. The slots stay, unreachable, until the sweep that begins the
next refit, since a refit that is running may have to read them again.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.compiled import kernel
from streamrec.linalg.tables import Tables
from streamrec.model import clock, taking_back
from streamrec.model.changes import mark, mark_item
from streamrec.model.chunk_lists import list_of
from streamrec.model.history import is_held, owner, slot_before
from streamrec.model.layout import EMPTY, INTERACTED, RATED

Slots = NDArray[np.int32]


@kernel
def slots_of_user(model: Tables, user: int) -> Slots:
    slots, slot = [], model.users[user].last_slot
    while slot:
        if model.slots[slot].kind != EMPTY and not model.items[model.slots[slot].item].erased:
            slots.append(slot)
        slot = slot_before(model, slot)
    return np.array(slots, np.int32)


@kernel
def slots_of_item(learner: Tables, item: int) -> Slots:
    model, slots, slot = learner.model, [], learner.latest_on_item[item]
    while slot:
        if model.slots[slot].kind != EMPTY and not model.users[owner(model, slot)].erased:
            slots.append(slot)
        slot = learner.earlier_on_item[slot]
    return np.array(slots, np.int32)


@kernel
def covering_time(model: Tables, slots: Slots, time: float) -> float:
    """`time`, or else the present, raised so that these slots' events stay out if sent again."""
    if math.isnan(time) or clock.is_far_ahead(model.totals, time):
        time = clock.present(model.totals)
    for slot in slots:
        if not clock.is_far_ahead(model.totals, model.slots[slot].time):
            time = max(time, model.slots[slot].time)
    return time


@kernel
def erase_user(learner: Tables, user: int, slots: Slots) -> None:
    model, person = learner.model, learner.model.users[user]
    model.totals.users -= person.ratings + person.interactions > 0
    model.totals.activity -= person.events
    for slot in slots:
        if is_held(model, model.slots[slot]):
            taking_back.take_from_scale(learner, slot)
            taking_back.take_from_item(learner, slot)
    model.users[user] = model.users[0]
    person.erased = True
    model.totals.unswept_erasures += 1
    mark(model.changed_users, user)


@kernel
def remove_item(learner: Tables, item: int, slots: Slots) -> None:
    model, thing = learner.model, learner.model.items[item]
    model.totals.ratings -= thing.ratings
    model.totals.interactions -= thing.interactions
    model.totals.items -= thing.known
    model.items[item] = model.items[0]
    thing.erased = True
    model.totals.unswept_erasures += 1
    mark_item(model, item)
    for slot in slots:
        kind = model.slots[slot].kind
        if kind in (RATED, INTERACTED):
            taking_back.take_from_scale(learner, slot)
            taking_back.take_from_user(learner, owner(model, slot), slot, list_of(kind))


@kernel
def sweep(learner: Tables) -> None:
    """Empty the slots of erased users and removed items."""
    model = learner.model
    for slot in range(model.sizes.slots):
        held = model.slots[slot]
        if held.kind != EMPTY and (
            model.users[owner(model, slot)].erased or model.items[held.item].erased
        ):
            model.slots[slot], learner.shares[slot] = model.slots[0], learner.shares[0]
            mark(model.changed_slots, slot)
    model.totals.unswept_erasures = 0
