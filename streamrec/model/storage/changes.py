"""Which rows have changed, as one bit for each."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.tables import Rows
from streamrec.model.storage.tables import Bits, Model


def words(rows: int) -> int:
    return rows // 64 + 1


@step
def mark(bits: Bits, row: int) -> None:
    bits[row >> 6] |= 1 << (row & 63)


@step
def mark_item(model: Model, item: int) -> None:
    mark(model.changed.items, item)
    mark(model.changed.items_since_search, item)


def mark_row(bits: Bits, row: int) -> None:
    mark_rows(bits, np.array([row], np.int32))


def mark_rows(bits: Bits, rows: NDArray[np.int32]) -> None:
    mark_all_of(bits.array, rows)


@kernel
def mark_all_of(bits: Any, rows: NDArray[np.int32]) -> None:
    for row in rows:
        mark(bits, row)


@step
def drain(bits: Bits, rows: int, out: Rows[int]) -> int:
    """Write the marked rows below `rows` to `out`, and unmark them. Returns how many they are."""
    count = 0
    for at in range(min(rows // 64 + 1, len(bits))):
        word = bits[at]
        if word:
            bits[at] = 0
            while word:
                row = at * 64 + trailing_zeros(word)
                word &= word - 1
                if row < rows:
                    out[count] = row
                    count += 1
    return count


def take_marked(bits: Bits, rows: int) -> NDArray[np.int32]:
    return _take_marked(bits.array, rows)


@kernel
def _take_marked(bits: Any, rows: int) -> NDArray[np.int32]:
    marked_words = 0
    for at in range(min(rows // 64 + 1, len(bits))):
        marked_words += bits[at] != 0
    out: Any = np.empty(marked_words * 64, np.int32)
    marked: NDArray[np.int32] = out[: drain(bits, rows, out)]
    return marked
