"""The items that meet a condition, as a bit for each place of the search's index.

Each clause's bits are kept, and only the items that have changed since are tested again. Bits lie
in the index's order so that the search can skip a whole block with one test.
"""

import math
import operator
from collections.abc import Iterable
from functools import reduce
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import inlined_step, kernel
from streamrec.model.items.attributes import SYMBOL, Attributes, Cell, Items, Table
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.ranking.index import Index
from streamrec.model.rules.conditions import TAGS, AllOf, AnyOf, Clause, Condition, Not, Range
from streamrec.model.storage.changes import mark_all_of, words

Bits = NDArray[np.int64]
Edges = NDArray[np.float64]  # rising; a value is in the set if an odd number are at or below it

_KEPT_BYTES = 64 << 20
_OVERHEAD = 64 << 10  # counted for each clause, which also bounds their number
_OPERAND_BYTES = 128
_COMPARE = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
_EVERYTHING = [(-math.inf, math.inf)]


class Matcher:
    """What it returns holds until the model changes, and must not be written to."""

    def __init__(self, catalogue: Catalogue, index: Index) -> None:
        self._catalogue, self._index = catalogue, index
        self._kept: dict[Clause, _Matches] = {}  # the last used comes last
        self._size, self._layout = 0, -1

    def attributes_for(self, name: str) -> Attributes:
        return self._catalogue.folded_tags if name == TAGS else self._catalogue.attributes

    def everything(self) -> Bits:
        return np.full(words(len(self._index.places)), -1, np.int64)

    def of_items(self, items: Items) -> Bits:
        bits = np.zeros(words(len(self._index.places)), np.int64)
        mark_all_of(bits, self._index.places.array[items])
        return bits

    def among(self, bits: Bits, items: list[int]) -> NDArray[np.bool_]:
        places = self._index.places.array[items]
        found: NDArray[np.bool_] = bits[places >> 6] >> (places & 63) & 1 != 0
        return found

    def matching(self, condition: Condition) -> Bits:
        match condition:
            case Clause():
                return self._of_clause(condition)
            case AllOf(()):
                return self.everything()
            case AllOf(parts):
                return reduce(operator.and_, map(self.matching, parts))
            case AnyOf(parts):
                return reduce(operator.or_, map(self.matching, parts))
            case Not(part):
                return ~self.matching(part)
            case _:
                assert_never(condition)

    def _of_clause(self, clause: Clause) -> Bits:
        if self._layout != self._index.layout:
            self._kept, self._size, self._layout = {}, 0, self._index.layout
        places = self._index.places.array
        matches = self._kept.pop(clause, None)
        if matches is None:
            matches = _Matches(clause, self.attributes_for(clause.name), len(places))
        else:
            self._size -= matches.size
        matches.update(places)
        while self._kept and self._size + matches.size > _KEPT_BYTES:
            self._size -= self._kept.pop(next(iter(self._kept))).size
        self._kept[clause] = matches
        self._size += matches.size
        return matches.bits


class _Matches:
    def __init__(self, clause: Clause, attributes: Attributes, items: int) -> None:
        self.bits = np.zeros(words(items), np.int64)
        self.size = 0  # in bytes, roughly
        self._clause, self._attributes = clause, attributes
        self._version: int | None = None
        self._numbers = _edges(_EVERYTHING if clause.takes_any else clause.numbers)
        self._symbols = _edges([])
        self._read = -1, 0  # the numbering and the count of the symbols when they were last read

    def update(self, places: Items) -> None:
        attributes, version = self._attributes, self._version
        if version == attributes.version:
            return
        self._read_symbols()
        name = attributes.codes.get(self._clause.name, -1)
        asked = attributes.table, name, self._numbers, self._symbols, places, self.bits
        changed = None if version is None else attributes.changed_since(version)
        if changed is None:
            self.bits[:] = 0
            _test_all(*asked)
        else:
            _test_again(*asked, changed)
        self._version = attributes.version

    def _read_symbols(self) -> None:
        """Symbols are only added, until they are numbered afresh."""
        clause, attributes = self._clause, self._attributes
        if self._read == (read := (attributes.numbering, len(attributes.symbols))):
            return
        if clause.takes_any:
            self._symbols = _edges(_EVERYTHING)
        elif clause.comparison:
            first = self._read[1] if self._read[0] == attributes.numbering else 0
            compare, bound = _COMPARE[clause.comparison[0]], clause.comparison[1]
            new = enumerate(attributes.symbols[first:], first)
            found = _edges((at, at) for at, s in new if isinstance(s, str) and compare(s, bound))
            self._symbols = np.concatenate([self._symbols, found]) if first else found
        else:
            codes = sorted(filter(None, map(attributes.codes.get, clause.symbols)))
            self._symbols = _edges(zip(codes, codes, strict=True))
        self._read = read
        self.size = _OVERHEAD + self.bits.nbytes + self._symbols.nbytes
        self.size += sum(len(str(symbol)) + _OPERAND_BYTES for symbol in clause.symbols)
        self.size += len(clause.numbers) * _OPERAND_BYTES


def _edges(ranges: Iterable[Range]) -> Edges:
    edges = [edge for low, high in ranges for edge in (low, math.nextafter(high, math.inf))]
    return np.array(edges, np.float64)


@inlined_step
def _is_in(edges: Edges, value: float) -> bool:
    """A binary search with no branch that depends on the value."""
    first, count = 0, len(edges)
    while count > 1:
        first += count // 2 * (edges[first + count // 2 - 1] <= value)
        count -= count // 2
    return count > 0 and (first + (edges[first] <= value)) & 1 == 1


@inlined_step
def _test(cell: Cell, numbers: Edges, symbols: Edges, places: Items, bits: Bits) -> None:
    is_in = _is_in(symbols, cell.value) if cell.kind >= SYMBOL else _is_in(numbers, cell.value)
    place = places[cell.item]
    bits[place >> 6] |= np.int64(is_in) << (place & 63)


@kernel
def _test_all(
    table: Table, name: int, numbers: Edges, symbols: Edges, places: Items, bits: Bits
) -> None:
    for cell in table.cells[: table.census.cells]:
        if cell.name == name:
            _test(cell, numbers, symbols, places, bits)


@kernel
def _test_again(
    table: Table, name: int, numbers: Edges, symbols: Edges, places: Items, bits: Bits, items: Items
) -> None:
    for item in items:
        bits[places[item] >> 6] &= ~(1 << (places[item] & 63))
        if item < len(table.spans):
            for cell in table.cells[table.spans[item].start : table.spans[item].stop]:
                if cell.name == name:
                    _test(cell, numbers, symbols, places, bits)
