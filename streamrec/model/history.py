"""Each user's ratings and interactions: one slot for each, in a chain of small chunks.

A slot never moves. Re-rating changes it in place, and unrating leaves its time behind, so that an
older rating that arrives later is recognised. Queries do not follow the chain, where views or
unratings can bury a rating at any depth, but the two lists of `chunk_lists.py`.
"""

import math

from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record, Tables
from streamrec.model.changes import mark
from streamrec.model.layout import CHUNK_SLOTS, FULL_INFLUENCE, INTERACTED, RATED, SURPRISE_STEPS

_WEAKEST, _STRONGEST = 1e-3, 6.0


@step
def append_slot(model: Tables, user: int) -> int:
    person, sizes = model.users[user], model.sizes
    slot: int = person.last_slot + 1
    if person.last_slot == 0 or slot % CHUNK_SLOTS == 0:
        chunk = model.chunks[sizes.chunks]
        chunk.user, chunk.previous = user, person.last_slot // CHUNK_SLOTS
        mark(model.changed_chunks, sizes.chunks)
        slot = sizes.slots
        sizes.chunks += 1
        sizes.slots += CHUNK_SLOTS
    person.last_slot = slot
    return slot


@step
def slot_before(model: Tables, slot: int) -> int:
    """The same user's previous slot, or 0."""
    if slot % CHUNK_SLOTS:
        return slot - 1
    previous: int = model.chunks[slot // CHUNK_SLOTS].previous
    return (previous + 1) * CHUNK_SLOTS - 1 if previous else 0


@step
def owner(model: Tables, slot: int) -> int:
    user: int = model.chunks[slot // CHUNK_SLOTS].user
    return user


@step
def is_held(model: Tables, slot: Record) -> bool:
    """Whether it is a rating or an interaction, of an item that has not been removed."""
    if slot.kind != RATED and slot.kind != INTERACTED:
        return False
    return not (model.totals.unswept_erasures and model.items[slot.item].erased)


@step
def strength(slot: Record) -> float:
    """1 for a rating or an interaction of weight 1, and 1 more for each doubling of weight."""
    if slot.kind == INTERACTED:
        if slot.value == 1:
            return 1.0
        return min(max(math.log2(1 + slot.value), _WEAKEST), _STRONGEST)
    return 1.0 if slot.kind == RATED else 0.0


@step
def era_weight(slot: Record, era: int, fade: float) -> float:
    weight: float = 1.0 if slot.era >= era else fade ** float(era - slot.era)
    return weight


@step
def cells(slot: Record, era: int, fade: float) -> tuple[float, float]:
    """What the slot adds to the activity matrix and to the taste matrix."""
    influence = slot.influence / FULL_INFLUENCE
    taste = slot.surprise / SURPRISE_STEPS * era_weight(slot, era, fade)
    return slot.emphasis / FULL_INFLUENCE * strength(slot), influence * taste
