"""The learned weights of a rating, by name, with the value that it starts from.

The starting values are about where the public sets lead them, so that a young model does well. A
weight that is added here starts from its value in a stored model too.
"""

import math
from typing import Annotated

from streamrec.compiled.records import Float32s, Float64, Record
from streamrec.compiled.vectors import LANES

CONTENT_WIDTH = LANES  # numbers that an item's tags and title are reduced to


class Weight(float):
    """A starting value, how unsure it is, and the range that learning keeps it in."""

    variance: float
    least: float
    most: float


def weight(
    initial: float = 0.0, variance: float = 0.005, least: float = -math.inf, most: float = math.inf
) -> float:
    declared = Weight(initial)
    declared.variance, declared.least, declared.most = variance, least, most
    return declared


class Context(Record):
    """What the filters of the baseline miss. `rating/context.py` works the features out, and the
    same record holds their weights. A user's leaning is their bias plus their mood."""

    constant: Float64 = weight()
    rare_item: Float64 = weight()
    popularity: Float64 = weight()
    new_user: Float64 = weight()
    light_user: Float64 = weight()
    user_bias: Float64 = weight()
    item_bias: Float64 = weight()
    leaning_by_item_bias: Float64 = weight()  # this and the next: the scale has ends
    leaning_squared: Float64 = weight()
    in_session: Float64 = weight()
    rare_item_bias: Float64 = weight()
    mean_rater_bias: Float64 = weight()
    noisy_user_item_bias: Float64 = weight()  # who uses more of the scale reacts more
    last_error_just_now: Float64 = weight()  # a rating echoes the one before it
    leaning_by_popularity: Float64 = weight()


class Priors(Record):
    """Logarithms of the prior standard deviations of a user's coefficients in the fold-in."""

    constant: Float64 = weight(-1.3, 0.1, -4, 1)
    item_bias: Float64 = weight(-0.9, 0.2, -4, 1)
    popularity: Float64 = weight(-2.5, 0.2, -5, 0)
    short_term: Float64 = weight(-1.1, 0.2, -4, 1)  # a level that lasts for a few ratings
    long_term: Float64 = weight(-0.2, 0.2, -4, 1)  # and one that lasts for a hundred or so
    taste: Float64 = weight(-1.0, 0.5, -3, 2)
    taste_tilt: Float64 = weight(0.7, 0.3, -1, 4)  # the fall from the first direction to the last
    activity: Float64 = weight(-0.5, 0.3, -3, 2)
    content: Float64 = weight(-0.8, 0.3, -3, 1.5)


class Terms(Record):
    """What a predicted rating is a weighted sum of. The same record holds the weights."""

    level: Float64 = weight(0.45, 0.01, 0, 1.5)  # how the fold-in's differs from the filters'
    fit: Float64 = weight(1.0, 0.005, 0.3, 1.5)  # of this item in particular to the user
    correction: Float64 = weight(1.0, 0.01, 0, 1.5)  # from the context
    filters: Float64 = weight(0.97, 0.002, 0, 2)  # user bias + mood + item bias
    offset: Float64 = weight(0.0, 0.0005, -3, 3)


ERA_FADE = -0.7


class FoldInWeights(Record):
    priors: Priors
    ageing: Float64 = weight(-3.5, 0.5, -9, -1)  # log of the variance that each later rating adds
    era_fade: Float64 = weight(ERA_FADE, 1.0, -6, 0)  # log of an earlier era's weight
    terms: Terms


class ItemFeatures(Record):
    """What ranks an item for everyone. Each item stores them, and the search indexes them."""

    # Logarithms of fading counts, plus the clocks of `items/trends.py`.
    fast_trend: Float64
    medium_trend: Float64
    slow_trend: Float64
    bias: Float64
    popularity: Float64  # log(1 + choices)
    first_seen: Float64  # the model's age at the item's first choice


class Learned(Record):
    user_prior: Float64 = 0.3  # the variances of the biases; each refit estimates them again
    item_prior: Float64 = 0.4
    noise: Float64 = 0.6  # the variance of the baseline's errors
    noise_weight: Float64 = 20  # ratings that this estimate counts as
    calibration: Float64  # the logarithm of a factor on every std
    context: Context
    fold_in: FoldInWeights
    content: Annotated[Float32s, (CONTENT_WIDTH,)]  # from an item's content to its expected bias
