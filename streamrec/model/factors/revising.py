"""Revising the two SVDs for one event."""

from typing import NamedTuple

from streamrec.compiled.decorators import step
from streamrec.linalg.revision import revise_cell
from streamrec.model.factors.matrices import Matrices, RevisedMatrix, Schedule
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import era_weight, influence_of, strength
from streamrec.model.storage.records import FULL_WEIGHT, RATED, STEPS_PER_UNIT, Slot

_FREE_SLOW_ROUTES = 4  # at once, and again each time the revisions grow e-fold


class Cell(NamedTuple):
    """What a slot adds to each matrix."""

    activity: float
    taste: float


@step
def cell_of(schedule: Schedule, held: Slot) -> Cell:
    innovation = held.innovation * (held.kind == RATED)
    taste = innovation / STEPS_PER_UNIT * era_weight(held, schedule.era, schedule.fade)
    return Cell(held.activity_weight / FULL_WEIGHT * strength(held), influence_of(held) * taste)


@step
def revise(matrices: Matrices, user_row: int, slot: int, before: Cell) -> None:
    """One Brand revision of each matrix, by the difference that the event made to its cell."""
    schedule, held = matrices.schedule, matrices.model.slots[slot]
    after = cell_of(schedule, held)
    activity, taste = after.activity - before.activity, after.taste - before.taste
    if activity == 0 and taste == 0:
        return
    schedule.revisions += 1
    if schedule.frozen_slots:  # a refit is running, and will need this revision again
        entry = matrices.journal[schedule.journal]
        entry.slot, entry.user, entry.item = slot, user_row, held.item
        entry.old_activity, entry.old_taste = before
        entry.activity, entry.taste = activity, taste
        mark(matrices.changed_journal, schedule.journal)
        schedule.journal += 1
    if schedule.live:
        _revise_matrix(matrices, matrices.activity, user_row, held.item, activity)
        _revise_matrix(matrices, matrices.taste, user_row, held.item, taste)


@step
def _revise_matrix(
    matrices: Matrices, matrix: RevisedMatrix, user: int, item: int, delta: float
) -> None:
    if revise_cell(matrix.svd, user, item, delta):
        return
    # A contrived stream could force a slow route on every event, so they are rationed.
    slow, revisions = matrix.slow, matrices.schedule.revisions
    if revisions >= slow.allowed_at:
        gap = 1 + revisions / _FREE_SLOW_ROUTES
        slow.allowed_at = max(slow.allowed_at, revisions - _FREE_SLOW_ROUTES * gap) + gap
        slow.user, slow.item, slow.delta = user, item, delta
    else:
        matrices.model.totals.deferred_revisions += 1
