"""The exact nearest-neighbour search that the three kNN methods share.

Similarities are computed one row at a time and dropped, so memory is that of the ratings and no
rows × rows matrix ever exists.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamrec.compiled.decorators import kernel, step
from streamrec.evaluation.ratings import UNKNOWN, Floats, Rows

_NO_SIMILARITY = 1e-12  # an exact zero, after rounding
_PIECES_PER_CORE = 16  # rows differ greatly in cost


class _Lines(NamedTuple):
    """A sparse matrix, line by line. Unsigned, which spares numba a test for negative indices."""

    starts: NDArray[np.uint64]
    others: NDArray[np.uint32]
    values: Floats

    @classmethod
    def of(cls, matrix: sparse.csr_array | sparse.csc_array) -> "_Lines":
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)


class Neighbours:
    """Compares the rows of `centred` by cosine, and averages cells of `values` over the nearest.

    The two matrices have the same stored cells.
    """

    def __init__(self, centred: sparse.csr_array, values: sparse.csr_array, k: int) -> None:
        unit = centred.tocsr(copy=True)
        norms = np.sqrt(unit.power(2).sum(axis=1))
        # What centring leaves of a constant row is rounding error, which has no direction.
        norms[norms <= _NO_SIMILARITY * np.abs(values.data).max()] = np.inf
        unit.data /= np.repeat(norms, np.diff(unit.indptr))
        self._unit_rows, self._unit_columns = _Lines.of(unit), _Lines.of(unit.tocsc())
        self._value_columns = _Lines.of(values.tocsc())
        self._k = k

    def weighted_means(self, rows: Rows, columns: Rows, fallback: Floats) -> Floats:
        """Σ s·value / Σ s over the k rows most like each row that have a value in its column.

        Only positive similarities count; a cell with no such neighbour gets its `fallback`.
        """
        means = fallback.copy()
        asked = np.flatnonzero((rows != UNKNOWN) & (columns != UNKNOWN))
        asked = asked[np.argsort(rows[asked], kind="stable")]
        matrices = self._unit_rows, self._unit_columns, self._value_columns
        cores = os.cpu_count() or 1

        def answer(piece: Rows) -> None:
            _answer(*matrices, self._k, rows, columns, piece, means)

        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(answer, np.array_split(asked, cores * _PIECES_PER_CORE)))
        return means


@kernel
def _answer(
    unit_rows: _Lines,
    unit_columns: _Lines,
    value_columns: _Lines,
    k: int,
    rows: Rows,
    columns: Rows,
    asked: Rows,
    means: Floats,
) -> None:
    similarities = np.zeros(len(unit_rows.starts) - 1)
    nearest, their_values = np.empty(k), np.empty(k)
    current = UNKNOWN
    for query in asked:
        if rows[query] != current:
            if current != UNKNOWN:
                _clear(unit_rows, unit_columns, current, similarities)
            current = rows[query]
            _compare(unit_rows, unit_columns, current, similarities)
        found = _select(value_columns, columns[query], similarities, nearest, their_values)
        weight = total = 0.0
        for at in range(found):
            weight += nearest[at]
            total += nearest[at] * their_values[at]
        if found:
            means[query] = total / weight


@step
def _compare(rows: _Lines, columns: _Lines, row: int, similarities: Floats) -> None:
    for cell in range(rows.starts[row], rows.starts[row + 1]):
        column, value = rows.others[cell], rows.values[cell]
        if value != 0:
            for shared in range(columns.starts[column], columns.starts[column + 1]):
                similarities[columns.others[shared]] += value * columns.values[shared]
    similarities[row] = 0  # a row is not its own neighbour


@step
def _clear(rows: _Lines, columns: _Lines, row: int, similarities: Floats) -> None:
    """Undo `_compare` cell by cell, or wholesale as soon as that is the cheaper way."""
    visited = 0
    for cell in range(rows.starts[row], rows.starts[row + 1]):
        column = rows.others[cell]
        touched = columns.others[columns.starts[column] : columns.starts[column + 1]]
        visited += len(touched)
        if 4 * visited > len(similarities):
            similarities[:] = 0
            return
        for other in touched:
            similarities[other] = 0


@step
def _select(
    columns: _Lines, column: int, similarities: Floats, nearest: Floats, their_values: Floats
) -> int:
    """Fill `nearest` with the column's highest similarities, descending. Returns how many."""
    found, to_beat = 0, _NO_SIMILARITY
    for cell in range(columns.starts[column], columns.starts[column + 1]):
        similarity = similarities[columns.others[cell]]
        if similarity <= to_beat:
            continue
        found = min(found + 1, len(nearest))
        at = found - 1
        while at > 0 and nearest[at - 1] < similarity:
            nearest[at], their_values[at] = nearest[at - 1], their_values[at - 1]
            at -= 1
        nearest[at], their_values[at] = similarity, columns.values[cell]
        if found == len(nearest):
            to_beat = nearest[-1]
    return found
