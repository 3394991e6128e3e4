"""The learner's hash table from a user and an item to their slot. It is rebuilt, never stored.

An entry is 31 bits of the key's hash above the slot's number; the hash also gives its place.
Beside it, each item's slots form a chain, for the day that the item is removed.
"""

import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.compiled import kernel, step
from streamrec.linalg.tables import Tables
from streamrec.linalg.vectors import prefetch
from streamrec.model.history import owner
from streamrec.model.layout import EMPTY, INTERACTED

Entries = NDArray[np.int64]
_AHEAD = 16


@step
def mix(number: int) -> int:
    """31 well-stirred bits, by the multipliers of SplitMix64."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(33))  # type: ignore[return-value]


@step
def key_of(user: int, item: int, interaction: bool) -> int:
    return mix((user << 32) | (item << 1) | interaction)


@step
def home(entries: Entries, key: int) -> int:
    return (key * len(entries)) >> 31


@step
def find(entries: Entries, model: Tables, user: int, item: int, interaction: bool) -> int:
    """The slot of this pair's rating or unrating, or of its interaction. 0 if there is none."""
    key = key_of(user, item, interaction)
    at = home(entries, key)
    while entries[at]:
        if entries[at] >> 32 == key:
            slot: int = entries[at] & 0xFFFFFFFF
            held = model.slots[slot]
            is_pair = held.item == item and owner(model, slot) == user
            if is_pair and (held.kind == INTERACTED) == interaction:
                return slot
        at = at + 1 if at + 1 < len(entries) else 0
    return 0


@step
def insert(entries: Entries, key: int, slot: int) -> None:
    at = home(entries, key)
    while entries[at]:
        at = at + 1 if at + 1 < len(entries) else 0
    entries[at] = (key << 32) | slot


@kernel
def move_entries(old: Entries, new: Entries) -> None:
    for entry in old:
        if entry:
            insert(new, entry >> 32, entry & 0xFFFFFFFF)


@step
def _slot_key(model: Tables, slot: int) -> int:
    held = model.slots[slot]
    return key_of(owner(model, slot), held.item, held.kind == INTERACTED)


@step
def link_to_item(learner: Tables, slot: int, item: int) -> None:
    learner.earlier_on_item[slot], learner.latest_on_item[item] = learner.latest_on_item[item], slot


@kernel
def index_slots(learner: Tables) -> None:
    model, entries, count = learner.model, learner.pairs, learner.model.sizes.slots
    for slot in range(count):
        prefetch(entries, home(entries, _slot_key(model, min(slot + _AHEAD, count - 1))))
        if model.slots[slot].kind != EMPTY:
            insert(entries, _slot_key(model, slot), slot)
            link_to_item(learner, slot, model.slots[slot].item)
