"""Ratings on any scale, as standard units around their running mean.

Everything learned is in these units, so multiplying the ratings multiplies the predictions, and an
absurd rating does no more harm than one at the edge of the usual range.
"""

import math

from streamrec.compiled.decorators import step
from streamrec.model.storage.records import STARTING_RATINGS, Scale

FENCE = 6.0  # standard deviations, beyond which a rating counts as if it lay there
_MEMORY = 20_000.0  # ratings, over which the mean and the spread are taken
_USUAL_RATINGS = 100.0  # no common scale goes higher, so a larger rating needs others to confirm it
_OUTLIER = 10  # typical distances from the median, among the first ratings
_DIFFERING = 3  # first ratings that must differ from the median, for their distance to be typical
_RANGE_IN_SPREADS = 4  # as a guess, while only the range or one value is known
_TINY = 1e-100  # a spread whose square would vanish
_THINNEST = 1e-3  # share of a usual spread, so that nothing is divided by zero
# A rating is a dislike from nearly halfway between the mean and the lowest usual one, 3σ at most.
_DISLIKE_DEPTH, _DEEPEST = 0.45, 3
_CERTAIN_DEPTH = 0.25  # beyond that line on either side, at which a like or a dislike is certain
_BELOW_USUAL = 0.3  # standard deviations
_UPPER_HALF = 0.55  # of the range: just past the middle, so that 3 of 5 is above it


@step
def standard(scale: Scale, rating: float) -> float:
    units = (min(max(rating, scale.lowest), scale.highest) - scale.centre) / scale.spread
    return min(max(units, -FENCE), FENCE)


@step
def difference(scale: Scale, rating: float, other: float) -> float:
    """In standard units, whether or not the two lie in the range seen so far."""
    low, high = scale.centre - FENCE * scale.spread, scale.centre + FENCE * scale.spread
    return (min(max(rating, low), high) - min(max(other, low), high)) / scale.spread


@step
def on_scale(scale: Scale, units: float) -> float:
    return min(max(scale.centre + units * scale.spread, scale.lowest), scale.highest)


@step
def dislike(
    centre: float, spread: float, lowest: float, highest: float, fixed: bool
) -> tuple[float, float]:
    """The rating at and below which an item is disliked, and how far from it that is certain."""
    if lowest == highest < 0:  # the site's only rating is a thumb down
        return 0.0, -lowest
    depth = max(min(centre - lowest, _DEEPEST * spread), _THINNEST * spread)
    # The upper half of a scale is no dislike, even where nearly everybody gives the top rating.
    upper_half = _upper_half(lowest, highest, fixed)
    return min(centre - _DISLIKE_DEPTH * depth, upper_half), _CERTAIN_DEPTH * depth


@step
def disliked(scale: Scale) -> float:
    return dislike(scale.centre, scale.spread, scale.lowest, scale.highest, scale.fixed)[0]


@step
def _upper_half(lowest: float, highest: float, fixed: bool) -> float:
    bottom = lowest if fixed else min(lowest, 0.0)
    return bottom + _UPPER_HALF * (highest - bottom) if highest > bottom else math.inf


@step
def is_low(scale: Scale, rating: float) -> bool:
    """Whether it is a dislike, or is in the lower half of the scale and below the usual."""
    below_usual = scale.centre - _BELOW_USUAL * scale.spread
    lukewarm = min(_upper_half(scale.lowest, scale.highest, scale.fixed), below_usual)
    return rating < lukewarm or rating <= disliked(scale)


@step
def reset(scale: Scale) -> None:
    """As before the first rating."""
    if not scale.fixed:
        scale.lowest = scale.highest = 0.0
    scale.centre = (scale.lowest + scale.highest) / 2
    scale.spread = (scale.highest - scale.lowest) / _RANGE_IN_SPREADS if scale.fixed else 1.0
    scale.weight, scale.seen, scale.settled = 0.0, 0, False
    for at in range(STARTING_RATINGS):
        scale.first[at] = 0.0


@step
def observe(scale: Scale, rating: float, weight: float) -> float:
    """Take in a rating. Returns the weight to give `forget`, or 0 if that could not undo it."""
    if scale.fixed:
        rating = min(max(rating, scale.lowest), scale.highest)
    if not scale.settled:
        place = scale.seen % STARTING_RATINGS
        scale.seen += 1
        if scale.seen <= STARTING_RATINGS or scale.first[place] != rating:
            scale.first[place] = rating
            _start_afresh(scale)
        return 1.0 if scale.seen <= STARTING_RATINGS else 0.0
    reach = FENCE * scale.spread
    deviation = min(max(rating - scale.centre, -reach), reach)
    # Past the fence the range widens only as far as the fence, which then moves if more follow.
    if not scale.fixed:
        inside = rating if abs(deviation) < reach else scale.centre + deviation
        scale.lowest, scale.highest = min(scale.lowest, inside), max(scale.highest, inside)
    scale.weight = min(scale.weight + weight, _MEMORY)
    share = weight / scale.weight
    scale.centre += share * deviation
    variance = (1 - share) * (scale.spread**2 + share * deviation**2)
    scale.spread = max(math.sqrt(variance), _THINNEST * (scale.highest - scale.lowest) / FENCE)
    return weight if abs(deviation) < reach else 0.0


@step
def forget(scale: Scale, rating: float, weight: float) -> bool:
    """Undo `observe`. False, with no change, once the rating's share has begun to fade."""
    if scale.fixed:
        rating = min(max(rating, scale.lowest), scale.highest)
    if not scale.settled:
        return _forget_first(scale, rating)
    rest, deviation = scale.weight - weight, rating - scale.centre
    if scale.weight >= _MEMORY or rest < STARTING_RATINGS / 2:
        return False
    variance = (scale.spread**2 - weight / rest * deviation**2) * scale.weight / rest
    # Only an outlier that `_start_afresh` left out can seem to be most of the spread.
    if variance < scale.spread**2 / 4 or not scale.lowest <= rating <= scale.highest:
        return False
    scale.centre -= weight / rest * deviation
    scale.spread, scale.weight = math.sqrt(variance), rest
    return True


@step
def _forget_first(scale: Scale, rating: float) -> bool:
    for at in range(scale.seen if scale.seen <= STARTING_RATINGS else 0):
        if scale.first[at] == rating:
            scale.seen -= 1
            scale.first[at], scale.first[scale.seen] = scale.first[scale.seen], 0.0
            if scale.seen:
                _start_afresh(scale)
            else:
                reset(scale)
            return True
    return False


@step
def _start_afresh(scale: Scale) -> None:
    """Estimate from the first ratings, leaving out those far from their median."""
    count = min(scale.seen, STARTING_RATINGS)
    median = _middle(scale, count, 0.0, False)[0]
    typical, differing = _middle(scale, count, median, True)
    reach = _OUTLIER * abs(typical)
    if differing < _DIFFERING:
        reach = min(reach, _USUAL_RATINGS * max(abs(median), 1.0))
    if count == 1 and abs(median) > _USUAL_RATINGS and not scale.fixed:
        return
    kept, total, squares, lowest, highest = 0, 0.0, 0.0, median, median
    for rating in scale.first[:count]:
        if scale.fixed or abs(rating - median) <= reach:
            kept += 1
            total += rating - median
            squares += (rating - median) ** 2
            lowest, highest = min(lowest, rating), max(highest, rating)
    scale.centre, scale.weight = median + total / kept, kept
    spread = math.sqrt(max(squares / kept - (total / kept) ** 2, 0.0))
    guess = max(abs(median) / _RANGE_IN_SPREADS, _TINY) if median else 1.0
    scale.spread = spread if spread > _TINY else guess
    if not scale.fixed:
        scale.lowest, scale.highest = lowest, highest
    scale.settled = count == STARTING_RATINGS and differing >= _DIFFERING
    for at in range(STARTING_RATINGS if scale.settled else 0):
        scale.first[at] = 0.0  # they are somebody's ratings, and an erasure would miss them


@step
def _middle(scale: Scale, count: int, origin: float, skip_origin: bool) -> tuple[float, int]:
    """The first ratings' offset from `origin` of median size, and how many offsets there are."""
    offsets = 0
    for rating in scale.first[:count]:
        offsets += not (skip_origin and rating == origin)
    best = math.inf
    for candidate in scale.first[:count]:
        within = offsets - count
        for rating in scale.first[:count]:
            within += abs(rating - origin) <= abs(candidate - origin)
        if 2 * within >= offsets and abs(candidate - origin) < abs(best):
            best = candidate - origin
    return best, offsets
