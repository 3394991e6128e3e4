"""How much one user's event may move what other users are told."""

from typing import NamedTuple

from streamrec.compiled.decorators import step
from streamrec.model.learning.learner import Event
from streamrec.model.rating import scale
from streamrec.model.storage.records import (
    FULL_WEIGHT,
    RATED,
    RETRACTED,
    UNRATED,
    Slot,
    Totals,
    User,
)
from streamrec.model.storage.tables import Model

# A user keeps full influence up to 400 events plus eight times the others' mean. It then falls so
# steeply that all their further events add up to a fifth of that.
_FREE_EVENTS, _FREE_MULTIPLE, _STEEPNESS = 400, 8, 6
_BURST_EVENTS = 1000.0  # a user's events count as one burst for about so many of the stream's
_BURST_IN_DRIFT = 10.0  # events of a burst that count in full, for the alarm
_BURST_IN_SCALE = 64.0  # and for the mean and the spread
_LONG_BURST = 25.0  # ratings, after which the rest adds too little to seem a shift of them all
# In standard units. Ratings further out say that the scale has changed, which one user cannot say:
# a whole burst of them counts as 1.6. The alarms are stricter, since real ratings reach the first.
_RARE, _OUTLYING = 3.2, 4.5
# Credit has fallen to a quarter once so many events are taken back, beyond twice the usual share.
_UNDONE, _UNDONE_PER_HELD = 2, 1 / 16


class Weights(NamedTuple):
    influence: float  # on its item and on the SVDs, which can give it back
    teaching: float  # on the noise and the learned weights, which cannot
    in_error_alarm: float
    in_rating_alarms: float  # on the mean and the spread
    in_scale: float
    burst: float  # the user's events lately, this one included
    is_repeated: bool  # the pair was taken back before, and has taught what it can


@step
def weigh(model: Model, event: Event, held: Slot) -> Weights:
    user = model.users[event.user]
    totals, is_repeated = model.totals, held.kind in (UNRATED, RETRACTED) and held.influence > 0
    influence = _influence(totals, user)
    teaching = 0.0 if is_repeated else influence * _credit(totals, user)
    burst = 1 + user.burst / (1 + (totals.age - user.age_at_last_event) / _BURST_EVENTS)
    site, distance = model.scale, 0.0
    if event.kind == RATED and site.settled:
        distance = abs(scale.difference(site, event.value, site.centre))
    alone, in_drift = 1 / burst**2, min(_BURST_IN_DRIFT / burst, 1.0)
    return Weights(
        influence,
        teaching,
        teaching * (alone if distance > _OUTLYING else in_drift),
        teaching * (alone if distance > _RARE else in_drift * min(_LONG_BURST / burst, 1.0)),
        influence * (alone if distance > _OUTLYING else min(_BURST_IN_SCALE / burst, 1.0)),
        burst,
        is_repeated,
    )


@step
def count_event(totals: Totals, user: User) -> None:
    user.events += 1
    totals.activity += 1


@step
def _influence(totals: Totals, user: User) -> float:
    """1, but for a user far busier than the rest, who would otherwise speak for all of them."""
    usual = (totals.activity - user.events) / max(totals.users - 1, 1)
    excess = user.events / (_FREE_EVENTS + _FREE_MULTIPLE * usual)
    return 1.0 if excess <= 1 else round(FULL_WEIGHT / excess**_STEEPNESS) / FULL_WEIGHT


@step
def _credit(totals: Totals, user: User) -> float:
    """1, but for a user whose events are taken back far more often than the others' are."""
    held = user.ratings + user.interactions
    undone = user.events - held
    if undone <= 1:
        return 1.0
    others_undone = totals.activity - totals.ratings - totals.interactions - undone
    usual_share = others_undone / max(totals.activity - user.events, 1.0)
    excess = max(undone - 1 - 2 * usual_share * user.events, 0.0)
    return 1 / (1 + excess / (_UNDONE + held * _UNDONE_PER_HELD)) ** 2
