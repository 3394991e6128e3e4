"""Scoring a sample of events before learning them, for the drift figures and the learned weights.

Scoring costs more than learning, so the sample is dense while the model is young or has just
drifted, and sparse later. It is chosen by the event count alone.
"""

from streamrec.linalg import newton
from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record, Tables
from streamrec.model import baseline, clock, drift, fold_in, profile, ranking_training, scale
from streamrec.model.layout import RATED
from streamrec.model.ranking_training import chance

_RATING_YOUTH, _RANKING_YOUTH = 700.0, 2_500.0  # events, after which every second one is sampled
_RATING_GAP, _RANKING_GAP = 32.0, 64.0  # at most, on average
_FADE_AFTER_ALARM = fold_in.INITIAL[fold_in.FADE]


@step
def score(learner: Tables, event: Record, is_new: bool, teaching: float, breadth: float) -> None:
    """Predict the event if it is in the sample or `event.wanted`, and learn from the sample."""
    model = learner.model
    thing, is_rating = model.items[event.item], event.kind == RATED
    youth = model.totals.age - model.drift.changed_at
    random = chance(model.totals.events, 0) if is_new else 1.0
    rating_gap = 2.0 if drift.is_suspicious(model.drift) else _RATING_GAP
    rating_gap = min(1 + youth / _RATING_YOUTH, rating_gap)
    rates = is_rating and model.scale.seen > 1 and random * rating_gap < teaching
    ranks = thing.known and random * min(1 + youth / _RANKING_YOUTH, _RANKING_GAP) < teaching
    ranks = ranks and (
        not is_rating or event.value >= model.scale.centre - 0.3 * model.scale.spread
    )
    ranks = ranks and clock.timeliness(model.totals, event.time) > 0.5
    if not (rates or ranks or (is_rating and event.wanted)):
        return

    profile.gather(model, event.user, event.time, 0)
    if rates or (is_rating and event.wanted):
        _predict(learner, event, rates, breadth)
    if ranks:
        if not rates:  # the taste adds little to a ranking, and is most of the cost
            fold_in.forget_taste(model)
        ranking_training.train(learner, event.user, event.item, event.time)


@step
def _predict(learner: Tables, event: Record, learns: bool, breadth: float) -> None:
    model = learner.model
    fold_in.fit(model, event.time)
    rating, plain = fold_in.estimate(model, event.item, event.time)
    std = fold_in.deviation(model, event.item)
    event.rating, event.baseline = (
        scale.on_scale(model.scale, rating),
        scale.on_scale(model.scale, plain),
    )
    event.std = std * model.scale.spread
    if learns:
        units = scale.standard(model.scale, event.value)
        actual = scale.on_scale(model.scale, units)
        error = actual - event.rating
        missed = abs(error) > fold_in.INTERVAL * event.std
        drift.observe_errors(model.drift, error, actual - event.baseline, not missed)
        drift.compare_errors(model.drift, units - rating, units - plain, breadth)
        fold_in.tune(learner, units - rating, missed)


@step
def adapt(learner: Tables) -> None:
    """The stream has changed: begin a new era, in which what was learned counts for less."""
    model, tuning = learner.model, learner.tuning
    model.totals.era = min(model.totals.era + 1, 2**15 - 1)
    model.scale.weight = min(model.scale.weight, 50.0)
    model.learned.noise_weight = min(model.learned.noise_weight, 200.0)
    model.learned.fold_in[fold_in.FADE] = _FADE_AFTER_ALARM
    newton.forget(learner.fold_in.covariance, fold_in.VARIANCES, 0.5)
    newton.forget(tuning.context, baseline.CONTEXT_VARIANCES, 0.5)
