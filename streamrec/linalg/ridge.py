"""Small ridge regressions in single precision. Arrays are flat; a width is whole `LANES`."""

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.tables import Singles
from streamrec.compiled.vectors import LANES, lanes, single, store, total


@inlined_step
def inner(left: Singles, left_at: int, right: Singles, right_at: int, width: int) -> float:
    terms = lanes(left, left_at) * lanes(right, right_at)
    for at in range(LANES, width, LANES):
        terms += lanes(left, left_at + at) * lanes(right, right_at + at)
    result: float = total(terms)
    return result


@inlined_step
def multiply(numbers: Singles, factor: float) -> None:
    for at in range(0, len(numbers), LANES):
        store(numbers, at, lanes(numbers, at) * factor)


@step
def combine(weights: Singles, rows: Singles, count: int, width: int, out: Singles) -> None:
    """Write the weighted sum of the first `count` rows to `out`."""
    for at in range(0, width, LANES):
        even = odd = lanes(rows, at) * 0.0  # two sums, so that neither waits for the other
        for row in range(0, count - 1, 2):
            even += lanes(rows, row * width + at) * weights[np.uint64(row)]
            odd += lanes(rows, (row + 1) * width + at) * weights[np.uint64(row + 1)]
        if count % 2:
            even += lanes(rows, (count - 1) * width + at) * weights[count - 1]
        store(out, at, even + odd)


@step
def posterior_covariance(rows: Singles, count: int, width: int, out: Singles) -> None:
    """Write (I + XᵀX)⁻¹ to `out`, which has room for one row more. X is `count` rows."""
    _gram(rows, count, width, out)
    for j in range(width):
        out[j * width + j] += 1.0
    _sweep(out, width)


@step
def _gram(rows: Singles, count: int, width: int, out: Singles) -> None:
    for start in range(0, width, LANES):
        # Four sums at a time stay in registers, and keep the multipliers busy.
        for j in range(0, start + LANES, 4):
            first = second = third = fourth = lanes(rows, 0) * 0.0
            for row in range(0, count * width, width):
                block, at = lanes(rows, row + start), np.uint64(row + j)
                first += block * rows[at]
                second += block * rows[at + np.uint64(1)]
                third += block * rows[at + np.uint64(2)]
                fourth += block * rows[at + np.uint64(3)]
            store(out, j * width + start, first)
            store(out, (j + 1) * width + start, second)
            store(out, (j + 2) * width + start, third)
            store(out, (j + 3) * width + start, fourth)
        for i in range(start, start + LANES):
            for j in range(start):
                out[i * width + j] = out[j * width + i]


@step
def _sweep(matrix: Singles, width: int) -> None:
    """Invert a symmetric positive definite matrix in place, by the sweep operator."""
    spare = width * width
    for j in range(width):
        pivot = matrix[j * width + j]
        if pivot != 1.0:  # exactly 1 is a feature that no row has
            # With this pivot row, one rank-1 update also divides row and column j by the pivot.
            for at in range(0, width, LANES):
                store(matrix, spare + at, lanes(matrix, j * width + at))
            matrix[spare + j] = pivot - single(1.0)
            for at in range(0, width, LANES):
                scaled = lanes(matrix, spare + at) * (1.0 / pivot)
                for i in range(width):
                    place = i * width + at
                    store(
                        matrix, place, lanes(matrix, place) - scaled * matrix[np.uint64(spare + i)]
                    )
        matrix[j * width + j] = -1.0 / pivot
    for at in range(0, spare, LANES):
        store(matrix, at, lanes(matrix, at) * -1.0)
