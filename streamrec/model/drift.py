"""Drift: recent error figures, and cumulative sums (Page, 1954) that raise an alarm on change.

Each sum grows by how far an observation lies beyond an allowance, never falls below zero, and is
scaled so that 1 is the alarm. A user's burst counts as a few ratings, however long it is.
"""

import math

import numpy as np

from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record, Tables
from streamrec.model.layout import RATING_BINS
from streamrec.model.results import Drift

_RECENT_EVENTS, _SETTLED_EVENTS = 2_000.0, 30_000.0
_RECENT_SAMPLES, _SETTLED_SAMPLES = 500.0, 1_000.0
_QUIET_RATINGS, _QUIET_SAMPLES = 500.0, 300.0  # before which nothing is known to compare with
_HIGHEST, _CLEARS, _SUSPICIOUS = 1.5, 0.3, 0.1
_BINNED_AT_ONCE = 64
_RUNAWAY_ERROR = 9.0  # squared, in standard units, where guessing the mean gives 1


@step
def _summed(total: float, excess: float, threshold: float) -> float:
    return min(max(total + excess / threshold, 0.0), _HIGHEST)


@step
def observe_event(drift: Record, new_user: bool, new_item: bool) -> None:
    drift.event_window = min(drift.event_window + 1, _RECENT_EVENTS)
    drift.new_users += (new_user - drift.new_users) / drift.event_window
    drift.new_items += (new_item - drift.new_items) / drift.event_window


@step
def observe_rating(drift: Record, count: int, units: float, weight: float) -> None:
    """Take in the `count`th event, a rating in standard units."""
    drift.rating_window += weight
    share = weight / min(drift.rating_window, _SETTLED_EVENTS if not drift.alarm else 1_000.0)
    drift.settled_size += share * (abs(units) - drift.settled_size)
    if drift.rating_window > _QUIET_RATINGS:
        drift.higher = _summed(drift.higher, weight * (units - 0.25), 100.0)
        drift.lower = _summed(drift.lower, weight * (-units - 0.25), 100.0)
        if drift.settled_size > 0:
            size = abs(units) / drift.settled_size
            drift.wider = _summed(drift.wider, weight * (min(size, 4.0) - 1.25), 100.0)
            drift.narrower = _summed(drift.narrower, weight * (0.75 - size), 100.0)

    # A rating is shared between two bins, or a star on a bin's edge would look like a shift.
    place = min(max(2 * units + (RATING_BINS - 1) / 2, 0.0), RATING_BINS - 1.001)
    below = int(place)
    for bins in (drift.recent_bins, drift.settled_bins):
        bins[below] += weight * (1 - place + below)
        bins[below + 1] += weight * (place - below)
    if count % _BINNED_AT_ONCE == 0:
        for at in range(RATING_BINS):
            drift.recent_bins[at] *= 1 - _BINNED_AT_ONCE / _RECENT_EVENTS
            drift.settled_bins[at] *= 1 - _BINNED_AT_ONCE / _SETTLED_EVENTS


@step
def observe_errors(drift: Record, error: float, baseline_error: float, covered: bool) -> None:
    """Take in a sampled prediction's errors, on the rating scale."""
    drift.window = min(drift.window + 1, _RECENT_SAMPLES)
    share = 1 / drift.window
    drift.squared_error += share * (error**2 - drift.squared_error)
    drift.absolute_error += share * (abs(error) - drift.absolute_error)
    drift.baseline_squared_error += share * (baseline_error**2 - drift.baseline_squared_error)
    drift.baseline_absolute_error += share * (abs(baseline_error) - drift.baseline_absolute_error)
    drift.residual += share * (error - drift.residual)
    drift.covered += share * (covered - drift.covered)


@step
def compare_errors(drift: Record, error: float, baseline_error: float, weight: float) -> None:
    """Take in the same errors in standard units, which outlast a change of scale."""
    if drift.settled_window > _QUIET_SAMPLES and drift.settled_error > 0:
        relative = min(error**2 / drift.settled_error, 8.0)
        drift.worse = _summed(drift.worse, weight * (relative - 1.25), 80.0)
        # The log likelihood ratio of the baseline to the model: it rises once tastes mislead.
        ratio = min(max((error**2 - baseline_error**2) / (2 * drift.settled_error), -3.0), 3.0)
        drift.misled = _summed(drift.misled, weight * (ratio - 0.02), 16.0)
        if drift.misled >= 1:  # holds the alarm until the error is down again
            drift.worse = max(drift.worse, 1.0)
    # While the error is up, its usual level must not follow, unless the change is there to stay.
    weight *= 0.02 if drift.worse > _CLEARS else 1.0
    drift.settled_window = min(drift.settled_window + weight, _SETTLED_SAMPLES)
    drift.settled_error += weight / drift.settled_window * (error**2 - drift.settled_error)


@step
def is_suspicious(drift: Record) -> bool:
    """Whether more predictions should be sampled, to settle the matter sooner."""
    return bool(max(drift.worse, drift.misled) > _SUSPICIOUS and not drift.alarm)


@step
def alarm_rises(drift: Record, age: float) -> bool:
    highest = max(drift.higher, drift.lower, drift.wider, drift.narrower, drift.worse)
    if drift.alarm:
        drift.alarm = highest > _CLEARS
    elif highest >= 1:
        drift.alarm, drift.alarms, drift.changed_at = 1, drift.alarms + 1, age
        return True
    return False


def has_run_away(model: Tables) -> bool:
    """Whether the model has long been far worse than the mean rating, which no drift explains."""
    drift = model.drift
    is_wrong = drift["settled_window"] > _QUIET_SAMPLES and drift["settled_error"] > _RUNAWAY_ERROR
    return bool(is_wrong or model.learned["noise"] > _RUNAWAY_ERROR)


def report(model: Tables) -> Drift:
    record, totals = model.drift, model.totals
    drift = dict(zip(record.dtype.names or (), record.item(), strict=True))

    def mean(name: str, window: str = "window") -> float | None:
        return drift[name] if drift[window] else None

    def root(name: str) -> float | None:
        return math.sqrt(drift[name]) if drift["window"] else None

    recent, settled = drift["recent_bins"], drift["settled_bins"]
    shift = None
    if recent.sum() > 0:
        shift = float(np.abs(recent / recent.sum() - settled / settled.sum()).sum() / 2)
    return Drift(
        alarm=bool(drift["alarm"]),
        alarms=drift["alarms"],
        scores={
            "mean": max(drift["higher"], drift["lower"]),
            "spread": max(drift["wider"], drift["narrower"]),
            "error": drift["worse"],
            "taste": drift["misled"],
        },
        rmse=root("squared_error"),
        mae=mean("absolute_error"),
        baseline_rmse=root("baseline_squared_error"),
        baseline_mae=mean("baseline_absolute_error"),
        mean_residual=mean("residual"),
        coverage=mean("covered"),
        rating_shift=shift,
        new_user_share=mean("new_users", "event_window"),
        new_item_share=mean("new_items", "event_window"),
        subspace_turn=float(totals["turn"]) if totals["refits"] > 1 else None,
        energy_kept=float(totals["energy_kept"]) if totals["refits"] else None,
        runaway=has_run_away(model),
    )
