"""A regression for what the baseline's filters miss, on the features of `weights.Context`."""

import math

from streamrec.compiled.decorators import step
from streamrec.compiled.vectors import Vector, dot, load, load_just_written
from streamrec.linalg import newton
from streamrec.linalg.newton import Newton
from streamrec.model.clock import fading
from streamrec.model.rating.baseline import mood_at
from streamrec.model.storage.records import Item, User
from streamrec.model.storage.weights import Context, Learned

_FEW, _SOME, _MANY = 3, 5, 50  # ratings, at which a feature for having few has halved
_SESSION_SECONDS, _MOMENT_SECONDS = 600.0, 10.0
_LARGEST_LEANING = 1.5  # further out, its square would be an extrapolation
_POPULARITY_UNIT, _USUAL_POPULARITY = 3, 0.7  # these bring it to about ±1
_FORGETTING = 5e-7  # for each rating that is learned from


@step
def features(user: User, item: Item, time: float, x: Context) -> Vector:
    """Works them out in `x`, and returns them."""
    bias = item.features.bias
    leaning = min(max(user.bias + mood_at(user, time), -_LARGEST_LEANING), _LARGEST_LEANING)
    in_session = fading(time - user.rated_at, _SESSION_SECONDS) if user.ratings else 0.0
    noisiness = min(user.excess_noise, 1.0)
    popularity = math.log(1 + item.weighted_events) / _POPULARITY_UNIT

    x.constant = 1.0
    x.rare_item = 1 / (1 + item.weighted_ratings / _FEW)
    x.popularity = popularity - _USUAL_POPULARITY
    x.new_user = 1 / (1 + user.ratings / _FEW)
    x.light_user = 1 / (1 + user.ratings / _MANY)
    x.user_bias = user.bias
    x.item_bias = bias
    x.leaning_by_item_bias = leaning * bias
    x.leaning_squared = leaning * abs(leaning)
    x.in_session = in_session
    x.rare_item_bias = bias / (1 + item.weighted_ratings / _SOME)
    x.mean_rater_bias = item.mean_rater_bias
    x.noisy_user_item_bias = bias * noisiness
    x.last_error_just_now = user.last_error * fading(time - user.rated_at, _MOMENT_SECONDS)
    x.leaning_by_popularity = leaning * popularity
    return load_just_written(x)


@step
def correction(learned: Learned, x: Vector) -> float:
    corrected: float = dot(load(learned.context), x)
    return corrected


@step
def learn(learned: Learned, training: Newton, x: Vector, error: float, precision: float) -> None:
    """From the filters' error on a rating with the features `x`."""
    root = math.sqrt(precision / learned.noise)
    newton.improve(learned.context, training, x * root, (error - correction(learned, x)) * root)
    newton.forget(training, _FORGETTING)
