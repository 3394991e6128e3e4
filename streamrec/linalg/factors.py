"""The factors P C Qᵀ, and the rare routes of a revision, which LAPACK does."""

import math
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.tables import Rows
from streamrec.linalg.revision import (
    IN_SPAN,
    Core,
    FactorRow,
    Svd,
    remove_given_pair,
    well_conditioned,
)

Matrix = NDArray[np.float64]

NEGLIGIBLE = 1e-12  # singular values below this share of the largest are dropped
NEARLY_SINGULAR = 1e-10
NEARLY_IN_SPAN = 1e-3  # growing by a smaller residual would leave P or Q ill-conditioned


class Route(Enum):
    CORE = "core"  # changed one row of P and one of Q
    GROW = "grow"  # raised the rank
    DENSE = "dense"  # changed every row
    DECLINED = "declined"  # changed nothing: only the dense route would do, and it was not allowed


def padded(rank: int) -> int:
    """The width that a rank is stored in: whole cache lines, and few sizes to compile for."""
    return max(8, -(-rank // 8) * 8)


class Factors:
    """A matrix of rank at most `max_rank`. Kernels revise it through `tables`."""

    def __init__(self, max_rank: int, tol: float, exact: bool = True) -> None:
        """Unless `exact`, σₖ is taken not to fall until the next slow route or `assign`."""
        width = padded(max_rank)
        self.core = Core(width=width)
        self.core.max_rank, self.core.tol, self.core.is_exact = max_rank, tol, exact
        self.tables = Svd(
            core=self.core, P=Rows(FactorRow, width=width), Q=Rows(FactorRow, width=width)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not isinstance(held := state["tables"], dict):
            vars(self).update(state)
            return
        core = held["core"]  # of format 1, which held bare arrays
        Factors.__init__(self, int(core["max_rank"]), float(core["tol"]), bool(core["erosion"]))
        for name in Core.fields.keys() & core.dtype.names:
            self.core.array[name] = core[name]
        self.tables.P.replace(held["P"])
        self.tables.Q.replace(held["Q"])

    @property
    def rank(self) -> int:
        return self.core.rank

    @property
    def shape(self) -> tuple[int, int]:
        return self.core.rows, self.core.columns

    def resize(self, rows: int, columns: int) -> None:
        self.tables.P.reserve(rows)
        self.tables.Q.reserve(columns)
        self.core.rows, self.core.columns = rows, columns

    def parts(self) -> tuple[Matrix, Matrix, Matrix]:
        """Views of P, C and Q."""
        (rows, columns), rank = self.shape, self.rank
        return (
            self.tables.P.column(FactorRow.vector)[:rows, :rank],
            self.core.C[:rank, :rank],
            self.tables.Q.column(FactorRow.vector)[:columns, :rank],
        )

    def assign(self, u: Matrix, s: Matrix, v: Matrix) -> None:
        """Become U diag(s) Vᵀ, for orthonormal U and V and positive s in descending order."""
        core, rank = self.core, len(s)
        for table, factor, held in (
            (self.tables.P, u, core.rows),
            (self.tables.Q, v, core.columns),
        ):
            table.reserve(len(factor))
            vectors = table.column(FactorRow.vector)
            vectors[: len(factor), :rank] = factor
            vectors[: len(factor), rank:] = 0
            vectors[len(factor) : held] = 0
        for matrix, diagonal in (
            (core.A, s**0),
            (core.B, s**0),
            (core.C, s),
            (core.D, 1 / s),
            (core.Dt, 1 / s),
        ):
            matrix[:] = 0
            matrix[:rank, :rank] = np.diag(diagonal)
        core.rank = core.trace_a = core.trace_b = core.norm_p = core.norm_q = rank
        core.rows, core.columns = len(u), len(v)
        core.floor = s[-1] if 0 < rank == core.max_rank else 0.0

    def assign_product(self, left: Matrix, middle: Matrix, right: Matrix, scale: float) -> None:
        """Become the best approximation of left · middle · rightᵀ.

        `scale` is the size of the terms that went in, below whose rounding nothing is real.
        """
        u, s, v = product_svd(left, middle, right)
        real = s > NEGLIGIBLE * max(scale, s.max(initial=0.0))
        kept = min(int(real.sum()), self.core.max_rank)
        self.assign(u[:, :kept], s[:kept], v[:, :kept])

    def add_outer(self, a: Matrix, b: Matrix) -> None:
        """Brand's general revision X + abᵀ, in O((m + n)k²)."""
        a_norm, b_norm = float(np.linalg.norm(a)), float(np.linalg.norm(b))
        if a_norm == 0 or b_norm == 0:
            return
        p, c, q = self.parts()
        middle = _bordered(c, a_norm * b_norm)
        left, right = np.column_stack([p, a / a_norm]), np.column_stack([q, b / b_norm])
        self.assign_product(left, middle, right, a_norm * b_norm)

    def revise_slowly(self, row: int, column: int, delta: float, dense: bool = True) -> Route:
        """Add `delta` to a cell that `revise_cell` has declined."""
        core, rank = self.core, self.rank
        p, q = self.tables.P[row].vector[:rank], self.tables.Q[column].vector[:rank]
        a, b = core.A[:rank, :rank] @ p, core.B[:rank, :rank] @ q
        rho, tau = min(max(1 - float(p @ a), 0.0), 1.0), min(max(1 - float(q @ b), 0.0), 1.0)
        if rank == core.max_rank:
            if self._remove_core_pair(row, column, delta, (p, a, rho), (q, b, tau)):
                return Route.CORE
        elif min(rho, tau) > IN_SPAN and self._grow(row, column, delta, (a, rho), (b, tau)):
            return Route.GROW
        if not dense:
            return Route.DECLINED
        left, right = np.zeros(self.shape[0]), np.zeros(self.shape[1])
        left[row], right[column] = delta, 1.0
        self.add_outer(left, right)
        return Route.DENSE

    def _grow(
        self,
        row: int,
        column: int,
        delta: float,
        left: tuple[Matrix, float],
        right: tuple[Matrix, float],
    ) -> bool:
        core, rank = self.core, self.rank
        sides = (
            (core.A, core.trace_a, core.norm_p, *left),
            (core.B, core.trace_b, core.norm_q, *right),
        )
        traces = []
        for _, trace, norm, solved, residual in sides:
            if residual < NEARLY_IN_SPAN:
                return False
            traces.append(trace + (float(solved @ solved) + 1) / residual)
            if not well_conditioned(traces[-1], norm + 1, rank + 1):
                return False
        for inverse, _, _, solved, residual in sides:
            w = np.append(-solved, 1.0)
            inverse[: rank + 1, : rank + 1] += np.outer(w, w / residual)
        core.trace_a, core.trace_b = traces
        core.norm_p, core.norm_q = core.norm_p + 1, core.norm_q + 1
        self.tables.P[row].vector[rank] = self.tables.Q[column].vector[rank] = 1.0
        core.C[rank, rank] = delta
        core.D[rank, rank] = core.Dt[rank, rank] = 1 / delta
        core.rank = rank + 1
        return True

    def _remove_core_pair(
        self,
        row: int,
        column: int,
        delta: float,
        left: tuple[Matrix, Matrix, float],
        right: tuple[Matrix, Matrix, float],
    ) -> bool:
        """Find the last singular pair from the SVD of Brand's (k+1)×(k+1) core."""
        core, k = self.core, self.rank
        (p, a, rho), (q, b, tau) = left, right
        f, g = roots = np.linalg.cholesky(np.stack([core.A[:k, :k], core.B[:k, :k]]))
        f_inverse, g_inverse = np.linalg.inv(roots)
        small = _bordered(f_inverse @ core.C[:k, :k] @ g_inverse.T, 0.0)
        small += np.outer(np.append(p @ f, rho**0.5), np.append(q @ g, tau**0.5) * delta)
        xs, s, ys = np.linalg.svd(small)
        tied = s - s[-1] <= NEARLY_SINGULAR * s[0]
        weights = (xs[-1] + math.copysign(1.0, delta) * ys[:, -1]) * tied
        x, y = xs @ weights, weights @ ys  # their common length cancels below
        if x[-1] == 0 or y[-1] == 0 or s[k - 1] < NEARLY_SINGULAR * s[0]:
            return False
        with np.errstate(over="ignore", invalid="ignore"):  # the kernel refuses what overflows
            core.alpha[:k] = f @ x[:-1] * (rho**0.5 / x[-1]) - a
            core.beta[:k] = g @ y[:-1] * (tau**0.5 / y[-1]) - b
        removed = remove_given_pair(self.tables, row, column, delta)
        core.alpha[:] = core.beta[:] = 0
        if removed:
            core.floor = s[k - 1]
        return removed


def product_svd(left: Matrix, middle: Matrix, right: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """U, s and V of left · middle · rightᵀ, without forming it."""
    (left_basis, left_r), (right_basis, right_r) = np.linalg.qr(left), np.linalg.qr(right)
    u, s, vt = np.linalg.svd(left_r @ middle @ right_r.T, full_matrices=False)
    return left_basis @ u, s, right_basis @ vt.T


def _bordered(square: Matrix, corner: float) -> Matrix:
    bordered = np.zeros((len(square) + 1,) * 2)
    bordered[:-1, :-1], bordered[-1, -1] = square, corner
    return bordered
