"""Items' attributes, as one table with a cell for each value, so that a rare name costs little.

A name, a text or a boolean is held as its code in a table of symbols. No result may depend on the
codes or on where cells lie: both are others after a restart.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel
from streamrec.compiled.records import Float64, Int32, Int64, Record, UInt8
from streamrec.compiled.tables import Rows, Tables, raw
from streamrec.model.items.terms import Span
from streamrec.model.state import State

FLOAT, INTEGER, SYMBOL, ELEMENT = range(4)  # an element is a symbol in a list
Symbol = str | bool | None  # None is the only element of an empty list
_FEW = 1024  # cells, symbols or changes, which are not worth tidying away
_LOGGED_SHARE = 16  # with one item in so many changed, testing them all is as quick

Items = NDArray[np.int32]


class Cell(Record):
    value: Float64  # a number, or a symbol's code
    item: Int32
    name: Int32  # 0 in a cell that is no longer used
    kind: UInt8


class Census(Record):
    cells: Int64
    unused: Int64


class Table(Tables):
    census: Census
    cells: Rows[Cell]
    spans: Rows[Span]  # for each item
    uses: Rows[Int64]  # of each symbol, as a cell's name


class Attributes:
    """By the item's row. Values have been checked already.

    >>> attributes = Attributes()
    >>> attributes.update(1, {"price": 9.5, "regions": ["de"]})
    >>> attributes.update(1, {"price": None, "in_stock": True})
    >>> attributes.of(1)
    {'regions': ['de'], 'in_stock': True}
    """

    def __init__(self) -> None:
        self.table = Table()
        self.version = 0  # how many items have been written
        self.numbering = 0  # how often the symbols have been numbered afresh
        self._log: list[int] = []  # the last of them
        self._unstored: set[int] = set()
        self._forget_symbols()

    def _forget_symbols(self) -> None:
        self.symbols: list[Symbol] = [None]
        self.codes: dict[Symbol, int] = {None: 0}
        self._needed_symbols = 0

    def update(self, item: int, changes: Mapping[str, Any]) -> None:
        """Merge by name. None clears one."""
        merged = self.of(item) | dict(changes)
        self.replace({item: {name: value for name, value in merged.items() if value is not None}})
        self._unstored.add(item)

    def clear(self, item: int) -> None:
        if held := self.of(item):
            self.update(item, dict.fromkeys(held))

    def of(self, item: int) -> dict[str, Any]:
        found: dict[Any, Any] = {}
        if item >= len(self.table.spans):
            return found
        start, stop = self.table.spans.array.item(item)
        for value, _, code, kind in self.table.cells.array[start:stop].tolist():
            name = self.symbols[code]
            if kind == ELEMENT:
                found.setdefault(name, []).extend([self.symbols[int(value)]] if value else [])
            elif kind == SYMBOL:
                found[name] = self.symbols[int(value)]
            else:
                found[name] = int(value) if kind == INTEGER else value
        return found

    def has(self, name: str) -> bool:
        """Whether any item has this attribute."""
        return name in self.codes and self.table.uses[self.codes[name]] > 0

    def names(self) -> list[str]:
        return sorted(str(self.symbols[code]) for code in np.flatnonzero(self.table.uses.array))

    def changed_since(self, version: int) -> Items | None:
        """None if that is too long ago."""
        start = len(self._log) - (self.version - version)
        return np.array(self._log[start:], np.int32) if start >= 0 else None

    def replace(self, items: Mapping[int, Mapping[str, Any]]) -> None:
        """Set all of these items' attributes. `take_changes` does not hear of it."""
        cells = [
            (number, item, self._code(name), kind)
            for item, attributes in items.items()
            for name, value in attributes.items()
            for number, kind in self._encode(value)
        ]
        self._take_in(np.array([*items], np.int32), np.array(cells, Cell.dtype))

    def _encode(self, value: Any) -> Iterable[tuple[float, int]]:
        if isinstance(value, str | bool):
            return [(self._code(value), SYMBOL)]
        if isinstance(value, int | float):
            return [(value, INTEGER if isinstance(value, int) else FLOAT)]
        return [(self._code(element), ELEMENT) for element in value or [None]]

    def _code(self, symbol: Symbol) -> int:
        code = self.codes.setdefault(symbol, len(self.symbols))
        if code == len(self.symbols):
            self.symbols.append(symbol)
        return code

    def _take_in(self, items: Items, cells: NDArray[Any]) -> None:
        self._write(items, cells)
        self.version += len(items)
        self._log += items.tolist()
        kept = _FEW + len(self.table.spans) // _LOGGED_SHARE
        if len(self._log) > 2 * kept:
            del self._log[:-kept]
        census, new_symbols = self.table.census, len(self.symbols) - self._needed_symbols
        unused = census.unused
        if max(unused, new_symbols // 2) > census.cells - unused + _FEW:
            self._compact()

    def _write(self, items: Items, cells: NDArray[Any]) -> None:
        table = self.table
        table.spans.reserve(int(items.max(initial=0)) + 1)
        table.cells.reserve(table.census.cells + len(cells))
        table.uses.reserve(len(self.symbols))
        _write(table, items, cells)

    def _compact(self) -> None:
        state = self.snapshot()
        self.table, self.numbering = Table(), self.numbering + 1
        self._forget_symbols()
        if state:
            self._write(*self._unpack(state))
        self._needed_symbols = len(self.symbols)

    def snapshot(self) -> State:
        spans = self.table.spans
        return self._pack(np.flatnonzero(spans.column(Span.stop) > spans.column(Span.start)))

    def take_changes(self) -> State:
        items, self._unstored = sorted(self._unstored), set()
        return self._pack(np.array(items, np.int32))

    def apply(self, state: State) -> None:
        if "attributes" in state:
            self._take_in(*self._unpack(state))

    def _pack(self, items: NDArray[Any]) -> State:
        """These items' cells, with only their own symbols, numbered as they first occur."""
        if not len(items):
            return {}
        starts, stops = (self.table.spans.column(end)[items] for end in (Span.start, Span.stop))
        ends = np.cumsum(stops - starts)
        places = np.arange(ends[-1]) + np.repeat(stops - ends, stops - starts)
        cells = raw(self.table.cells.array)[places].view(Cell.dtype)
        codes, firsts, inverse = np.unique(_codes(cells), return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        _set_codes(cells, np.argsort(order)[inverse])
        symbols = msgspec.msgpack.encode([self.symbols[code] for code in codes[order].tolist()])
        return {
            "attributes": cells,
            "attributes.items": items.astype(np.int32),
            "attributes.symbols": np.frombuffer(symbols, np.uint8),
        }

    def _unpack(self, state: State) -> tuple[Items, NDArray[Any]]:
        symbols = msgspec.msgpack.decode(state["attributes.symbols"].data)
        cells = state["attributes"].astype(Cell.dtype)
        _set_codes(cells, np.array([*map(self._code, symbols)], np.int32)[_codes(cells)])
        return state["attributes.items"].copy(), cells


def _codes(cells: NDArray[Any]) -> NDArray[np.int32]:
    """Of the cells' names, and then of those values that are symbols."""
    return np.concatenate([cells["name"], cells["value"][cells["kind"] >= SYMBOL].astype(np.int32)])


def _set_codes(cells: NDArray[Any], codes: NDArray[Any]) -> None:
    cells["name"], cells["value"][cells["kind"] >= SYMBOL] = np.split(codes, [len(cells)])


@kernel
def _write(table: Table, items: Items, cells: Any) -> None:
    """The cells come item by item. They take the place of the item's old ones if they fit."""
    census, first = table.census, 0
    for item in items:
        span, count = table.spans[item], 0
        while first + count < len(cells) and cells[first + count].item == item:
            count += 1
        for cell in table.cells[span.start : span.stop]:
            table.uses[cell.name] -= 1
            cell.name = 0
        census.unused += span.stop - span.start - count
        if count > span.stop - span.start:
            span.start = census.cells
            census.cells += count
            census.unused += count
        span.stop = span.start + count
        for at in range(count):
            table.cells[span.start + at] = cells[first + at]
            table.uses[cells[first + at].name] += 1
        first += count
