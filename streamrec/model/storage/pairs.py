"""How the learner finds slots: a hash table by user and item, and a chain for each item.

Both are rebuilt when a model is loaded, and never stored. An entry of the table is the key's hash
above the slot's number; the hash also gives its place, from which a search goes on to the right.
"""

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.hashing import HASH_BITS, mix
from streamrec.compiled.records import Int32, Int64, Record, zeros
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import prefetch
from streamrec.model.storage.history import append_slot, is_of_interactions, owner
from streamrec.model.storage.records import EMPTY, Slot
from streamrec.model.storage.tables import Model

_FULLEST = 0.7  # share of the table, past which searches grow long
_REBUILT = 0.4  # share that a table made anew has, which leaves room to grow
_SMALLEST = 64
_SLOT_BITS = 32
_SLOT_MASK = (1 << _SLOT_BITS) - 1
_FETCHED_AHEAD = 16  # slots, while the table is rebuilt


class Count(Record):
    entries: Int64


class Pairs(Tables):
    model: Model
    entries: Rows[Int64]
    count: Count
    latest_on_item: Rows[Int32]  # for each item, the first slot of its chain
    earlier_on_item: Rows[Int32]  # for each slot, the next one

    def __init__(self, model: Model) -> None:
        super().__init__(model=model)
        self.entries.resize(_SMALLEST)

    def rebuild(self) -> None:
        kinds = self.model.slots.column(Slot.kind)[: self.model.sizes.slots]
        filled = np.count_nonzero(kinds != EMPTY)
        self.entries.replace(zeros(_SMALLEST + int(filled / _REBUILT), np.int64))
        self.latest_on_item.array[:] = self.count.entries = 0
        _add_all(self)

    def make_room(self) -> None:
        if is_full(self):
            old = self.entries.array
            self.entries.replace(zeros(2 * len(old), np.int64))
            _insert_all(self, old)


@step
def is_full(pairs: Pairs) -> bool:
    return pairs.count.entries >= _FULLEST * len(pairs.entries)


@step
def _key(user: int, item: int, is_interaction: bool) -> int:
    return mix((user << 32) | (item << 1) | is_interaction)


@step
def _home(pairs: Pairs, key: int) -> int:
    return (key * len(pairs.entries)) >> HASH_BITS


@step
def fetch(pairs: Pairs, user: int, item: int, is_interaction: bool) -> None:
    """Start bringing what `find` will read into the cache."""
    prefetch(pairs.entries, _home(pairs, _key(user, item, is_interaction)))
    prefetch(pairs.latest_on_item, item)


@step
def find(pairs: Pairs, user: int, item: int, is_interaction: bool) -> int:
    """The slot of this pair's rating or unrating, or of its interactions. 0 if there is none."""
    model, entries, key = pairs.model, pairs.entries, _key(user, item, is_interaction)
    at = _home(pairs, key)
    while entries[at]:
        if entries[at] >> _SLOT_BITS == key:
            slot = entries[at] & _SLOT_MASK
            held = model.slots[slot]
            is_pair = held.item == item and owner(model, slot) == user
            if is_pair and is_of_interactions(held.kind) == is_interaction:
                return slot
        at = at + 1 if at + 1 < len(entries) else 0
    return 0


@step
def new_slot(pairs: Pairs, user: int, item: int, is_interaction: bool) -> int:
    model = pairs.model
    slot = append_slot(model, user)
    _add(pairs, slot, user, item, is_interaction)
    model.slots[slot].item, model.items[item].has_slots = item, True
    return slot


@step
def _add(pairs: Pairs, slot: int, user: int, item: int, is_interaction: bool) -> None:
    _insert(pairs, (_key(user, item, is_interaction) << _SLOT_BITS) | slot)
    pairs.count.entries += 1
    pairs.earlier_on_item[slot], pairs.latest_on_item[item] = pairs.latest_on_item[item], slot


@step
def _insert(pairs: Pairs, entry: int) -> None:
    entries, at = pairs.entries, _home(pairs, entry >> _SLOT_BITS)
    while entries[at]:
        at = at + 1 if at + 1 < len(entries) else 0
    entries[at] = entry


@kernel
def _insert_all(pairs: Pairs, entries: NDArray[np.int64]) -> None:
    for entry in entries:
        if entry:
            _insert(pairs, entry)


@kernel
def _add_all(pairs: Pairs) -> None:
    model, count = pairs.model, pairs.model.sizes.slots
    for slot in range(count):
        ahead = min(slot + _FETCHED_AHEAD, count - 1)
        held, coming = model.slots[slot], model.slots[ahead]
        fetch(pairs, owner(model, ahead), coming.item, is_of_interactions(coming.kind))
        if held.kind != EMPTY:
            _add(pairs, slot, owner(model, slot), held.item, is_of_interactions(held.kind))
