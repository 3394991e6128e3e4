"""Every feature and every learned weight, by name, with the value that it starts from.

The starting values are about where the public sets lead them, so that a young model does well. A
weight that is added here starts from its value in a stored model too.
"""

import math
from typing import Annotated, Any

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


class Feature(Weight):
    """Of the ranking. Its weight is a sum over the three parts of `RankingWeights`."""

    starts: tuple[float, float, float]
    lowest: float  # of the feature's value, which is clamped
    highest: float
    least_weight: float  # in a list, whatever the stream has taught


def feature(
    always: float,
    in_session: float,
    long_history: float,
    *,
    lowest: float = -math.inf,
    highest: float = math.inf,
    least_weight: float = -math.inf,
) -> float:
    declared = Feature()
    declared.variance, declared.least, declared.most = 0.03, -math.inf, math.inf
    declared.starts = always, in_session, long_history
    declared.lowest, declared.highest, declared.least_weight = lowest, highest, least_weight
    return declared


class ItemFeatures(Record):
    """What ranks an item for everyone. Each item stores them."""

    # Logarithms of fading counts, plus the clocks of `trends.py`. Below the floor is mere noise.
    fast_trend: Float64 = feature(0.5, -0.35, 0.0, lowest=-1)
    medium_trend: Float64 = feature(0.8, -0.5, -0.1, lowest=-2.5)
    slow_trend: Float64 = feature(0.3, -0.1, 0.0, lowest=0)
    bias: Float64 = feature(0.6, 0.1, 0.0)
    popularity: Float64 = feature(0.1, 0.2, -0.1, lowest=0)  # log(1 + weighted events)
    # The model's age at the item's first event. It counts as 1 if that came after the user's last.
    first_seen: Float64 = feature(0.3, 0.0, 0.5, lowest=0, highest=1)


_KEEPS_LIKING: Any = {"least_weight": 0.1}  # liking something never brings less of it


class PersonalFeatures(Record):
    """What ties an item to one user. `ranking/score.py` works them out."""

    recent_activity: Float64 = feature(0.5, 1.0, 0.2, **_KEEPS_LIKING)  # like the last few items
    lasting_activity: Float64 = feature(0.7, 0.2, 1.0, **_KEEPS_LIKING)  # and the last few dozen
    content: Float64 = feature(0.6, 0.4, 0.0, **_KEEPS_LIKING)
    liking: Float64 = feature(0.3, -0.1, 0.3, **_KEEPS_LIKING)  # its part in the predicted rating
    near_votes: Float64 = feature(0.3, 1.2, 0.0, **_KEEPS_LIKING)
    far_votes: Float64 = feature(0.1, 0.6, 0.6, **_KEEPS_LIKING)
    familiarity: Float64 = feature(0.1, 0.4, 0.1, least_weight=0)  # as popular as the user's items


class RankingFeatures(Record):
    item: ItemFeatures
    personal: PersonalFeatures


class RankingWeights(Record):
    always: RankingFeatures
    in_session: RankingFeatures  # times how lately the user did something, from 0 to 1
    long_history: RankingFeatures  # times the length of the user's history, from 0 to 2.5

    def reset(self) -> None:
        starts = zip(*(declared.starts for declared in RankingFeatures.declared()), strict=True)
        self.numbers()[:] = [start for part in starts for start in part]


class Learned(Record):
    user_prior: Float64 = 0.3  # the variances of the biases; each refit estimates them again
    item_prior: Float64 = 0.4
    noise: Float64 = 0.6  # the variance of the baseline's errors
    noise_weight: Float64 = 20  # ratings that this estimate counts as
    calibration: Float64  # the logarithm of a factor on every std
    context: Context
    fold_in: FoldInWeights
    ranking: RankingWeights
    content: Annotated[Float32s, (CONTENT_WIDTH,)]  # from an item's content to its expected bias
