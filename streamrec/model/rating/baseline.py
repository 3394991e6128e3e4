"""The baseline: rating = user bias + user mood + item bias, in standard units.

Kalman filters track the three, so they need no step sizes. A user's filter holds a bias that drifts
slowly and a mood that fades. An item's is in information form, a sum of precisions and a sum of
weighted residuals, from which one rating's share can be taken out again.
"""

import math

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float32, Int16, Record, UInt8
from streamrec.model.clock import fading, is_far_ahead
from streamrec.model.storage.records import STEPS_PER_UNIT, Item, User
from streamrec.model.storage.tables import Model
from streamrec.model.storage.weights import Learned

_MOOD_VARIANCE = 0.1  # beside the noise's 1
_MOOD_KEPT = 0.98  # from one rating to the next
_MOOD_SECONDS = 1e4  # about an evening
_USER_DRIFT = 1e-4  # variance added by each rating, so that a bias rests on the last 100 or so
_ITEM_DRIFT = 3e-4  # likewise, on the last 60
_OWN_NOISE_TRUST = 0.7  # how far a user's own noise is believed over the usual one
_OWN_NOISE_PRIOR, _OWN_NOISE_MEMORY = 8, 64  # in ratings
_MEAN_PRIOR = 3  # ratings that say 0, in the running mean of an item's raters' biases
_NOISE_MEMORY = 10_000.0  # ratings
_LEAST_NOISE = 1e-4  # where all ratings are alike, since it is divided by
_RECOVERING_NOISE = 0.1  # errors are clipped as if it were this at least, or it could not rise
_LARGEST_SQUARED_ERROR = 25.0  # that counts, beside the usual one
_LARGEST_INNOVATION = 4.0  # so that one rating cannot turn the taste SVD
_LARGEST_RESIDUAL = 30.0  # that fits two bytes
_NONE_LEFT = 1e-3  # of an item's weighted ratings: below it is rounding


class Share(Record):
    """What a slot has added to values that users share."""

    log_precision: Float32  # in its item's bias, plus the item's `forgotten` at the time
    residual: Int16  # what it says that bias is, in steps
    scale_weight: Int16  # in the mean and spread of all ratings, in steps; or KEPT_IN_SCALE
    age: Float32  # of the model, when it was added to the item's trends
    trend: UInt8  # and how much, as a share of its influence times its strength, to FULL_WEIGHT


KEPT_IN_SCALE = -1  # it can no longer be taken out


@step
def _mood_kept(user: User, time: float) -> float:
    return _MOOD_KEPT * fading(time - user.rated_at, _MOOD_SECONDS)


@step
def mood_at(user: User, time: float) -> float:
    return user.mood * _mood_kept(user, time)


@step
def user_noise(user: User) -> float:
    return 1 + _OWN_NOISE_TRUST * user.excess_noise


@step
def expected(user: User, item_bias: float, time: float) -> float:
    return user.bias + mood_at(user, time) + item_bias


@step
def filter_user(
    model: Model, user: User, item_bias: float, item_variance: float, time: float, rating: float
) -> tuple[float, float]:
    """Take in a new rating. Returns the error, and its variance but for the item's share."""
    if user.ratings == 0:
        user.bias_variance, user.mood_variance = model.learned.user_prior, _MOOD_VARIANCE
    # 1. Predict: the bias drifts, and the mood fades towards its prior.
    error, kept = rating - expected(user, item_bias, time), _mood_kept(user, time)
    bias_variance = user.bias_variance + _USER_DRIFT
    mood_variance = kept * kept * (user.mood_variance - _MOOD_VARIANCE) + _MOOD_VARIANCE
    covariance = kept * user.covariance
    with_bias, with_mood = bias_variance + covariance, mood_variance + covariance  # the error's
    variance = with_bias + with_mood + user_noise(user)
    precision = 1 / (variance + item_variance)

    # 2. Correct.
    user.bias += with_bias * precision * error
    user.mood = kept * user.mood + with_mood * precision * error
    user.bias_variance = bias_variance - with_bias * with_bias * precision
    user.mood_variance = mood_variance - with_mood * with_mood * precision
    user.covariance = covariance - with_bias * with_mood * precision

    # 3. Keep what the context regression reads.
    user.ratings += 1
    relative = error * error / (1 + with_bias + with_mood + item_variance) / model.learned.noise
    share = 1 / min(user.ratings + _OWN_NOISE_PRIOR, _OWN_NOISE_MEMORY)
    user.excess_noise += share * (min(relative, _LARGEST_SQUARED_ERROR) - 1 - user.excess_noise)
    user.last_error = error
    if time > user.rated_at or is_far_ahead(model.clock, user.rated_at):
        user.rated_at = time
    return error, variance


@step
def clear_user(user: User) -> None:
    user.ratings, user.rated_at = 0, 0.0
    user.bias = user.mood = user.covariance = user.last_error = 0.0
    user.excess_noise = user.bias_variance = user.mood_variance = 0.0


@step
def variance_at_rating(learned: Learned, user: User) -> float:
    """About what `filter_user` returned for one of the user's ratings, with the others known."""
    bias_variance = 1 / (user.ratings - 1 + 1 / learned.user_prior)
    return user_noise(user) + bias_variance + _MOOD_VARIANCE


@step
def shift_user(learned: Learned, user: User, change: float, is_latest: bool) -> None:
    """Account for one of the user's ratings having been higher by `change`."""
    user.bias += change / (user.ratings + 1 / learned.user_prior)
    if is_latest:
        user.mood += change * max(user.mood_variance + user.covariance, 0.0)
        user.last_error += change


@step
def age_item(item: Item, rater_bias: float, precision: float) -> None:
    """Before a new rater's rating: the earlier ones count for a little less."""
    growth = 1 + _ITEM_DRIFT * item.precision
    item.residual_sum, item.precision = item.residual_sum / growth, item.precision / growth
    item.forgotten += math.log(growth)
    share = precision / (item.precision + precision + _MEAN_PRIOR)
    item.mean_rater_bias += share * (rater_bias - item.mean_rater_bias)


@step
def add_to_item(item: Item, share: Share, residual: float, precision: float) -> None:
    """Take in a rating that lies `residual` above its user's bias and mood."""
    share.log_precision = math.log(precision) + item.forgotten
    share.residual = residual_in_steps(residual)
    item.precision += precision
    item.residual_sum += precision * share.residual / STEPS_PER_UNIT


@step
def _precision_left(item: Item, share: Share) -> float:
    return min(math.exp(share.log_precision - item.forgotten), item.precision)


@step
def residual_in_steps(residual: float) -> int:
    return round(min(max(residual, -_LARGEST_RESIDUAL), _LARGEST_RESIDUAL) * STEPS_PER_UNIT)


@step
def shift_item(item: Item, share: Share, change: float) -> None:
    before = share.residual
    share.residual = residual_in_steps(before / STEPS_PER_UNIT + change)
    item.residual_sum += _precision_left(item, share) * (share.residual - before) / STEPS_PER_UNIT


@step
def take_from_item(item: Item, share: Share, influence: float) -> None:
    item.ratings -= 1
    if item.weighted_ratings - influence < _NONE_LEFT or item.ratings == 0:
        clear_item(item)
    elif influence:
        precision = _precision_left(item, share)
        item.residual_sum -= precision * share.residual / STEPS_PER_UNIT
        item.precision -= precision
        item.weighted_ratings -= influence
    share.log_precision, share.residual = 0.0, 0


@step
def clear_item(item: Item) -> None:
    item.residual_sum = item.precision = item.forgotten = 0.0
    item.weighted_ratings = item.mean_rater_bias = 0.0


@step
def item_without(item: Item, share: Share) -> tuple[float, float]:
    """The item's bias and its variance, had it not had this rating."""
    precision = _precision_left(item, share)
    variance = 1 / (1 / item.variance - precision)
    total = item.features.bias / item.variance - precision * share.residual / STEPS_PER_UNIT
    return total * variance, variance


@step
def learn_noise(learned: Learned, squared_error: float, weight: float) -> None:
    learned.noise_weight = min(learned.noise_weight + weight, _NOISE_MEMORY)
    usual = min(max(learned.noise, _RECOVERING_NOISE), 1.0)
    counted = min(squared_error, _LARGEST_SQUARED_ERROR * usual)
    learned.noise += weight / learned.noise_weight * (counted - learned.noise)
    learned.noise = max(learned.noise, _LEAST_NOISE)


@step
def innovation(learned: Learned, error: float, variance: float, before: int) -> int:
    """In steps: the error over its expected size, added to an innovation from `before`."""
    size = min(
        max(error / math.sqrt(variance * learned.noise), -_LARGEST_INNOVATION), _LARGEST_INNOVATION
    )
    size = min(max(before / STEPS_PER_UNIT + size, -_LARGEST_INNOVATION), _LARGEST_INNOVATION)
    return round(size * STEPS_PER_UNIT)
