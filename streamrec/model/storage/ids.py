"""Ids and their rows.

An erased id leaves a keyed hash on a new, empty row, which remembers when the erasure was. If the
id comes back, that row drops its earlier events, and takes the id again with the first later one.
"""

import hashlib
import os
from collections.abc import Callable, Collection
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.model.state import State

_SEALED = "\udcff"  # begins the name of a row that has only a hash; no id has a lone surrogate
_CODEC = ("utf-8", "surrogateescape")
_KEY_BYTES = 16


class Erasures(NamedTuple):
    """Erased ids, in a form that does not give them away."""

    keys: list[bytes]
    times: dict[str, float]  # by the id's hash under one of the keys

    def time_of(self, name: str) -> float | None:
        hashes = (_hashed(name, key) for key in self.keys)
        return max((self.times[one] for one in hashes if one in self.times), default=None)

    def beyond(self, known: "Erasures") -> "Erasures":
        """Those that `known` lacks, or has at an earlier time."""
        later = {one: time for one, time in self.times.items() if time > known.times.get(one, -1)}
        return Erasures(self.keys, later)

    def joined(self, *others: "Erasures") -> "Erasures":
        keys = dict.fromkeys(key for one in (self, *others) for key in one.keys)
        whole = Erasures(list(keys), self.times.copy())
        for other in others:
            whole.times.update(other.beyond(whole).times)
        return whole


NO_ERASURES = Erasures([], {})


def _hashed(name: str, key: bytes) -> str:
    return hashlib.blake2b(name.encode(*_CODEC), key=key, digest_size=16).hexdigest()


class Ids:
    def __init__(
        self, table: str, reserve: Callable[[int], object], erased_at: Callable[[int], float]
    ) -> None:
        """`reserve` is called with a count of rows before any id gets one of them."""
        self.rows: dict[str, int] = {}
        self.names = [""]  # by row; empty for row 0 and for an erased one
        self.returning: dict[str, int] = {}  # erased ids whose events are being learned
        self._table, self._reserve, self._erased_at = table, reserve, erased_at
        self._keys: list[bytes] = []  # more than one, once another model's erasures are adopted
        self._stored, self._stored_keys = 1, 0
        self._renamed: set[int] = set()

    def rows_of(self, names: list[str]) -> NDArray[np.int32]:
        """The rows of many ids, adding the new ones."""
        rows = self.look_up(names)
        if len(missing := np.flatnonzero(rows == 0)):
            unseen = list(map(names.__getitem__, missing.tolist()))
            distinct = dict.fromkeys(unseen, 0)
            self._add(
                [name for name in distinct if not self._returns(name)] if self._keys else distinct
            )
            rows[missing] = np.fromiter(
                map(self.rows.get, unseen, map(self.returning.get, unseen)), np.int32
            )
        return rows

    def look_up(self, names: Collection[str]) -> NDArray[np.int32]:
        """The rows of many ids, with 0 for an unknown one."""
        return np.fromiter(map(self.rows.get, names, repeat(0)), np.int32, len(names))

    def admit(self, name: str) -> int:
        """The row of an id that is not in `rows`."""
        if self._returns(name):
            return self.returning[name]
        self._add([name])
        return self.rows[name]

    def row_unless_erased(self, name: str) -> int:
        """The id's row, which is added if it is new. 0 for an erased id."""
        return self.rows.get(name) or (0 if self.sealed_row(name) else self.admit(name))

    def find(self, name: str) -> int:
        """The id's row, or the one that remembers its erasure, or 0."""
        return self.rows.get(name) or self.sealed_row(name)

    def sealed_row(self, name: str) -> int:
        if not self._keys:
            return 0
        rows = (self.rows.get(_SEALED + _hashed(name, key)) for key in self._keys)
        return max(filter(None, rows), key=self._erased_at, default=0)

    def _add(self, names: Collection[str]) -> None:
        start = len(self.names)
        self._reserve(start + len(names))
        self.names += names
        self.rows.update(zip(names, count(start)))

    def _returns(self, name: str) -> bool:
        if row := self.sealed_row(name):
            self.returning[name] = row
        return row != 0

    def settle_returns(self, is_back: Callable[[int], bool]) -> None:
        """Give their ids again to the rows that have learned an event."""
        for name, row in self.returning.items():
            if is_back(row):
                self._rename(row, name)
        self.returning.clear()

    def erase(self, name: str) -> int:
        """Take the id off its row. Returns the row that stands for it from now on."""
        self._keys = self._keys or [os.urandom(_KEY_BYTES)]
        if old := self.rows.get(name):
            self._rename(old, "")
        return self.sealed_row(name) or self.row_of_hash(_hashed(name, self._keys[0]))

    def row_of_hash(self, hashed: str) -> int:
        if _SEALED + hashed not in self.rows:
            self._add([_SEALED + hashed])
        return self.rows[_SEALED + hashed]

    def add_keys(self, keys: list[bytes]) -> None:
        self._keys = list(dict.fromkeys(self._keys + keys))

    def plain(self) -> list[str]:
        return [name for name in self.rows if not name.startswith(_SEALED)]

    def erasures(self, rows: list[int]) -> Erasures:
        """Of these rows, which stand for ids that were erased, and may have come back since."""
        times = {}
        for row in sorted(rows, key=self._erased_at):
            name = self.names[row]
            hashes = (
                [name[1:]]
                if name.startswith(_SEALED)
                else [_hashed(name, key) for key in self._keys]
            )
            times.update(dict.fromkeys(hashes, self._erased_at(row)))
        return Erasures(self._keys, times)

    def copy_erasures(self, source: "Ids", rows: list[int]) -> list[int]:
        """Add rows for these of `source`, under their ids or hashes. Returns the new rows."""
        self.add_keys(source._keys)
        self._add([source.names[row] for row in rows])
        return list(range(len(self.names) - len(rows), len(self.names)))

    def _rename(self, row: int, name: str) -> None:
        self.rows.pop(self.names[row], None)
        self.names[row] = name
        if name:
            self.rows[name] = row
        self._renamed.add(row)

    def snapshot(self) -> State:
        return self._state([], 1)

    def take_changes(self) -> State:
        renamed = sorted(row for row in self._renamed if row < self._stored)
        changed = renamed or self._stored < len(self.names) or self._stored_keys < len(self._keys)
        state = self._state(renamed, self._stored) if changed else {}
        self._note_stored()
        return state

    def _note_stored(self) -> None:
        self._stored, self._stored_keys, self._renamed = len(self.names), len(self._keys), set()

    def _state(self, renamed: list[int], start: int) -> State:
        names = [self.names[row] for row in renamed] + self.names[start:]
        text = "\0".join([*names, ""]).encode(*_CODEC)
        return {
            f"{self._table}.ids": np.frombuffer(text, np.uint8),
            f"{self._table}.renamed": np.array(renamed, np.int32),
            f"{self._table}.key": np.frombuffer(b"".join(self._keys), np.uint8),
        }

    def apply(self, state: State) -> None:
        if (text := state.get(f"{self._table}.ids")) is None:
            return
        names = text.tobytes().decode(*_CODEC).split("\0")[:-1]
        renamed = state[f"{self._table}.renamed"].tolist()
        for row, name in zip(renamed, names, strict=False):
            self._rename(row, name)
        self._add(names[len(renamed) :])
        self.rows.pop("", None)
        keys = state[f"{self._table}.key"].tobytes()
        self._keys = [keys[at : at + _KEY_BYTES] for at in range(0, len(keys), _KEY_BYTES)]
        self._note_stored()
