"""Each user's ratings and interactions: one slot for each, in a chain of small chunks.

A slot never moves. Re-rating changes it in place. Unrating or retracting leaves its time behind,
so that an older event that arrives later is recognised. Queries do not follow the chain, where
views or unratings can bury a rating at any depth, but the two lists of `chunk_lists.py`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import step
from streamrec.model.storage.changes import mark
from streamrec.model.storage.records import (
    CHUNK_SLOTS,
    DISLIKED,
    FULL_WEIGHT,
    INTERACTED,
    RATED,
    RETRACTED,
    UNNAMED,
    Chunk,
    Slot,
)
from streamrec.model.storage.tables import Model

Slots = NDArray[np.int32]
# Of an interaction. Too little would be lost in rounding, and too much would drown all else.
_WEAKEST, _STRONGEST = 1e-3, 6.0


@step
def append_slot(model: Model, user_row: int) -> int:
    user, sizes = model.users[user_row], model.sizes
    slot = user.last_slot + 1
    if user.last_slot == 0 or slot % CHUNK_SLOTS == 0:
        chunk = model.chunks[sizes.chunks]
        chunk.user, chunk.previous = user_row, user.last_slot // CHUNK_SLOTS
        mark(model.changed.chunks, sizes.chunks)
        slot = sizes.slots
        sizes.chunks += 1
        sizes.slots += CHUNK_SLOTS
    user.last_slot = slot
    return slot


@step
def slot_before(model: Model, slot: int) -> int:
    """The same user's previous slot, or 0."""
    if slot % CHUNK_SLOTS:
        return slot - 1
    previous = model.chunks[slot // CHUNK_SLOTS].previous
    return (previous + 1) * CHUNK_SLOTS - 1 if previous else 0


@step
def owner(model: Model, slot: int) -> int:
    return model.chunks[slot // CHUNK_SLOTS].user


def owners(model: Model) -> NDArray[np.int32]:
    """The user of each slot."""
    return model.chunks.column(Chunk.user)[: model.sizes.chunks].repeat(CHUNK_SLOTS)


def in_time_order(model: Model, slots: Slots) -> Slots:
    return slots[np.lexsort([slots, model.slots.column(Slot.time)[slots]])]


@step
def is_held(model: Model, held: Slot) -> bool:
    """Whether it is a rating or an interaction, of an item that has not been removed."""
    if held.kind != RATED and held.kind != INTERACTED:
        return False
    return not (model.totals.unswept_erasures and model.items[held.item].erased)


@step
def is_of_interactions(kind: int) -> bool:
    """A pair has up to two slots: one for its rating, and one for its interactions."""
    return kind in (INTERACTED, RETRACTED)


@step
def influence_of(held: Slot) -> float:
    return held.influence / FULL_WEIGHT


@step
def actions_of(held: Slot) -> int:
    """The bits of all that the user has done with the item. 0 unless the slot is INTERACTED."""
    return (held.innovation or UNNAMED) if held.kind == INTERACTED else 0


def action_bits(model: Model, slots: Slots) -> NDArray[np.uint8]:
    """`actions_of` for many slots."""
    kinds, bits = (model.slots.column(field)[slots] for field in (Slot.kind, Slot.innovation))
    return np.where(kinds == INTERACTED, np.maximum(bits, UNNAMED), 0).astype(np.uint8)


@step
def set_actions(held: Slot, actions: int) -> None:
    held.innovation = actions


@step
def is_disliked(held: Slot) -> bool:
    return actions_of(held) & DISLIKED != 0


@step
def strength(held: Slot) -> float:
    """1 for a rating or an interaction of weight 1, and 1 more for each doubling of weight."""
    if held.kind == INTERACTED and not is_disliked(held):
        if held.value == 1:
            return 1.0
        return min(max(math.log2(1 + held.value), _WEAKEST), _STRONGEST)
    return 1.0 if held.kind == RATED else 0.0


@step
def era_weight(held: Slot, era: int, fade: float) -> float:
    weight: float = 1.0 if held.era >= era else fade ** float(era - held.era)
    return weight
