"""Computing the two SVDs again from the history, which puts back what truncation has lost.

The input is frozen at one revision count and the result swapped in at a later one, so the model
does not depend on how long the work took. The journal holds the revisions between the two: they
are applied again after the swap, and undone to find the frozen input again after a restart.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from streamrec.compiled.decorators import kernel
from streamrec.linalg.factors import Matrix
from streamrec.linalg.revision import revise_cell
from streamrec.linalg.subspace import RUN, Cells, leading_triplets
from streamrec.model.factors.matrices import Matrices
from streamrec.model.factors.revising import cell_of
from streamrec.model.storage.records import CHUNK_SLOTS, Chunk

_COLD_ROUNDS = 6  # of subspace iteration, with no earlier result to start from
# A second round pays on a matrix that is small or dense. Elsewhere it costs most and adds least.
_SMALL, _DENSE = 2000, 12  # users and items; cells for each of them


class Frozen(NamedTuple):
    cells: Cells
    rank: int
    start: NDArray[Any]  # the last V


class Fit(NamedTuple):
    u: Matrix
    s: Matrix
    v: Matrix
    energy: float  # of the whole matrix
    turn: float  # radians from the last V


def freeze(matrices: Matrices) -> None:
    model, schedule, sizes = matrices.model, matrices.schedule, matrices.model.sizes
    schedule.frozen_users, schedule.frozen_items = sizes.users, sizes.items
    schedule.frozen_slots, schedule.journal = sizes.slots, 0
    schedule.era, schedule.fade = model.totals.era, math.exp(model.learned.fold_in.era_fade)


def frozen_input(matrices: Matrices) -> list[Frozen]:
    """A copy of the two matrices as they were frozen, which another thread can work on."""
    schedule, slots = matrices.schedule, matrices.schedule.frozen_slots
    columns, values = np.empty(slots, np.int32), np.empty((2, slots), np.float32)
    _copy_cells(matrices, columns, *values)
    owners = matrices.model.chunks.column(Chunk.user)[: slots // CHUNK_SLOTS]
    shape, rows = (schedule.frozen_users, schedule.frozen_items), owners.repeat(CHUNK_SLOTS // RUN)
    return [
        Frozen(Cells(shape, rows, columns, cells), one.rank, one.last_basis(schedule.basis).copy())
        for one, cells in zip((matrices.activity, matrices.taste), values, strict=True)
    ]


def fit(inputs: list[Frozen]) -> list[Fit]:
    # More threads gain nothing on such thin matrices, and would spin against the learner's.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return [_fit(*frozen) for frozen in inputs]


def swap_in(matrices: Matrices, fits: list[Fit]) -> None:
    model, schedule, spectra = matrices.model, matrices.schedule, matrices.model.spectra
    activity, taste = fits
    for matrix, values, one in (
        (matrices.activity, spectra.activity_values, activity),
        (matrices.taste, spectra.taste_values, taste),
    ):
        matrix.assign((model.sizes.users, model.sizes.items), one.u, one.s, one.v)
        values[: len(one.s)], values[len(one.s) :] = one.s, 0
    spectra.activity_energy, spectra.taste_energy = activity.energy, taste.energy
    kept = float(activity.s @ activity.s)
    spectra.energy_kept, spectra.turn = kept and min(kept / activity.energy, 1.0), activity.turn
    model.totals.refits += 1
    if schedule.live:
        _apply_journal(matrices)
    schedule.basis = schedule.frozen_items
    schedule.frozen_slots = schedule.journal = 0


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def _fit(cells: Cells, rank: int, start: NDArray[Any]) -> Fit:
    energy = float(np.einsum("i,i", cells.values, cells.values, dtype=np.float64))
    if not rank or not energy:
        u, v = (np.zeros((length, 0)) for length in cells.shape)
        return Fit(u, np.zeros(0), v, energy, 0.0)
    pays = sum(cells.shape) <= max(_SMALL, len(cells.values) // _DENSE)
    u, s, v = leading_triplets(cells, rank, start, 1 + pays if len(start) else _COLD_ROUNDS)
    inside = np.sum((start.T @ v[: len(start)]) ** 2, axis=0) @ s**2 / (s @ s)
    return Fit(u, s, v, energy, math.acos(min(math.sqrt(inside), 1.0)))


@kernel
def _copy_cells(
    matrices: Matrices,
    columns: NDArray[np.int32],
    activity: NDArray[np.float32],
    taste: NDArray[np.float32],
) -> None:
    schedule, slots = matrices.schedule, matrices.model.slots
    for slot in range(len(columns)):
        activity[slot], taste[slot] = cell_of(schedule, slots[slot])
        columns[slot] = slots[slot].item
    for at in range(schedule.journal - 1, -1, -1):
        entry = matrices.journal[at]
        if entry.slot < len(columns):
            activity[entry.slot], taste[entry.slot] = entry.old_activity, entry.old_taste
    for slot in range(len(columns)):
        if activity[slot] == 0 and taste[slot] == 0:
            columns[slot] = 0  # it may have been filled since, with an item that came later


@kernel
def _apply_journal(matrices: Matrices) -> None:
    for entry in matrices.journal[: matrices.schedule.journal]:
        done = revise_cell(matrices.activity.svd, entry.user, entry.item, float(entry.activity))
        done &= revise_cell(matrices.taste.svd, entry.user, entry.item, float(entry.taste))
        matrices.model.totals.deferred_revisions += not done
