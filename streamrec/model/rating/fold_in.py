"""Predicting a rating: the user's own, folded in by a Bayesian ridge regression on item vectors.

X has a row for each rating: its item's features, times their priors and the root of the rating's
weight. y is the rating less the item's bias, times that root. The user's coefficients are then
w = Σ Xᵀy with Σ = (I + XᵀX)⁻¹, and an item with features x gets x·w, of variance x·Σx. That is
blended with the baseline by `learned.fold_in.terms`.

Call `fold_in` for a user, then `predict` for each item.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Float32, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.compiled.vectors import LANES, dot, lanes, load, load_just_written, store
from streamrec.linalg.ridge import combine, inner, posterior_covariance
from streamrec.model.clock import fading
from streamrec.model.items.summary import ACTIVITY_SHRINKAGE, TASTE_SHRINKAGE, content_of
from streamrec.model.rating import baseline, context, scale
from streamrec.model.rating.profile import FOLDED_RATINGS, Profile, gather
from streamrec.model.storage.history import era_weight, influence_of
from streamrec.model.storage.records import RATED, STEPS_PER_UNIT
from streamrec.model.storage.tables import (
    BIAS,
    CONSTANT,
    POPULARITY,
    TASTE_START,
    VARIANCE,
    WEIGHTED_EVENTS,
    WEIGHTED_RATINGS,
    Model,
)
from streamrec.model.storage.weights import CONTENT_WIDTH, Context, Terms

# x has a lane, a place in a SIMD vector, for each number of an item's vector and of its content.
# Two of those numbers are no features, so their lanes hold two that an item does not have: levels
# of the user's that last for a few ratings, and for a hundred or so. Both are 1 for the item that
# is asked about, and fade with each step into the user's past.
SHORT_TERM, LONG_TERM = VARIANCE, WEIGHTED_RATINGS
LEVEL_LANES = (CONSTANT, SHORT_TERM, LONG_TERM)  # how high the user rates, whatever the item
_SHORT_TERM_KEPT, _LONG_TERM_KEPT = 0.85, 0.993  # half-lives of 4 and of 100 ratings
_SHORT_TERM_SECONDS = 1e5  # it also fades with time, in about a day
_SHORT_TERM_GONE = 0.01  # below this it is not worth working out
_TAIL = 0.7  # widens the constant's prior by half the leaning, for a leaning of 0.7
_TINY = 1e-9  # keeps a division from being 0/0


class Row(Record):
    """What a row of X is made from."""

    entry: Int32  # of the profile
    item: Int32
    aged: Float32  # the share of the rating's variance that later ratings add
    root: Float32  # of its weight
    bias: Float32  # this and the next three are features, times the root
    popularity: Float32
    short_term: Float32
    long_term: Float32
    taste: Float32  # factors on the two parts of the item's vector
    activity: Float32


class Count(Record):
    rows: Int64


class FoldIn(Tables):
    model: Model
    profile: Profile
    count: Count
    rows: Annotated[Rows[Row], FOLDED_RATINGS]
    priors: Singles  # standard deviations
    X: Singles
    y: Annotated[Singles, FOLDED_RATINGS]
    Xty: Singles
    Sigma: Singles
    w: Singles
    # These are of the last item predicted.
    asked: Row
    x: Singles
    Sigma_x: Singles
    context: Context
    terms: Terms

    def __init__(self, profile: Profile) -> None:
        super().__init__(model=profile.model, profile=profile)
        width = self.model.shape.width + CONTENT_WIDTH
        for vector in (self.priors, self.Xty, self.w, self.x, self.Sigma_x):
            vector.resize(width)
        self.X.resize(FOLDED_RATINGS * width)
        self.Sigma.resize((width + 1) * width)


class Estimate(NamedTuple):
    """In standard units."""

    rating: float
    baseline: float


@step
def width_of(model: Model) -> int:
    return model.shape.width + (CONTENT_WIDTH if model.sizes.content else 0)


@step
def fold_in(fold: FoldIn, user_row: int, time: float, given: int) -> None:
    """Find w for a user, with the `given` ratings that came with the request laid over theirs."""
    gather(fold.profile, user_row, time, given)
    width = width_of(fold.model)
    _set_priors(fold)
    count = fold.count.rows = _weigh_ratings(fold)
    for row in range(count):
        _write_features(fold, fold.rows[row], fold.X, row * width)
    posterior_covariance(fold.X, count, width, fold.Sigma)
    combine(fold.y, fold.X, count, width, fold.Xty)
    combine(fold.Xty, fold.Sigma, width, width, fold.w)


@step
def predict(fold: FoldIn, item_row: int) -> Estimate:
    model, user, time = fold.model, fold.profile.user[0], fold.profile.subject.time
    item, asked, terms = model.items[item_row], fold.asked, fold.terms
    start = item_row * model.shape.width
    asked.item = item_row
    asked.bias, asked.popularity = model.vectors[start + BIAS], model.vectors[start + POPULARITY]
    asked.root = asked.short_term = asked.long_term = asked.taste = asked.activity = 1.0
    _write_features(fold, asked, fold.x, 0)

    level = 0.0
    for lane in LEVEL_LANES:
        level += fold.x[lane] * fold.w[lane]
    terms.fit = inner(fold.x, 0, fold.w, 0, width_of(model)) - level
    terms.filters = baseline.expected(user, item.features.bias, time)
    terms.level = level + (asked.bias - terms.filters)
    features = context.features(user, item, time, fold.context)
    terms.correction = context.correction(model.learned, features)
    terms.offset = 1.0
    rating = dot(load(model.learned.fold_in.terms), load_just_written(terms))
    return Estimate(rating, terms.filters + terms.correction)


@step
def predict_with_std(fold: FoldIn, item_row: int) -> tuple[Estimate, float]:
    estimate, model, width = predict(fold, item_row), fold.model, width_of(fold.model)
    combine(fold.x, fold.Sigma, width, width, fold.Sigma_x)
    variance = baseline.user_noise(fold.profile.user[0]) + model.items[item_row].variance
    variance += max(inner(fold.x, 0, fold.Sigma_x, 0, width), 0.0)
    # The calibration makes 90% of the ratings fall in their intervals; see `tuning.py`.
    return estimate, math.sqrt(variance * model.learned.noise) * math.exp(model.learned.calibration)


@step
def _set_priors(fold: FoldIn) -> None:
    priors, shape, logs = fold.priors, fold.model.shape, fold.model.learned.fold_in.priors
    priors[BIAS], priors[POPULARITY] = math.exp(logs.item_bias), math.exp(logs.popularity)
    priors[SHORT_TERM], priors[LONG_TERM] = math.exp(logs.short_term), math.exp(logs.long_term)
    # A heavy tail: even where most users rate alike, one who plainly does not must be believed.
    leaning = fold.profile.user[0].bias + fold.profile.user[0].mood
    priors[CONSTANT] = math.hypot(math.exp(logs.constant), _TAIL * leaning * leaning)
    # The first taste directions matter most, so their priors fall by the tilt.
    prior = math.exp(logs.taste + logs.taste_tilt / 2)
    ratio = math.exp(-logs.taste_tilt / max(shape.taste_rank, 1))
    for lane in range(TASTE_START, TASTE_START + shape.taste_rank):
        priors[lane] = prior
        prior *= ratio
    activity, content = math.exp(logs.activity), math.exp(logs.content)
    for lane in range(shape.activity_start, shape.activity_start + shape.activity_rank):
        priors[lane] = activity
    for lane in range(shape.width, shape.width + CONTENT_WIDTH):
        priors[lane] = content


@step
def _weigh_ratings(fold: FoldIn) -> int:
    """Fill `rows` and y from the profile's ratings. Returns how many there are."""
    model, profile, weights = fold.model, fold.profile, fold.model.learned.fold_in
    ageing, era_fade = math.exp(weights.ageing), math.exp(weights.era_fade)
    noise, time = baseline.user_noise(profile.user[0]), profile.subject.time
    innovation_unit = math.sqrt(model.learned.noise) / STEPS_PER_UNIT
    # A request's ratings have no order, so each takes the mean count of later ones.
    given = min(profile.subject.given, FOLDED_RATINGS)
    count, later = 0, max(given - 1, 0) / 2
    short_term, long_term = _SHORT_TERM_KEPT**later, _LONG_TERM_KEPT**later
    for at in range(profile.subject.entries):
        entry = profile.entries[np.uint64(profile.order[at])]  # unsigned spares a test of the sign
        if entry.kind != RATED:
            continue
        vector, row = model.vectors[np.uint64(entry.item * model.shape.width) :], fold.rows[count]
        precision = 1 / (noise + vector[VARIANCE] + ageing * later)
        root = math.sqrt(np.float32(era_weight(entry, model.totals.era, era_fade) * precision))
        # The rating is itself part of the item's bias and vector, and must not explain itself.
        own = influence_of(entry)
        bias = vector[BIAS] - own * vector[VARIANCE] * entry.innovation * innovation_unit
        row.entry, row.item, row.aged = profile.order[at], entry.item, ageing * later * precision
        row.root, row.bias, row.popularity = root, bias * root, vector[POPULARITY] * root
        row.short_term = (
            short_term * fading(time - entry.time, _SHORT_TERM_SECONDS) * root
            if short_term > _SHORT_TERM_GONE
            else 0.0
        )
        row.long_term = long_term * root
        row.taste = _without_own(vector[WEIGHTED_RATINGS], own, TASTE_SHRINKAGE) * root
        row.activity = _without_own(vector[WEIGHTED_EVENTS], own, ACTIVITY_SHRINKAGE) * root
        fold.y[count] = (scale.standard(model.scale, entry.value) - bias) * root
        count += 1
        if count >= given:
            later, short_term, long_term = (
                later + 1,
                short_term * _SHORT_TERM_KEPT,
                long_term * _LONG_TERM_KEPT,
            )
        if count == FOLDED_RATINGS:
            break
    return count


@step
def _without_own(events: float, own: float, shrinkage: float) -> float:
    """What turns the shrinkage by all of an item's events into that by other users' events."""
    if own == 0:
        return 1.0
    others = max(events - own, 0.0)
    return others * (events + shrinkage) / ((others + shrinkage) * events + _TINY)


@inlined_step
def _write_features(fold: FoldIn, row: Row, out: Singles, at: int) -> None:
    model, priors = fold.model, fold.priors
    vectors, split, width = model.vectors, model.shape.activity_start, model.shape.width
    start = row.item * width
    for lane in range(0, split, LANES):
        store(out, at + lane, lanes(vectors, start + lane) * lanes(priors, lane) * row.taste)
    for lane in range(split, width, LANES):
        store(out, at + lane, lanes(vectors, start + lane) * lanes(priors, lane) * row.activity)
    out[np.uint64(at + CONSTANT)] = row.root * priors[CONSTANT]
    out[np.uint64(at + BIAS)] = row.bias * priors[BIAS]
    out[np.uint64(at + POPULARITY)] = row.popularity * priors[POPULARITY]
    out[np.uint64(at + SHORT_TERM)] = row.short_term * priors[SHORT_TERM]
    out[np.uint64(at + LONG_TERM)] = row.long_term * priors[LONG_TERM]
    if model.sizes.content:
        store(out, at + width, content_of(model, row.item) * lanes(priors, width) * row.root)
