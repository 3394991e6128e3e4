"""Scoring a sample of events before learning them, for the drift figures and the learned weights.

Scoring costs more than learning, so the sample is dense while the model is young or has just
drifted, and sparse later. It is chosen by the event count alone.
"""

from streamrec.compiled.decorators import step
from streamrec.linalg import newton
from streamrec.model import clock
from streamrec.model.chance import SAMPLING_DRAW, chance
from streamrec.model.learning import drift
from streamrec.model.learning.influence import Weights
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking import training
from streamrec.model.rating import fold_in, profile, scale, tuning
from streamrec.model.storage.records import RATED
from streamrec.model.storage.weights import ERA_FADE

_RATING_YOUTH, _RANKING_YOUTH = 700.0, 2_500.0  # events, after which every second one is sampled
_RATING_GAP, _RANKING_GAP = 32.0, 64.0  # at most, on average
_SUSPICIOUS_GAP = 2.0  # while the error may be rising, to settle the matter sooner
_LIKED = -0.3  # in standard units: from here on, a rated item belonged in its user's list
_TIMELY = 0.5  # a later event says nothing of today's lists
# After an alarm, the ratings that the scale and the noise count as, and the doubt in the weights.
_SCALE_KEPT, _NOISE_KEPT, _DOUBT = 50.0, 200.0, 0.5
_REFIT_AFTER_ALARM = 32  # it comes once the revisions reach this fraction of the events held
_LAST_ERA = 2**15 - 1  # that a slot can hold


@step
def score(learner: Learner, event: Event, is_new: bool, weights: Weights) -> None:
    """Predict the event if it is in the sample or wants that, and learn from the sample."""
    model, site, is_rating = learner.model, learner.model.scale, event.kind == RATED
    age, random = drift.age_of_era(model), chance(model.totals, SAMPLING_DRAW) if is_new else 1.0
    gap = _SUSPICIOUS_GAP if drift.is_suspicious(model.drift) else _RATING_GAP
    tunes = (
        is_rating
        and site.seen > 1
        and random * min(1 + age / _RATING_YOUTH, gap) < weights.teaching
    )
    trains = (
        model.items[event.item].known
        and random * min(1 + age / _RANKING_YOUTH, _RANKING_GAP) < weights.teaching
        and (not is_rating or event.value >= site.centre + _LIKED * site.spread)
        and clock.timeliness(model.clock, event.time) > _TIMELY
    )
    if tunes or (is_rating and event.wants_prediction):
        _predict(learner, event, tunes, weights.in_error_alarm)
    elif trains:
        profile.gather(learner.fold.profile, event.user, event.time, 0)
    if trains:  # the fold-in adds little to a ranking, and is most of the cost
        training.train(learner.ranking, event.item, tunes)


@step
def _predict(learner: Learner, event: Event, tunes: bool, drift_weight: float) -> None:
    model, site = learner.model, learner.model.scale
    fold_in.fold_in(learner.fold, event.user, event.time, 0)
    estimate, std = fold_in.predict_with_std(learner.fold, event.item)
    event.rating, event.std = scale.on_scale(site, estimate.rating), std * site.spread
    event.baseline = scale.on_scale(site, estimate.baseline)
    if tunes:
        units = scale.standard(site, event.value)
        actual = scale.on_scale(site, units)
        missed = abs(actual - event.rating) > tuning.INTERVAL * event.std
        drift.observe_errors(
            model.drift, actual - event.rating, actual - event.baseline, not missed
        )
        drift.compare_errors(
            model.drift, units - estimate.rating, units - estimate.baseline, drift_weight
        )
        tuning.tune(learner.tuning, units - estimate.rating, missed)


@step
def begin_era(learner: Learner) -> None:
    """The stream has changed, so what was learned counts for less."""
    model, totals, schedule = learner.model, learner.model.totals, learner.matrices.schedule
    totals.era = min(totals.era + 1, _LAST_ERA)
    model.scale.weight = min(model.scale.weight, _SCALE_KEPT)
    model.learned.noise_weight = min(model.learned.noise_weight, _NOISE_KEPT)
    model.learned.fold_in.era_fade = ERA_FADE
    newton.forget(learner.tuning.newton, _DOUBT)
    newton.forget(learner.context_newton, _DOUBT)
    if schedule.frozen_slots == 0:
        soon = schedule.revisions + (totals.ratings + totals.interactions) // _REFIT_AFTER_ALARM
        schedule.due = min(schedule.due, soon)
