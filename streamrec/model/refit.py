"""Refits from the stored ratings, which put back what truncating each revision has lost.

The input is frozen at one revision count and the result swapped in at a later one, so the model
does not depend on how long the work took. The journal holds the revisions between the two: they
are applied again after the swap, and undone to find the frozen input again after a restart.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from streamrec.linalg.compiled import kernel
from streamrec.linalg.factors import Matrix
from streamrec.linalg.revision import revise_cell
from streamrec.linalg.ridge import Singles
from streamrec.linalg.subspace import Cells, leading_triplets
from streamrec.linalg.tables import Tables
from streamrec.model import drift, erasure, history, mending
from streamrec.model.fold_in import FADE
from streamrec.model.layout import CHUNK_SLOTS, QUALITY
from streamrec.model.learner_store import LearnerStore

_LEAST_GAP, _YOUNG_GAP = 16, 256  # revisions between refits, which double from one to the other
_IN_BACKGROUND = 200_000  # ratings held, from which a refit would delay fresh events
_LONGEST_LAG = 65_536  # revisions, which take some 50 ms to apply again
_PRIOR_WEIGHT = 30  # users or items that the last estimate of a prior counts as


class _Fit(NamedTuple):
    u: Matrix
    s: Matrix
    v: Matrix
    energy: float  # of the whole matrix
    turn: float


class Refitter:
    def __init__(self, store: LearnerStore) -> None:
        self._store = store
        self._running: Future[list[_Fit]] | None = None
        self._background: ThreadPoolExecutor | None = None

    def attend(self) -> None:
        """Start a refit or swap one in, if its revision count has come."""
        store, schedule = self._store, self._store.tables.schedule
        if schedule["revisions"] < schedule["due"]:
            return
        if schedule["frozen_slots"]:
            self.resume()
            assert self._running is not None
            self._swap(self._running.result())
        elif not store.settings.refits:
            self._tidy()
            for matrix in store.matrices:
                matrix.refresh_transform()
            self._finish()
        elif self._held() < _IN_BACKGROUND:
            self._freeze()
            self._swap(_fit(self._input()))
        else:
            self._freeze()
            lag = min(self._gap() // 8, _LONGEST_LAG)
            store.reserve_journal(lag)
            schedule["due"] = schedule["revisions"] + lag
            self.resume()

    def resume(self) -> None:
        """Start the work of a refit whose input is frozen, unless it is running."""
        if self._running is None and self._store.tables.schedule["frozen_slots"]:
            self._background = ThreadPoolExecutor(1, "refit")
            self._running = self._background.submit(_fit, self._input())
            self._background.shutdown(wait=False)

    def wait(self) -> None:
        """Until no thread is at work. The result is still swapped in at its revision count."""
        if self._background is not None:
            self._background.shutdown()

    def refit_afresh(self, *, relearn: bool = False) -> None:
        """Refit now and from no earlier factors, so that nothing erased leaves a trace."""
        self._store.tables.schedule["basis"] = 0
        self._freeze(relearn)
        self._swap(_fit(self._input()))

    def _held(self) -> int:
        totals = self._store.model.totals
        return int(totals["ratings"] + totals["interactions"])

    def _tidy(self, relearn: bool = False) -> None:
        store = self._store
        if store.model.totals["unswept_erasures"]:
            erasure.sweep(store.tables)
        if relearn or drift.has_run_away(store.model):
            mending.relearn_baseline(store)

    def _freeze(self, relearn: bool = False) -> None:
        model, schedule = self._store.model, self._store.tables.schedule
        self._tidy(relearn)
        for name in ("users", "items", "slots"):
            schedule[f"frozen_{name}"] = model.sizes[name]
        schedule["journal"], schedule["era"] = 0, model.totals["era"]
        schedule["fade"] = math.exp(model.learned["fold_in"][FADE])

    def _input(self) -> list[tuple[Cells, int, NDArray[Any]]]:
        """A copy of the frozen matrices, each with its rank and its last V."""
        store, schedule = self._store, self._store.tables.schedule
        slots, shape = int(schedule["frozen_slots"]), schedule[["frozen_users", "frozen_items"]]
        columns, values = np.empty(slots, np.int32), np.empty((2, slots), np.float32)
        _copy_cells(store.tables, columns, *values)
        rows = store.model.chunks["user"][: slots // CHUNK_SLOTS].copy()
        return [
            (Cells(shape.item(), rows, columns, cells), m.rank, m.basis(schedule["basis"]).copy())
            for m, cells in zip(store.matrices, values, strict=True)
        ]

    def _swap(self, fits: list[_Fit]) -> None:
        store, schedule, totals = self._store, self._store.tables.schedule, self._store.model.totals
        for name, matrix, fit in zip(("activity", "taste"), store.matrices, fits, strict=True):
            matrix.assign(store.shape, fit.u, fit.s, fit.v)
            totals[f"{name}_energy"] = fit.energy
            totals[f"{name}_values"][:] = np.pad(fit.s, (0, 64 - len(fit.s)))
        activity = fits[0]
        totals["energy_kept"] = min(activity.s @ activity.s / max(activity.energy, 1e-30), 1.0)
        totals["turn"], totals["refits"] = activity.turn, totals["refits"] + 1
        if store.settings.live_revisions:
            _apply_journal(store.tables)
        schedule["basis"] = schedule["frozen_items"]
        schedule["frozen_slots"] = schedule["journal"] = 0
        store.mark_all("basis")
        self._running = None
        self._finish()

    def _finish(self) -> None:
        store, schedule = self._store, self._store.tables.schedule
        _estimate_priors(store.model)
        store.catalogue_fit.attend(self._held())
        store.rewrite_factors()
        schedule["due"] = schedule["revisions"] + self._gap()

    def _gap(self) -> int:
        """Revisions until the next refit: a quarter of the ratings that the factors rest on."""
        model, held = self._store.model, self._held()
        # Not those without influence and, after drift, mainly those since.
        counted = min(held, int(model.totals["age"]))
        counted = min(
            counted, max(int(model.totals["age"] - model.drift["changed_at"]), counted // 8)
        )
        # A refit also costs by the user and the item, so a sparse stream waits up to twice as long.
        counted += min(counted, 2 * sum(self._store.shape))
        return max(counted // 4, held // 256, min(max(counted // 2, _LEAST_GAP), _YOUNG_GAP))


def _rounds(cells: Cells, start: NDArray[Any]) -> int:
    """A second round pays on dense data. On sparse data it costs the most and adds the least."""
    if not len(start):
        return 6
    return 1 if sum(cells.shape) > max(2000, len(cells.values) // 12) else 2


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def _fit(matrices: list[tuple[Cells, int, NDArray[Any]]]) -> list[_Fit]:
    fits = []
    # More threads gain nothing on such thin matrices, and would spin against the learner's.
    with _thread_pools().limit(limits=1, user_api="blas"):
        for cells, rank, start in matrices:
            energy = float(np.einsum("i,i", cells.values, cells.values, dtype=np.float64))
            if not rank or not energy:
                u, v = (np.zeros((length, 0)) for length in cells.shape)
                fits.append(_Fit(u, np.zeros(0), v, energy, 0.0))
                continue
            u, s, v = leading_triplets(cells, rank, start, _rounds(cells, start))
            inside = np.sum((start.T @ v[: len(start)]) ** 2, axis=0) @ s**2 / (s @ s)
            fits.append(_Fit(u, s, v, energy, math.acos(min(math.sqrt(inside), 1.0))))
    return fits


@kernel
def _copy_cells(
    learner: Tables, columns: NDArray[np.int32], activity: Singles, taste: Singles
) -> None:
    schedule, slots = learner.schedule, learner.model.slots
    for slot in range(len(columns)):
        activity[slot], taste[slot] = history.cells(slots[slot], schedule.era, schedule.fade)
        columns[slot] = slots[slot].item
    for at in range(schedule.journal - 1, -1, -1):
        entry = learner.journal[at]
        if entry.slot < len(columns):
            activity[entry.slot], taste[entry.slot] = entry.old_activity, entry.old_taste
    for slot in range(len(columns)):
        if activity[slot] == 0 and taste[slot] == 0:
            columns[slot] = 0  # it may have been filled since, with an item that came later


@kernel
def _apply_journal(learner: Tables) -> None:
    for entry in learner.journal[: learner.schedule.journal]:
        done = revise_cell(learner.activity.svd, entry.user, entry.item, float(entry.activity))
        done &= revise_cell(learner.taste.svd, entry.user, entry.item, float(entry.taste))
        learner.model.totals.deferred_revisions += not done


@kernel
def _estimate_priors(model: Tables) -> None:
    """One step of expectation maximisation for the variances of the biases."""
    learned = model.learned
    total, count = _PRIOR_WEIGHT * learned.user_prior, _PRIOR_WEIGHT
    for user in range(model.sizes.users):
        person = model.users[user]
        if person.ratings > 1:
            total, count = total + person.bias**2 / learned.noise + person.bias_variance, count + 1
    learned.user_prior = min(max(total / count, 0.01), 10.0)
    total, count = _PRIOR_WEIGHT * learned.item_prior, _PRIOR_WEIGHT
    for item in range(model.sizes.items):
        thing = model.items[item]
        if thing.rating_mass > 1:
            total += thing.standing[QUALITY] ** 2 / learned.noise + thing.variance
            count += 1
    learned.item_prior = min(max(total / count, 0.01), 10.0)
