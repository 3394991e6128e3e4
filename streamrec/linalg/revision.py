"""Brand's revision of one cell in O(k²), where k is the rank.

Nearly every revision takes one of two routes here. At full rank, a small change takes the fast one.
Below it, a cell in the span of P or Q needs no iteration. `factors.py` has the slow routes.

The matrix is held as X = P C Qᵀ with A = (PᵀP)⁻¹, B = (QᵀQ)⁻¹ and D = C⁻¹; docs/model.md derives
the steps. Matrices multiply row vectors, so Dα is written `times(alpha, core.Dt)`.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.records import Flag, Float64, Float64s, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import Vector, add_outers, assign, dot, load, times

IN_SPAN = 1e-11  # a squared residual norm below this counts as rounding
_EXACTLY_IN_SPAN = 2e-15  # for exact factors, which must not lose √IN_SPAN of a cell
MAX_CONDITION = 1000.0  # of P and of Q; beyond it, A and B would lose too many digits
MAX_ROUNDS = 100  # each round of the fast route gains a factor of at least four


_Square = Annotated[Float64s, ("width", "width")]
_Row = Annotated[Float64s, ("width",)]


class Core(Record, padded_to=8):
    """The small matrices, padded with zeros to a width, and the running sums that guard them."""

    A: _Square
    B: _Square
    C: _Square
    D: _Square
    Dt: _Square
    alpha: _Row  # with `beta`, the pair that the core route has found
    beta: _Row
    trace_a: Float64
    trace_b: Float64
    norm_p: Float64  # squared, as is the next
    norm_q: Float64
    floor: Float64  # a lower bound on σₖ
    tol: Float64  # the relative change at which the iteration ends
    rank: Int64
    max_rank: Int64
    rows: Int64
    columns: Int64
    is_exact: Flag  # keeps `floor` a true bound; otherwise its last value is trusted


class FactorRow(Record):
    vector: _Row


class Svd(Tables):
    core: Core
    P: Rows[FactorRow]
    Q: Rows[FactorRow]


@step
def well_conditioned(trace: float, norm: float, rank: int) -> bool:
    return max(trace, rank) * max(norm, rank) <= MAX_CONDITION * rank * rank


@step
def _swap_row(inverse: Any, old: Vector, new: Vector, solved_old: Vector) -> Any:
    """Sherman-Morrison terms for an inverse Gram matrix: the new row in, then the old one out."""
    entering = times(new, inverse)
    gain = 1.0 + dot(new, entering)
    leaving = solved_old - entering * (dot(entering, old) / gain)
    loss = 1.0 - dot(old, leaving)
    trace_change = dot(leaving, leaving) / loss - dot(entering, entering) / gain
    return entering, gain, leaving, loss, trace_change


@step
def _remove_pair(
    svd: Svd,
    row: int,
    column: int,
    delta: float,
    a: Vector,
    b: Vector,
    alpha: Vector,
    beta: Vector,
) -> bool:
    """Add the cell and take out the singular pair (α, β). False, with no change, if unsafe."""
    core = svd.core
    p, q = load(svd.P[row].vector), load(svd.Q[column].vector)
    f, g = times(alpha, core.Dt), times(beta, core.D)
    new_p, new_q = p - g * delta, q - f * delta
    p_in, p_gain, p_out, p_loss, p_trace = _swap_row(core.A, p, new_p, a)
    q_in, q_gain, q_out, q_loss, q_trace = _swap_row(core.B, q, new_q, b)
    trace_a, norm_p = core.trace_a + p_trace, core.norm_p + dot(new_p, new_p) - dot(p, p)
    trace_b, norm_q = core.trace_b + q_trace, core.norm_q + dot(new_q, new_q) - dot(q, q)
    weight = 1.0 / (dot(beta, f) + 1.0 / delta)
    if not (
        min(p_gain, p_loss, q_gain, q_loss) > 0.0
        and math.isfinite(weight + trace_a + trace_b + norm_p + norm_q)
        and well_conditioned(trace_a, norm_p, core.rank)
        and well_conditioned(trace_b, norm_q, core.rank)
    ):
        return False

    add_outers(core.C, (alpha,), (beta * -weight,))
    add_outers(core.D, (f,), (g * delta,))
    add_outers(core.Dt, (g,), (f * delta,))
    add_outers(core.A, (p_in, p_out), (p_in * (-1.0 / p_gain), p_out * (1.0 / p_loss)))
    add_outers(core.B, (q_in, q_out), (q_in * (-1.0 / q_gain), q_out * (1.0 / q_loss)))
    assign(svd.P[row].vector, new_p)
    assign(svd.Q[column].vector, new_q)
    core.trace_a, core.norm_p, core.trace_b, core.norm_q = trace_a, norm_p, trace_b, norm_q
    return True


@step
def _smallest_pair(
    core: Core, a: Vector, b: Vector, rho: float, tau: float, delta: float
) -> tuple[Vector, Vector]:
    """The last singular pair of the rank k+1 sum, by inverse iteration."""
    alpha, beta = a * -1.0, b
    for _ in range(MAX_ROUNDS):
        f = times(alpha, core.Dt)
        beta = times(f, core.B) * (tau / (1.0 / delta - dot(b, f))) - b
        g = times(beta, core.D)
        previous, alpha = alpha, times(g, core.A) * (rho / (1.0 / delta - dot(a, g))) - a
        change = alpha - previous
        if dot(change, change) <= core.tol * core.tol * dot(alpha, alpha):
            break
    return alpha, beta


@step
def revise_cell(svd: Svd, row: int, column: int, delta: float) -> bool:
    """Add `delta` to a cell. False, with no change, where a slow route must do it."""
    core = svd.core
    if delta == 0.0 or core.max_rank == 0:
        return True
    p, q = load(svd.P[row].vector), load(svd.Q[column].vector)
    a, b = times(p, core.A), times(q, core.B)
    # The squared distances of the cell's row and column from the spans of P and Q.
    rho = min(max(1.0 - dot(p, a), 0.0), 1.0)
    tau = min(max(1.0 - dot(q, b), 0.0), 1.0)
    floor = 0.0
    if core.rank < core.max_rank:
        residual = abs(1.0 - dot(p, a)) if rho <= tau else abs(1.0 - dot(q, b))
        if residual > (_EXACTLY_IN_SPAN if core.is_exact else IN_SPAN):
            return False
        alpha, beta = (a * -1.0, b * 0.0) if rho <= tau else (a * 0.0, b * -1.0)
    else:
        floor = core.floor
        if core.is_exact:  # the most by which the change can lower σₖ
            floor -= abs(delta) * math.sqrt((1.0 - rho) * (1.0 - tau))
        if abs(delta) > floor / 2:  # the iteration converges like (δ/σₖ)²
            return False
        alpha, beta = _smallest_pair(core, a, b, rho, tau, delta)
    if not _remove_pair(svd, row, column, delta, a, b, alpha, beta):
        return False
    core.floor = floor
    return True


@kernel
def remove_given_pair(svd: Svd, row: int, column: int, delta: float) -> bool:
    """Finish a revision whose pair the core route has left in `core.alpha` and `core.beta`."""
    core = svd.core
    a, b = times(load(svd.P[row].vector), core.A), times(load(svd.Q[column].vector), core.B)
    return _remove_pair(svd, row, column, delta, a, b, load(core.alpha), load(core.beta))


@kernel
def revise_cells(
    svd: Svd,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    deltas: NDArray[np.float64],
    start: int,
) -> tuple[int, float]:
    """Revise from `start` up to and excluding the first cell that needs a slow route.

    Returns that position, and the energy that the revisions brought, that cell's included.
    """
    energy = 0.0
    for at in range(start, len(deltas)):
        row, column, delta = rows[at], columns[at], deltas[at]
        held = dot(times(load(svd.P[row].vector), svd.core.C), load(svd.Q[column].vector))
        energy += delta * (2.0 * held + delta)
        if not revise_cell(svd, row, column, delta):
            return at, energy
    return len(deltas), energy
