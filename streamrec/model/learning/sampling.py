"""Scoring a sample of events before learning them, for the drift figures and the learned weights.

Scoring costs more than learning, so the sample is dense while the model is young or has just
drifted, and sparse later. It is chosen by the event count alone.
"""

from streamrec.compiled.decorators import step
from streamrec.linalg import newton
from streamrec.model import clock
from streamrec.model.chance import SAMPLING_DRAW, chance
from streamrec.model.learning import drift, list_quality
from streamrec.model.learning.influence import Weights
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking.training import NOT_LISTED, Positions, take_lesson
from streamrec.model.rating import fold_in, scale, tuning
from streamrec.model.storage.records import EMPTY, RATED, UNRATED, Scale, Slot
from streamrec.model.storage.weights import ERA_FADE

_RATING_YOUTH, _LESSON_YOUTH = 700.0, 7_000.0  # events, with which a sample's gap grows by one
_FIRST_LESSON_GAP = 5.0  # the starting weights serve meanwhile
_RATING_GAP, _LESSON_GAP = 32.0, 128.0  # at most, on average
_SUSPICIOUS_GAP = 2.0  # while the error may be rising, to settle the matter sooner
_SUSPICIOUS_LESSON_GAP = 8.0
_VISIT_BOOST = 8.0  # a list is mostly asked for before a visit or an order, not between its lines
_LIKED = -0.3  # in standard units: from here on, a rated item belonged in its user's list
_TIMELY = 0.5  # a later event says nothing of today's lists
# After an alarm, the ratings that the scale and the noise count as, and the doubt in the weights.
_SCALE_KEPT, _NOISE_KEPT, _DOUBT = 50.0, 200.0, 0.5
_REFIT_AFTER_ALARM = 32  # it comes once the revisions reach this fraction of the events held
_LAST_ERA = 2**15 - 1  # that a slot can hold


@step
def score(learner: Learner, event: Event, held: Slot, is_news: bool, weights: Weights) -> None:
    """Predict the event if it is in the sample or wants that, and learn from the sample."""
    model, is_rating = learner.model, event.kind == RATED
    is_new = is_news and held.kind in (EMPTY, UNRATED)
    random = chance(model.totals, SAMPLING_DRAW)
    gap = _SUSPICIOUS_GAP if drift.is_suspicious(model.drift) else _RATING_GAP
    gap = min(1 + drift.age_of_era(model) / _RATING_YOUTH, gap)
    tunes = is_new and is_rating and model.scale.seen > 1 and random * gap < weights.teaching
    if tunes or (is_rating and event.wants_prediction):
        _predict(learner, event, tunes, weights.in_error_alarm)
    if is_new or (is_news and not is_rating):
        _sample_list(learner, event, is_new, random, weights)


@step
def _sample_list(
    learner: Learner, event: Event, is_new: bool, random: float, weights: Weights
) -> None:
    model, quality = learner.model, learner.model.list_quality
    user, age = (
        model.users[event.user],
        min(drift.age_of_era(model), model.totals.age - quality.changed_at),
    )
    gap = _SUSPICIOUS_LESSON_GAP if list_quality.is_suspicious(quality) else _LESSON_GAP
    random *= min(_FIRST_LESSON_GAP + age / _LESSON_YOUTH, gap)
    boost = 1.0
    if user.visits and clock.begins_visit(user, event.time):
        boost = min(max((user.events + user.repeats) / user.visits / 2, 1.0), _VISIT_BOOST)
    if (
        random >= weights.teaching * boost
        or (event.kind == RATED and not _is_liked(model.scale, event.value))
        or clock.timeliness(model.clock, event.time) <= _TIMELY
    ):
        return
    positions = Positions(NOT_LISTED, NOT_LISTED)
    if model.items[event.item].known:
        fold_in.fold_in(learner.fold, event.user, event.time, 0)
        positions = take_lesson(learner.ranker, learner.trainer, event.item)
    if is_new and random < weights.teaching:  # the figures are of an even sample
        list_quality.observe(quality, positions, weights.in_error_alarm, model.totals.age)


@step
def _is_liked(site: Scale, rating: float) -> bool:
    return rating >= site.centre + _LIKED * site.spread and not scale.is_low(site, rating)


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
