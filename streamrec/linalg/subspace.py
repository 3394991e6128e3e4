"""The leading singular triplets of a sparse matrix, by a few warm-started subspace iterations."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel
from streamrec.compiled.vectors import LANES, lanes, store, whole_lanes
from streamrec.linalg.factors import Matrix

RUN = 8  # cells that share one entry of `Cells.rows`
_SPARE_COLUMNS = 4  # at least: they let a direction enter that the start lacks
_NEGLIGIBLE = 1e-4  # of the largest singular value: below it is single precision's rounding


class Cells(NamedTuple):
    """A sparse matrix as runs of `RUN` cells in one row. Cells may be zero, and may repeat."""

    shape: tuple[int, int]
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]


def leading_triplets(
    cells: Cells, rank: int, start: NDArray[Any], rounds: int
) -> tuple[Matrix, Matrix, Matrix]:
    """U, s and V of at most `rank` triplets. `start` is a guess at V, of any smaller shape."""
    width = whole_lanes(rank + _SPARE_COLUMNS)
    v: NDArray[Any] = np.random.default_rng(0).random((cells.shape[1], width), np.float32) - 0.5
    v[:, : start.shape[1]] *= 1e-3 / len(v) ** 0.5
    v[: len(start), : start.shape[1]] += start
    for left in range(rounds - 1, -1, -1):
        v = _product(cells, _product(cells, v, False), True)
        v = _orthonormal(v if left else v.astype(np.float64))
    product = _product(cells, v, False).astype(np.float64)
    energies, turn = np.linalg.eigh(product.T @ product)
    kept = min(rank, int(np.sum(energies > _NEGLIGIBLE**2 * energies[-1])))
    s, turn = np.sqrt(energies[::-1][:kept]), turn[:, ::-1][:, :kept]
    return product @ (turn / s), s, v @ turn


def _orthonormal(basis: NDArray[Any]) -> NDArray[Any]:
    """A basis of the same width, in which directions that are only rounding are zero."""
    gram = (basis.T @ basis).astype(np.float64)
    lengths = np.sqrt(gram.diagonal()).clip(1e-12)
    energies, turn = np.linalg.eigh(gram / np.outer(lengths, lengths))
    real = energies > max(1e-10, np.finfo(basis.dtype).eps) * max(energies[-1], 1.0)
    turn *= real / np.sqrt(energies.clip(1e-30)) / lengths[:, None]
    orthonormal: NDArray[Any] = basis @ turn.astype(basis.dtype)
    return orthonormal


def _product(cells: Cells, factor: NDArray[Any], transposed: bool) -> NDArray[np.float32]:
    width = factor.shape[1]
    out = np.zeros((cells.shape[transposed], width), np.float32)
    flat = np.ascontiguousarray(factor, np.float32).ravel()
    _multiply(cells.rows, cells.columns, cells.values, flat, out.ravel(), width, transposed)
    return out


@kernel
def _multiply(
    rows: NDArray[np.int32],
    columns: NDArray[np.int32],
    values: NDArray[np.float32],
    factor: NDArray[np.float32],
    out: NDArray[np.float32],
    width: int,
    transposed: bool,
) -> None:
    for run in range(len(rows)):
        for at in range(0, width, LANES):
            row = rows[run] * width + at
            if transposed:
                spread = lanes(factor, row)
                for cell in range(run * RUN, (run + 1) * RUN):
                    if values[cell] != 0:
                        column = columns[cell] * width + at
                        store(out, column, lanes(out, column) + spread * values[cell])
            else:
                total = lanes(out, row)
                for cell in range(run * RUN, (run + 1) * RUN):
                    total += lanes(factor, columns[cell] * width + at) * values[cell]
                store(out, row, total)
