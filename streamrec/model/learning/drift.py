"""Drift: recent error figures, and cumulative sums (Page, 1954) that raise an alarm on change.

Each sum grows by how far an observation lies beyond an allowance, never falls below zero, and is
scaled so that 1 is the alarm. The thresholds are such that a million events that do not change
raise none. A user's burst counts as a few ratings, however long it is.
"""

import math

import numpy as np

from streamrec.compiled.decorators import step
from streamrec.model import results
from streamrec.model.storage.records import RATING_BINS, Drift
from streamrec.model.storage.tables import Model

_RECENT_EVENTS, _SETTLED_EVENTS = 2_000.0, 30_000.0
_ALARMED_EVENTS = 1_000.0  # in place of the settled ones, so that a new normal is soon learned
_RECENT_SAMPLES, _SETTLED_SAMPLES = 500.0, 1_000.0
_QUIET_RATINGS, _QUIET_SAMPLES = 500.0, 300.0  # before which nothing is known to compare with
_ALLOWANCE = 0.25  # of a standard deviation, or of the usual size or error
_LIKELIHOOD_ALLOWANCE = 0.02  # where tastes add nothing, the two predict alike
_RATING_THRESHOLD, _ERROR_THRESHOLD, _LIKELIHOOD_THRESHOLD = 100.0, 80.0, 12.0
# The most that one observation counts as, so that a few cannot raise the alarm.
_LARGEST_SIZE, _LARGEST_ERROR, _LARGEST_LIKELIHOOD = 4.0, 8.0, 3.0
_HIGHEST, _CLEARS, _SUSPICIOUS = 1.5, 0.3, 0.1  # levels of a sum
_SUSPICIOUS_LIKELIHOOD = 1.6 / _LIKELIHOOD_THRESHOLD  # steady streams are below it 99% of the time
_FOLLOWING_WHILE_WORSE = 0.02  # the usual error then moves only if the change is there to stay
_BINNED_AT_ONCE = 64  # ratings, after which the bins fade
_BINS_PER_UNIT = 2
_RUNAWAY_ERROR = 9.0  # squared, in standard units, where guessing the mean gives 1


@step
def age_of_era(model: Model) -> float:
    return model.totals.age - model.drift.changed_at


@step
def _summed(total: float, excess: float, threshold: float) -> float:
    return min(max(total + excess / threshold, 0.0), _HIGHEST)


@step
def observe_event(drift: Drift, new_user: bool, new_item: bool) -> None:
    drift.event_window = min(drift.event_window + 1, _RECENT_EVENTS)
    drift.new_users += (new_user - drift.new_users) / drift.event_window
    drift.new_items += (new_item - drift.new_items) / drift.event_window


@step
def observe_rating(drift: Drift, count: int, units: float, weight: float) -> None:
    """Take in the `count`th rating, in standard units."""
    drift.rating_window += weight
    share = weight / min(drift.rating_window, _ALARMED_EVENTS if drift.alarm else _SETTLED_EVENTS)
    drift.settled_size += share * (abs(units) - drift.settled_size)
    if drift.rating_window > _QUIET_RATINGS:
        drift.higher = _summed(drift.higher, weight * (units - _ALLOWANCE), _RATING_THRESHOLD)
        drift.lower = _summed(drift.lower, weight * (-units - _ALLOWANCE), _RATING_THRESHOLD)
        if drift.settled_size > 0:
            size = abs(units) / drift.settled_size
            wider, narrower = min(size, _LARGEST_SIZE) - (1 + _ALLOWANCE), 1 - _ALLOWANCE - size
            drift.wider = _summed(drift.wider, weight * wider, _RATING_THRESHOLD)
            drift.narrower = _summed(drift.narrower, weight * narrower, _RATING_THRESHOLD)

    # A rating is shared between two bins, or a star on a bin's edge would look like a shift.
    place = min(max(_BINS_PER_UNIT * units + (RATING_BINS - 1) / 2, 0.0), RATING_BINS - 1.0)
    below = min(int(place), RATING_BINS - 2)
    for bins in (drift.recent_bins, drift.settled_bins):
        bins[below] += weight * (1 - place + below)
        bins[below + 1] += weight * (place - below)
    if count % _BINNED_AT_ONCE == 0:
        for at in range(RATING_BINS):
            drift.recent_bins[at] *= 1 - _BINNED_AT_ONCE / _RECENT_EVENTS
            drift.settled_bins[at] *= 1 - _BINNED_AT_ONCE / _SETTLED_EVENTS


@step
def observe_errors(drift: Drift, error: float, baseline_error: float, covered: bool) -> None:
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
def compare_errors(drift: Drift, error: float, baseline_error: float, weight: float) -> None:
    """Take in the same errors in standard units, which outlast a change of scale."""
    if drift.settled_window > _QUIET_SAMPLES and drift.settled_error > 0:
        worse = min(error**2 / drift.settled_error, _LARGEST_ERROR) - (1 + _ALLOWANCE)
        drift.worse = _summed(drift.worse, weight * worse, _ERROR_THRESHOLD)
        # The log likelihood ratio of the baseline to the model: it rises once tastes mislead.
        ratio = (error**2 - baseline_error**2) / (2 * drift.settled_error)
        misled = min(max(ratio, -_LARGEST_LIKELIHOOD), _LARGEST_LIKELIHOOD) - _LIKELIHOOD_ALLOWANCE
        drift.misled = _summed(drift.misled, weight * misled, _LIKELIHOOD_THRESHOLD)
        if drift.misled >= 1:  # holds the alarm until the error is down again
            drift.worse = max(drift.worse, 1.0)
    weight *= _FOLLOWING_WHILE_WORSE if drift.worse > _CLEARS else 1.0
    drift.settled_window = min(drift.settled_window + weight, _SETTLED_SAMPLES)
    drift.settled_error += weight / drift.settled_window * (error**2 - drift.settled_error)


@step
def is_suspicious(drift: Drift) -> bool:
    is_rising = drift.worse > _SUSPICIOUS or drift.misled > _SUSPICIOUS_LIKELIHOOD
    return is_rising and not drift.alarm


@step
def alarm_rises(drift: Drift, age: float) -> bool:
    highest = max(drift.higher, drift.lower, drift.wider, drift.narrower, drift.worse)
    if drift.alarm:
        drift.alarm = highest > _CLEARS
    elif highest >= 1:
        drift.alarm, drift.alarms, drift.changed_at = True, drift.alarms + 1, age
        return True
    return False


def has_run_away(model: Model) -> bool:
    """Whether the model has long been far worse than the mean rating, which no drift explains."""
    drift = model.drift
    is_wrong = drift.settled_window > _QUIET_SAMPLES and drift.settled_error > _RUNAWAY_ERROR
    return is_wrong or model.learned.noise > _RUNAWAY_ERROR


def report(model: Model) -> results.Drift:
    drift, lists, refits = model.drift, model.list_quality, model.totals.refits

    def sampled(figure: float) -> float | None:
        return figure if drift.window else None

    def by_ranker(ours: float, trending: float) -> dict[str, float]:
        return {"streamrec": ours, "trending": trending} if lists.window else {}

    recent, settled = drift.recent_bins, drift.settled_bins
    shift = None
    if recent.sum() > 0:
        shift = float(np.abs(recent / recent.sum() - settled / settled.sum()).sum() / 2)
    return results.Drift(
        alarm=drift.alarm or lists.alarm,
        alarms=drift.alarms + lists.alarms,
        scores={
            "mean": max(drift.higher, drift.lower),
            "spread": max(drift.wider, drift.narrower),
            "error": drift.worse,
            "taste": drift.misled,
            "lists": lists.worse,
        },
        rmse=sampled(math.sqrt(drift.squared_error)),
        mae=sampled(drift.absolute_error),
        baseline_rmse=sampled(math.sqrt(drift.baseline_squared_error)),
        baseline_mae=sampled(drift.baseline_absolute_error),
        mean_residual=sampled(drift.residual),
        coverage=sampled(drift.covered),
        rating_shift=shift,
        new_user_share=drift.new_users if drift.event_window else None,
        new_item_share=drift.new_items if drift.event_window else None,
        subspace_turn=model.spectra.turn if refits > 1 else None,
        energy_kept=model.spectra.energy_kept if refits else None,
        runaway=has_run_away(model),
        ndcg=by_ranker(lists.ndcg, lists.trending_ndcg),
        hit_ratio=by_ranker(lists.hits, lists.trending_hits),
    )
