"""Tables that have a row for each user, item or the like, and so grow and are stored together."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.tables import Rows, grown, raw
from streamrec.model.state import State
from streamrec.model.storage import upgrade
from streamrec.model.storage.changes import take_marked, words
from streamrec.model.storage.tables import Bits

_Selection = slice | NDArray[np.int32]


class _Column(NamedTuple):
    """A table of plain numbers is flat, with `width` of them in a row."""

    table: Rows[Any]
    width: int

    def copy(self, rows: _Selection) -> NDArray[Any]:
        held = self._opaque(self.table.array)
        taken = held[rows].copy() if isinstance(rows, slice) else held.take(rows, axis=0)
        return taken.view(self.table.array.dtype)

    def write(self, rows: _Selection, stored: NDArray[Any]) -> None:
        held = self.table.array
        self._opaque(held)[rows] = self._opaque(upgrade.converted(stored, held.dtype))

    def _opaque(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(-1, self.width) if self.width > 1 else raw(array)


class Group:
    """A change may hold only some rows, whose numbers are stored once, as `<name>.rows`."""

    def __init__(self, name: str, size: Callable[[], int], changed: Bits | None = None) -> None:
        """`size` gives the rows in use. Without `changed`, they are only ever stored whole."""
        self.name, self.size, self.room = name, size, 0
        self._changed = changed
        self._columns: dict[str, _Column] = {}
        self._resizers: list[Callable[[int], None]] = []
        self._wholly_changed: set[str] = set()

    def store(self, name: str, table: Rows[Any], width: int = 1) -> None:
        """Add a table that is stored under this name."""
        self._columns[name] = _Column(table, width)
        self.on_growth(lambda room: table.resize(room * width))

    def on_growth(self, resize: Callable[[int], None]) -> None:
        """Call `resize` with the rows that there must be room for: now, and whenever they grow."""
        self._resizers.append(resize)
        resize(self.room)

    def reserve(self, rows: int) -> None:
        if rows > self.room:
            room = grown(self.room, rows)
            if self._changed is not None:
                self._changed.resize(words(room))
            # The first table last, since kernels take its length for the room.
            for resize in reversed(self._resizers):
                resize(room)
            self.room = room

    def mark_all(self, *names: str) -> None:
        """Every row has changed, of these tables or else of all."""
        self._wholly_changed.update(names or self._columns)

    def snapshot(self) -> State:
        return {name: column.copy(slice(self.size())) for name, column in self._columns.items()}

    def take_changes(self) -> State:
        change, size = {}, self.size()
        rows = np.empty(0, np.int32) if self._changed is None else take_marked(self._changed, size)
        for name, column in self._columns.items():
            if name in self._wholly_changed:
                change[name] = column.copy(slice(size))
            elif len(rows):
                change[name], change[f"{self.name}.rows"] = column.copy(rows), rows
        self._wholly_changed.clear()
        return change

    def apply(self, change: State) -> None:
        self.reserve(size := self.size())
        for name, column in self._columns.items():
            if (stored := change.get(name)) is not None:
                is_whole = len(stored) == size
                column.write(slice(size) if is_whole else change[f"{self.name}.rows"], stored)
