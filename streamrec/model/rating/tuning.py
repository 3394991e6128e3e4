"""Learning the fold-in's priors, ageing and blend, by the gradient of a sampled prediction."""

import math

from streamrec.compiled.decorators import step
from streamrec.compiled.tables import Tables
from streamrec.compiled.vectors import assign, load
from streamrec.linalg import newton
from streamrec.linalg.newton import Newton
from streamrec.linalg.ridge import inner
from streamrec.model.rating import leverage
from streamrec.model.rating.fold_in import LONG_TERM, SHORT_TERM, width_of
from streamrec.model.rating.leverage import Leverage
from streamrec.model.storage.tables import BIAS, CONSTANT, POPULARITY, TASTE_START
from streamrec.model.storage.weights import FoldInWeights

INTERVAL = 1.645  # standard deviations on either side, which hold 90% of a normal distribution
_MISSES = 0.1  # so this share of the ratings should fall outside
_CALIBRATION_STEP = 0.01  # settles within a thousand samples
_CALIBRATION_RANGE = (-3.0, 2.0)
_FORGETTING = 2e-5  # for each sample


class Tuning(Tables):
    leverage: Leverage
    newton: Newton
    gradient: FoldInWeights


@step
def tune(tuning: Tuning, error: float, missed: bool) -> None:
    """Learn from the last prediction's error, and from whether its interval missed the rating."""
    fold, gradient = tuning.leverage.fold, tuning.gradient
    model, learned, width = fold.model, fold.model.learned, width_of(fold.model)
    terms = learned.fold_in.terms
    leverage.solve(tuning.leverage, terms.level, terms.fit, terms.fit)
    assign(gradient.terms, load(fold.terms))
    _by_priors(tuning)

    # A rating's log weight moves the prediction by the rating's leverage times its residual.
    gradient.ageing = gradient.era_fade = 0.0
    for at in range(fold.count.rows):
        residual, row = fold.y[at] - inner(fold.X, at * width, fold.w, 0, width), fold.rows[at]
        slope = leverage.of_row(tuning.leverage, at) * residual
        gradient.ageing -= slope * row.aged
        gradient.era_fade += slope * (model.totals.era - fold.profile.entries[row.entry].era)

    units = 1 / math.sqrt(learned.noise)
    newton.improve(learned.fold_in, tuning.newton, load(gradient) * units, error * units)
    newton.forget(tuning.newton, _FORGETTING)
    calibration = learned.calibration + _CALIBRATION_STEP * (missed - _MISSES)
    learned.calibration = min(max(calibration, _CALIBRATION_RANGE[0]), _CALIBRATION_RANGE[1])


@step
def _by_priors(tuning: Tuning) -> None:
    model, by = tuning.leverage.fold.model, tuning.gradient.priors
    shape = model.shape
    by.constant = _slope(tuning, CONSTANT)
    by.item_bias, by.popularity = _slope(tuning, BIAS), _slope(tuning, POPULARITY)
    by.short_term, by.long_term = _slope(tuning, SHORT_TERM), _slope(tuning, LONG_TERM)
    by.taste, by.taste_tilt = _slopes(tuning, TASTE_START, shape.taste_rank)
    by.activity = _slopes(tuning, shape.activity_start, shape.activity_rank)[0]
    by.content = _slopes(tuning, shape.width, width_of(model) - shape.width)[0]


@step
def _slope(tuning: Tuning, lane: int) -> float:
    """A feature's log prior moves the prediction by 2·v·w."""
    return 2 * tuning.leverage.v[lane] * tuning.leverage.fold.w[lane]


@step
def _slopes(tuning: Tuning, start: int, count: int) -> tuple[float, float]:
    """For raising these features' log priors together, and for tilting them about the middle."""
    together = tilting = 0.0
    for at in range(count):
        slope = _slope(tuning, start + at)
        together, tilting = together + slope, tilting + slope * (0.5 - at / count)
    return together, tilting
