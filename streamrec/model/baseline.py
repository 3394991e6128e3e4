"""The baseline: user bias + mood + item bias as Kalman filters, and a regression on the context.

The filters need no step sizes. The regression learns what they miss: that rare items and new
users differ from the mean, that a rating echoes the one before it, that the scale has ends.
"""

import math

import numpy as np

from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record, Tables
from streamrec.linalg.vectors import Vector, dot, load, vector
from streamrec.model.clock import fading, is_far_ahead
from streamrec.model.layout import CONTEXT_FEATURES, POPULARITY, QUALITY, SURPRISE_STEPS

USER_PRIOR, ITEM_PRIOR = 0.3, 0.4  # to start with; each refit estimates them again
_LARGEST_RESIDUAL = 30.0  # that a share can hold
_LARGEST_SQUARED_ERROR = 25.0  # that counts, beside the usual one
CONTEXT_VARIANCES = np.full(CONTEXT_FEATURES, 0.005)
_MOOD_PRIOR = 0.1
_MOOD_KEPT = 0.98  # from one rating to the next
_MOOD_SECONDS = 1e4
_USER_DRIFT, _ITEM_DRIFT = 1e-4, 3e-4  # variance added by each rating
_NOISE_RATINGS = (
    8,
    64,
)  # a user's own noise is trusted after the first, and forgets after the last


@step
def _mood_kept(person: Record, time: float) -> float:
    return _MOOD_KEPT * fading(time - person.rated_at, _MOOD_SECONDS)


@step
def user_noise(person: Record) -> float:
    noise: float = 1 + 0.7 * person.excess_noise
    return noise


@step
def filtered(person: Record, item_bias: float, time: float) -> float:
    """What the filters alone expect."""
    expected: float = person.bias + person.mood * _mood_kept(person, time) + item_bias
    return expected


@step
def context(person: Record, thing: Record, time: float) -> Vector:
    mood = person.mood * _mood_kept(person, time)
    leaning, bias = min(max(person.bias + mood, -1.5), 1.5), thing.standing[QUALITY]
    session = fading(time - person.rated_at, 600.0) if person.ratings else 0.0
    restlessness = min(person.excess_noise, 1.0)
    return vector(
        (
            1.0,
            1 / (1 + thing.rating_mass / 3),
            thing.standing[POPULARITY] / 3 - 0.7,
            1 / (1 + person.ratings / 3),
            1 / (1 + person.ratings / 50),
            person.bias,
            mood,
            bias,
            leaning * bias,
            leaning * abs(leaning),
            bias * abs(bias),
            person.last_error * session,
            session,
            bias / (1 + thing.rating_mass / 5),
            thing.rater_bias,
            bias * restlessness,
            mood * restlessness,
            person.last_error * fading(time - person.rated_at, 10.0),
            person.item_bias * session,
            leaning * thing.standing[POPULARITY] / 3,
        )
    )


@step
def correction(model: Tables, person: Record, thing: Record, time: float) -> float:
    corrected: float = dot(load(model.learned.context), context(person, thing, time))
    return corrected


@step
def filter_user(
    model: Tables,
    person: Record,
    item_bias: float,
    item_variance: float,
    time: float,
    rating: float,
) -> tuple[float, float]:
    """Take in a new rating. Returns the error, and its variance but for the item's share."""
    if person.ratings == 0:
        person.bias_variance, person.mood_variance = model.learned.user_prior, _MOOD_PRIOR
    error, kept = rating - filtered(person, item_bias, time), _mood_kept(person, time)
    bias_variance = person.bias_variance + _USER_DRIFT
    mood_variance = kept * kept * (person.mood_variance - _MOOD_PRIOR) + _MOOD_PRIOR
    covariance = kept * person.covariance
    with_bias, with_mood = bias_variance + covariance, mood_variance + covariance
    variance = with_bias + with_mood + user_noise(person)
    precision = 1 / (variance + item_variance)

    person.bias += with_bias * precision * error
    person.mood = kept * person.mood + with_mood * precision * error
    person.bias_variance = bias_variance - with_bias * with_bias * precision
    person.mood_variance = mood_variance - with_mood * with_mood * precision
    person.covariance = covariance - with_bias * with_mood * precision

    person.ratings += 1
    relative = error * error / (1 + with_bias + with_mood + item_variance) / model.learned.noise
    share = 1 / min(person.ratings + _NOISE_RATINGS[0], _NOISE_RATINGS[1])
    person.excess_noise += share * (min(relative, _LARGEST_SQUARED_ERROR) - 1 - person.excess_noise)
    person.item_bias += (item_bias - person.item_bias) / (person.ratings + 3)
    person.last_error = error
    if time > person.rated_at or is_far_ahead(model.totals, person.rated_at):
        person.rated_at = time
    return error, variance


@step
def clear_user(person: Record) -> None:
    person.ratings, person.rated_at = 0, 0.0
    person.bias = person.mood = person.covariance = person.last_error = 0.0
    person.excess_noise = person.item_bias = person.bias_variance = person.mood_variance = 0.0


@step
def variance_at_rating(model: Tables, person: Record) -> float:
    """About what `filter_user` returned for one of the user's ratings, with the others known."""
    bias_variance = 1 / (person.ratings - 1 + 1 / model.learned.user_prior)
    variance: float = user_noise(person) + bias_variance + _MOOD_PRIOR
    return variance


@step
def shift_user(model: Tables, person: Record, change: float, is_latest: bool) -> None:
    """Account for one of the user's ratings having been higher by `change`."""
    person.bias += change / (person.ratings + 1 / model.learned.user_prior)
    if is_latest:
        person.mood += change * max(person.mood_variance + person.covariance, 0.0)
        person.last_error += change


@step
def age_item(thing: Record, rater_bias: float, precision: float) -> None:
    """Before a new rater's rating: the earlier ones count for a little less."""
    growth = 1 + _ITEM_DRIFT * thing.evidence
    thing.total, thing.evidence = thing.total / growth, thing.evidence / growth
    thing.forgotten += math.log(growth)
    thing.rater_bias += (
        precision * (rater_bias - thing.rater_bias) / (thing.evidence + precision + 3)
    )


@step
def add_to_item(thing: Record, share: Record, residual: float, precision: float) -> None:
    """Take in a rating that lies `residual` above its user's leaning, and note it in `share`."""
    share.log_weight = math.log(precision) + thing.forgotten
    share.residual = 0
    thing.evidence += precision
    shift_item(thing, share, residual)


@step
def weight_in_item(thing: Record, share: Record) -> float:
    weight: float = min(math.exp(share.log_weight - thing.forgotten), thing.evidence)
    return weight


@step
def in_steps(residual: float) -> int:
    return round(min(max(residual, -_LARGEST_RESIDUAL), _LARGEST_RESIDUAL) * SURPRISE_STEPS)


@step
def shift_item(thing: Record, share: Record, change: float) -> None:
    before = share.residual
    share.residual = in_steps(before / SURPRISE_STEPS + change)
    thing.total += weight_in_item(thing, share) * (share.residual - before) / SURPRISE_STEPS


@step
def withdraw_from_item(thing: Record, share: Record, influence: float) -> None:
    thing.ratings -= 1
    if thing.rating_mass - influence < 1e-3 or thing.ratings == 0:
        clear_item(thing)
    elif influence:
        weight = weight_in_item(thing, share)
        thing.total -= weight * share.residual / SURPRISE_STEPS
        thing.evidence -= weight
        thing.rating_mass -= influence


@step
def clear_item(thing: Record) -> None:
    thing.total = thing.evidence = thing.forgotten = thing.rating_mass = thing.rater_bias = 0.0


@step
def item_without(thing: Record, share: Record) -> tuple[float, float]:
    """The item's bias and its variance, had it not had this rating."""
    weight = weight_in_item(thing, share)
    variance = 1 / (1 / thing.variance - weight)
    total = thing.standing[QUALITY] / thing.variance - weight * share.residual / SURPRISE_STEPS
    return total * variance, variance


@step
def learn_noise(learned: Record, squared_error: float, weight: float) -> None:
    learned.noise_weight = min(learned.noise_weight + weight, 10_000.0)
    # Relative to the spread of all ratings at least, so that a noise near zero can recover.
    counted = min(squared_error, _LARGEST_SQUARED_ERROR * min(max(learned.noise, 0.1), 1.0))
    learned.noise += weight / learned.noise_weight * (counted - learned.noise)
    learned.noise = max(learned.noise, 1e-4)


@step
def surprise(model: Tables, error: float, variance: float) -> float:
    return min(max(error / math.sqrt(variance * model.learned.noise), -4.0), 4.0)
