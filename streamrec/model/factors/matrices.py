"""The model's two revised SVDs: of who did anything with what, and of the baseline's errors."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.records import (
    Flag,
    Float32,
    Float32s,
    Float64,
    Float64s,
    Int32,
    Int64,
    Record,
)
from streamrec.compiled.tables import Rows, Tables
from streamrec.linalg.factors import Factors, Matrix, Route, padded
from streamrec.linalg.revision import Svd
from streamrec.model.storage.tables import Bits, Model

TOLERANCE = 0.3  # mostly one round, whose error is far below what truncation loses
FIRST_REFIT = 16  # revisions
_ALWAYS_DENSE = 1000  # users and items, up to which the dense route is cheap
_DENSE_GAP = 4  # revisions for each user and item, between dense routes: they then cost a constant
_NOISE_SHARE = 0.9  # of the last singular value kept, which is taken off them all


class Projection(Record):
    """Turns a row of Q into the item's vector."""

    transform: Annotated[Float64s, ("width", "width")]
    unit: Float64  # gives the typical rating's item a taste vector of length about 1


class SlowRevision(Record):
    """One that the compiled loop has left to Python, if `delta` is not 0."""

    delta: Float64
    user: Int64
    item: Int64
    allowed_at: Float64  # the revision count from which the next may be left
    dense_at: Int64  # and from which it may take the dense route


class BasisRow(Record):
    vector: Annotated[Float32s, ("width",)]


class RevisedMatrix(Tables):
    svd: Svd
    projection: Projection
    slow: SlowRevision
    basis: Rows[BasisRow]  # V at the last refit

    def __init__(self, rank: int, power: float) -> None:
        """Item vectors are rows of V·S^`power`."""
        width = padded(rank)
        self.rank, self._power = rank, power
        self.factors = Factors(rank, TOLERANCE, exact=False)
        super().__init__(
            svd=self.factors.tables,
            projection=Projection(width=width),
            basis=Rows(BasisRow, width=width),
        )

    def last_basis(self, items: int) -> NDArray[Any]:
        return self.basis.column(BasisRow.vector)[:items, : self.rank]

    def finish_revision(self, shape: tuple[int, int], revisions: int) -> Route:
        slow = self.slow
        delta, user, item = slow.delta, slow.user, slow.item
        slow.delta = slow.user = slow.item = 0
        self.factors.resize(*shape)
        dense = sum(shape) <= _ALWAYS_DENSE or revisions >= slow.dense_at
        route = self.factors.revise_slowly(user, item, delta, dense)
        if route is Route.DENSE:
            slow.dense_at = revisions + _DENSE_GAP * sum(shape)
        if route in (Route.DENSE, Route.GROW):
            self.refresh_projection()
        return route

    def assign(self, shape: tuple[int, int], u: Matrix, s: Matrix, v: Matrix) -> None:
        """Take a refit's factors, which may have fewer rows than `shape` has by now."""
        self.factors.resize(*shape)
        self.factors.assign(u, s, v)
        self.factors.resize(*shape)
        basis = self.basis.column(BasisRow.vector)
        basis[: len(v), : len(s)], basis[: len(v), len(s) :] = v, 0
        self._set_projection(np.eye(len(s)), s)

    def refresh_projection(self) -> None:
        """With A = FFᵀ and B = GGᵀ, PF and QG are orthonormal, which leaves a k×k SVD to do."""
        core, k = self.factors.core, self.factors.rank
        f, g = np.linalg.cholesky(np.stack([core.A[:k, :k], core.B[:k, :k]]))
        _, s, turn = np.linalg.svd(np.linalg.solve(f, core.C[:k, :k]) @ np.linalg.inv(g).T)
        self._set_projection(g @ turn.T, s)

    def _set_projection(self, q_to_v: Matrix, s: Matrix) -> None:
        transform, k = self.projection.transform, len(s)
        transform[:] = 0
        if k:
            # What every direction has, down to the last one kept, is mostly noise.
            signal = s - _NOISE_SHARE * s[-1] * (k == self.rank > 1)
            transform[:k, :k] = q_to_v * (signal / s[0]) ** self._power


class Schedule(Record):
    revisions: Int64
    due: Int64 = FIRST_REFIT  # the revision count at which a refit starts, or is swapped in
    era: Int64  # with `fade`, how the taste matrix has weighed earlier eras since the last freeze
    fade: Float64 = 1.0
    frozen_users: Int64
    frozen_items: Int64
    frozen_slots: Int64  # 0 unless a refit is running
    journal: Int64  # this and the next count the rows in use in the tables of their names
    basis: Int64
    live: Flag  # whether events revise the SVDs


class Revision(Record):
    """One that came while a refit was running."""

    old_activity: Float32
    old_taste: Float32
    activity: Float32  # the change, as is the next
    taste: Float32
    slot: Int32
    user: Int32
    item: Int32


class Matrices(Tables):
    model: Model
    activity: RevisedMatrix
    taste: RevisedMatrix
    schedule: Schedule
    journal: Rows[Revision]
    changed_journal: Bits
