"""A user's ratings, folded in at query time by a Bayesian ridge regression on the items' vectors.

With rows X, scaled by the prior and by each rating's weight, the user is w = (I + XᵀX)⁻¹Xᵀy. The
priors, the weights' decay and the blend with the baseline are `learned.fold_in`, which `tune`
improves by the gradient of each sampled prediction.
"""

import math

import numpy as np

from streamrec.linalg import newton
from streamrec.linalg.compiled import inlined_step, step
from streamrec.linalg.ridge import Singles, combine, inner, posterior_covariance
from streamrec.linalg.tables import Record, Tables
from streamrec.linalg.vectors import LANES, lanes, load, store
from streamrec.model import baseline, scale
from streamrec.model.clock import fading
from streamrec.model.history import era_weight
from streamrec.model.item_vectors import ACTIVITY_SHRINKAGE, TASTE_SHRINKAGE
from streamrec.model.layout import (
    ACTIVITY_MASS,
    BIAS,
    CONSTANT,
    CONTENT_WIDTH,
    FULL_INFLUENCE,
    LOG_COUNT,
    QUALITY,
    RATED,
    RATING_MASS,
    SCALARS,
    SURPRISE_STEPS,
    VARIANCE,
)
from streamrec.model.profile import FOLDED_RATINGS

# Name, then the initial value, its variance, and the least and the most that it may become. The
# first ten are logarithms of prior standard deviations; a tilt makes them fall along the spectrum.
_PARAMETERS = {
    "constant": (-1.3, 0.1, -4.0, 1.0),
    "item bias": (-0.9, 0.2, -4.0, 1.0),
    "popularity": (-2.5, 0.2, -5.0, 0.0),
    "mood": (-1.1, 0.2, -4.0, 1.0),
    "season": (-0.2, 0.2, -4.0, 1.0),
    "taste": (-1.0, 0.5, -3.0, 2.0),
    "taste tilt": (0.7, 0.3, -1.0, 4.0),
    "activity": (-0.5, 0.3, -3.0, 2.0),
    "activity tilt": (0.3, 0.2, -1.0, 4.0),
    "content": (-0.8, 0.3, -3.0, 1.5),
    "ageing": (-3.5, 0.5, -9.0, -1.0),  # the logarithm of the variance that each later rating adds
    "fade": (-0.7, 1.0, -6.0, 0.0),  # the logarithm of an earlier era's weight
    # The weights of the estimate's terms, in the order of `_terms`.
    "level": (0.45, 0.01, 0.0, 1.5),
    "fit": (1.0, 0.005, 0.3, 1.5),
    "correction": (1.0, 0.01, 0.0, 1.5),
    "filters": (0.97, 0.002, 0.0, 2.0),
    "offset": (0.0, 0.0005, -3.0, 3.0),
    "saturation": (0.0, 0.01, -1.0, 1.0),
}
INITIAL, VARIANCES, _LEAST, _MOST = np.array(list(_PARAMETERS.values())).T.copy()
MOOD, SEASON, TASTE, TASTE_TILT, ACTIVITY, ACTIVITY_TILT, CONTENT, AGEING, FADE = range(3, 12)
LEVEL, FIT = 12, 13
_MOOD_KEPT, _SEASON_KEPT = 0.85, 0.993  # with each later rating
_FORGETTING = 2e-5
_MISSES = 0.1  # the share of ratings that should fall outside rating ± INTERVAL·std
INTERVAL = 1.645


@step
def _width(model: Tables) -> int:
    width: int = model.shape.width + (CONTENT_WIDTH if model.sizes.content else 0)
    return width


@step
def _set_priors(model: Tables) -> None:
    priors, values, shape = model.work.priors, model.learned.fold_in, model.shape
    for lane in range(TASTE):
        priors[lane] = math.exp(values[lane])
    # A heavy tail: even where most users rate alike, one who plainly does not must be believed.
    leaning = model.work.person[0].bias + model.work.person[0].mood
    priors[CONSTANT] = math.hypot(priors[CONSTANT], 0.7 * leaning * leaning)
    for group, start, rank in (
        (TASTE, SCALARS, shape.taste_rank),
        (ACTIVITY, shape.activity_start, shape.activity_rank),
    ):
        prior = math.exp(values[group] + values[group + 1] / 2)
        ratio = math.exp(-values[group + 1] / max(rank, 1))
        for lane in range(start, start + rank):
            priors[lane] = prior
            prior *= ratio
    prior = math.exp(values[CONTENT])
    for lane in range(shape.width, shape.width + CONTENT_WIDTH):
        priors[lane] = prior


@step
def _without_own(mass: float, own: float, shrinkage: float) -> float:
    """What turns the shrinkage by all of an item's ratings into that by other users' ratings."""
    if own == 0:
        return 1.0
    others = max(mass - own, 0.0)
    return others * (mass + shrinkage) / ((others + shrinkage) * mass + 1e-9)


@inlined_step
def _write_features(model: Tables, row: Record, out: Singles, at: int) -> None:
    vectors, priors, shape = model.vectors, model.work.priors, model.shape
    start, split = row.item * shape.width, shape.activity_start
    for lane in range(0, split, LANES):
        store(out, at + lane, lanes(vectors, start + lane) * lanes(priors, lane) * row.taste)
    for lane in range(split, shape.width, LANES):
        store(out, at + lane, lanes(vectors, start + lane) * lanes(priors, lane) * row.activity)
    for lane, value in enumerate((row.root, row.bias, row.popularity, row.mood, row.season)):
        out[np.uint64(at + lane)] = value * priors[lane]
    if model.sizes.content:
        content = lanes(model.content, row.item * CONTENT_WIDTH) * lanes(priors, shape.width)
        store(out, at + shape.width, content * row.root)


@step
def _weigh_ratings(model: Tables, time: float) -> int:
    """Fill `work.folded` and `work.targets`, all times the root of each rating's weight."""
    work, values, vectors = model.work, model.learned.fold_in, model.vectors
    ageing, fade = math.exp(values[AGEING]), math.exp(values[FADE])
    noise = baseline.user_noise(work.person[0])
    surprise_unit = math.sqrt(model.learned.noise) / SURPRISE_STEPS
    # A request's ratings have no order, so all of them take the mean of their ages.
    given = min(work.query.given, FOLDED_RATINGS)
    count, age = 0, max(given - 1, 0) / 2
    mood, season = _MOOD_KEPT**age, _SEASON_KEPT**age
    for at in range(work.query.entries):
        entry = work.entries[np.uint64(work.order[at])]
        if entry.kind != RATED:
            continue
        numbers, row = vectors[np.uint64(entry.item * model.shape.width) :], work.folded[count]
        precision = 1 / (noise + numbers[VARIANCE] + ageing * age)
        root = math.sqrt(np.float32(era_weight(entry, model.totals.era, fade) * precision))
        own = entry.influence / FULL_INFLUENCE
        # The rating is itself part of the item's bias, and must not explain itself.
        bias = numbers[BIAS] - own * numbers[VARIANCE] * entry.surprise * surprise_unit
        row.entry, row.item, row.aged = work.order[at], entry.item, ageing * age * precision
        row.root, row.bias, row.popularity = root, bias * root, numbers[LOG_COUNT] * root
        row.mood = mood * fading(time - entry.time, 1e5) * root if mood > 0.01 else 0.0
        row.season = season * root
        row.taste = _without_own(numbers[RATING_MASS], own, TASTE_SHRINKAGE) * root
        row.activity = _without_own(numbers[ACTIVITY_MASS], own, ACTIVITY_SHRINKAGE) * root
        work.targets[count] = (scale.standard(model.scale, entry.value) - bias) * root
        count += 1
        if count >= given:
            age, mood, season = age + 1, mood * _MOOD_KEPT, season * _SEASON_KEPT
        if count == FOLDED_RATINGS:
            break
    return count


@step
def fit(model: Tables, time: float) -> None:
    """Fold in the gathered ratings, leaving w in `work.taste` and its covariance beside it."""
    work, width = model.work, _width(model)
    _set_priors(model)
    count = work.query.folded = _weigh_ratings(model, time)
    for row in range(count):
        _write_features(model, work.folded[row], work.rows, row * width)
    posterior_covariance(work.rows, count, width, work.covariance)
    combine(work.targets, work.rows, count, width, work.solved)
    combine(work.solved, work.covariance, width, width, work.taste)


@step
def forget_taste(model: Tables) -> None:
    for lane in range(len(model.work.taste)):
        model.work.taste[lane] = 0.0


@step
def _terms(model: Tables, item: int, time: float) -> tuple[float, ...]:
    """What an estimate is a weighted sum of. Leaves the item's features x in `work.features`.

    The fold-in gives the first two: how the user's level differs from the filters' idea of it,
    and how well this item in particular fits.
    """
    work, thing = model.work, model.items[item]
    row, start = work.folded[FOLDED_RATINGS], item * model.shape.width
    row.item, row.bias, row.popularity = (
        item,
        model.vectors[start + BIAS],
        model.vectors[start + LOG_COUNT],
    )
    row.root = row.mood = row.season = row.taste = row.activity = 1.0
    _write_features(model, row, work.features, 0)
    level = 0.0
    for lane in (CONSTANT, MOOD, SEASON):
        level += work.features[lane] * work.taste[lane]
    fit = inner(work.features, 0, work.taste, 0, _width(model)) - level
    filtered = baseline.filtered(work.person[0], thing.standing[QUALITY], time)
    level += row.bias - filtered
    correction = baseline.correction(model, work.person[0], thing, time)
    return level, fit, correction, filtered, 1.0, fit * filtered


@step
def estimate(model: Tables, item: int, time: float) -> tuple[float, float]:
    """The fitted user's rating of an item, and the baseline's, in standard units."""
    terms, rating = _terms(model, item, time), 0.0
    for at, term in enumerate(terms):
        model.work.query.gradient[LEVEL + at] = term
        rating += model.learned.fold_in[LEVEL + at] * term
    return rating, terms[2] + terms[3]


@step
def solve_weighted(model: Tables, level: float, fit: float) -> None:
    """Leave v = (I + XᵀX)⁻¹x in `work.solved`, for the last estimate's x, in weighted parts."""
    work, width = model.work, _width(model)
    for lane in range(width):
        work.features[lane] *= level if lane in (CONSTANT, MOOD, SEASON) else fit
    combine(work.features, work.covariance, width, width, work.solved)


@step
def deviation(model: Tables, item: int) -> float:
    """The standard deviation of the last estimate."""
    work, width = model.work, _width(model)
    combine(work.features, work.covariance, width, width, work.solved)
    variance = baseline.user_noise(work.person[0]) + model.items[item].variance
    variance += max(inner(work.features, 0, work.solved, 0, width), 0.0)
    return math.sqrt(variance * model.learned.noise) * math.exp(model.learned.calibration)


@step
def leverage(model: Tables, row: int) -> float:
    """How far the estimate moves with a folded rating's target. Needs `solve_weighted`."""
    width = _width(model)
    return inner(model.work.rows, row * width, model.work.solved, 0, width)


@step
def tune(learner: Tables, error: float, missed: bool) -> None:
    """Learn from the last estimate's error, and from whether its interval missed the rating."""
    model = learner.model
    work, shape, learned, width = model.work, model.shape, model.learned, _width(model)
    gradient = work.query.gradient  # `estimate` has filled in its terms
    for at in range(LEVEL):
        gradient[at] = 0.0
    solve_weighted(model, learned.fold_in[LEVEL], learned.fold_in[FIT])

    # A lane's log prior moves the estimate by 2·v·w, where v is `work.solved`.
    for lane in range(width):
        slope = 2 * work.solved[lane] * work.taste[lane]
        if lane < TASTE:
            gradient[lane] = slope
        elif lane >= shape.width:
            gradient[CONTENT] += slope
        elif lane >= shape.activity_start:
            gradient[ACTIVITY] += slope
            place = (lane - shape.activity_start) / max(shape.activity_rank, 1)
            gradient[ACTIVITY_TILT] += slope * (0.5 - place)
        else:
            gradient[TASTE] += slope
            gradient[TASTE_TILT] += slope * (0.5 - (lane - SCALARS) / max(shape.taste_rank, 1))

    # A rating's log weight moves it by the rating's leverage times its residual.
    for row in range(work.query.folded):
        residual = work.targets[row] - inner(work.rows, row * width, work.taste, 0, width)
        slope, folded = leverage(model, row) * residual, work.folded[row]
        gradient[AGEING] -= slope * folded.aged
        gradient[FADE] += slope * (model.totals.era - work.entries[folded.entry].era)

    covariance, units = learner.fold_in.covariance, 1 / math.sqrt(learned.noise)
    newton.improve(learned.fold_in, covariance, load(gradient) * units, error * units)
    newton.forget(covariance, VARIANCES, _FORGETTING)
    for at in range(len(INITIAL)):
        learned.fold_in[at] = min(max(learned.fold_in[at], _LEAST[at]), _MOST[at])

    learned.calibration = min(max(learned.calibration + 0.01 * (missed - _MISSES), -3.0), 2.0)
