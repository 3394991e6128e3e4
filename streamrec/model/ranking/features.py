"""The network's inputs. To add one, add its entry to `FEATURES`.

A stored model gives a new feature no weight at first, and then learns it. Keep values within a few
units of zero.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamrec.compiled.decorators import inlined_step
from streamrec.compiled.functions import call_each
from streamrec.compiled.tables import Singles
from streamrec.compiled.vectors import dot, lanes, whole_lanes
from streamrec.linalg.ridge import inner
from streamrec.model.clock import fading
from streamrec.model.items import occasions
from streamrec.model.items.summary import content_of
from streamrec.model.ranking import repeats
from streamrec.model.ranking.interests import Interests, Situation
from streamrec.model.ranking.tallies import UNSEEN_EVENTS, Tally
from streamrec.model.storage.records import Item, Slot
from streamrec.model.storage.weights import ItemFeatures


class Evidence(NamedTuple):
    """All that is known of one candidate for one user."""

    interests: Interests
    user: Situation
    row: int
    item: Item
    trust: float  # in what ties it to others: 0 if nobody has chosen it, and up to 1
    events: float  # that its row of the neighbour table rests on
    tally: Tally
    own: Slot  # the user's interactions with it; `times` is 0 if there are none
    place: int  # 1 for the user's latest item, and so on; 0 beyond the profile
    text: float  # its exact cosines with the user's latest items, added up


class Feature(NamedTuple):
    value: Callable[[Evidence], float]
    # The least of its direct weight, whatever a stream teaches. From 0 up, the score can only
    # rise with the feature.
    least: float = -math.inf


@inlined_step
def _log(count: float) -> float:
    """About ln(1 + count) / 2, read off the bits of the number, at a tenth of the cost."""
    bits: int = np.float32(1 + count).view(np.int32)  # type: ignore[assignment]
    return (bits - 0x3F800000) * (math.log(2) / 2 / 2**23)


@inlined_step
def _share(e: Evidence, share: float) -> float:
    """Shares from 1 in 50 up differ by their logarithm."""
    return _log(50 * share * e.trust)


@inlined_step
def _trend(stored: float, now: float, floor: float) -> float:
    """The logarithm of the count. The floor keeps a single event from being a trend."""
    return max(stored - now, floor) / 2


@inlined_step
def _slow_trend(e: Evidence, features: ItemFeatures) -> float:
    return _trend(features.slow_trend, e.interests.now.slow_trend, -2)


@inlined_step
def _if_any(e: Evidence, value: float) -> float:
    """For what means nothing unless the user has a history."""
    return value if e.user.places else 0.0


@inlined_step
def _activity(e: Evidence, direction: Singles) -> float:
    model = e.interests.model
    start = e.row * model.shape.width + model.shape.activity_start
    return _if_chosen(e, inner(direction, 0, model.vectors, start, len(direction)))


@inlined_step
def _if_chosen(e: Evidence, likeness: float) -> float:
    """Dislikes shape an item's vectors too, and must not raise it."""
    return min(likeness, likeness * (e.item.choices + 0.5) / (e.item.weighted_events + 0.5))


@inlined_step
def _content(e: Evidence, direction: Singles, start: int) -> float:
    model = e.interests.model
    return dot(lanes(direction, start), content_of(model, e.row)) if model.sizes.content else 0.0


@inlined_step
def _liking(e: Evidence) -> float:
    model, direction = e.interests.model, e.interests.liking
    width = model.shape.width
    by_vector = inner(direction, 0, model.vectors, e.row * width, width)
    return _if_chosen(e, by_vector + _content(e, direction, width))


@inlined_step
def _born_after(e: Evidence, age: float) -> float:
    """By how many events the item's first choice came after this age of the model."""
    return e.item.features.first_seen - age


@inlined_step
def _seen(e: Evidence, value: float) -> float:
    return value if e.own.times else 0.0


@inlined_step
def _since(e: Evidence) -> float:
    return _log(abs(e.interests.profile.subject.time - e.own.time) / 60)


@inlined_step
def _fit(e: Evidence, part: int) -> float:
    return occasions.fit(e.interests.model, e.row, e.interests.occasion, part)


FEATURES = {
    "constant": Feature(lambda e: 1.0),
    # The neighbour table; see `Tally`.
    "last_after": Feature(lambda e: _share(e, e.tally.last_after), least=0),
    "last_before": Feature(lambda e: _share(e, e.tally.last_before), least=0),
    "after": Feature(lambda e: _share(e, e.tally.after), least=0),
    "before": Feature(lambda e: _share(e, e.tally.before), least=0),
    "fresh": Feature(lambda e: _log(4 * e.tally.fresh * e.trust), least=0),
    "cosine": Feature(
        lambda e: _share(e, e.tally.together / math.sqrt(e.events + UNSEEN_EVENTS)), least=0
    ),
    "rows": Feature(lambda e: _log(4 * e.tally.rows * e.trust), least=0),
    "two_hops": Feature(lambda e: _share(e, 4 * e.tally.two_hops), least=0),
    "lasting_fresh": Feature(lambda e: _log(4 * e.tally.lasting_fresh * e.trust), least=0),
    # The SVDs and the texts.
    "recent_activity": Feature(lambda e: _activity(e, e.interests.recent), least=0.2),
    "lasting_activity": Feature(lambda e: _activity(e, e.interests.lasting), least=0.2),
    "liking": Feature(lambda e: _liking(e), least=0.1),
    "content": Feature(lambda e: _content(e, e.interests.content, 0), least=0.1),
    "text": Feature(lambda e: math.copysign(_log(8 * abs(e.text)), e.text), least=0.1),
    # The user's own interactions with the item.
    "seen": Feature(lambda e: _seen(e, 1.0)),
    "times": Feature(lambda e: _seen(e, _log(e.own.times - 1)), least=0),
    "times_per_visit": Feature(lambda e: _log(4 * e.own.times / (e.user.visits + 1))),
    "habit": Feature(lambda e: _seen(e, _log(10 * repeats.habit(e.own, e.user.visits))), least=0),
    "visits_since": Feature(lambda e: _seen(e, _log(repeats.visits_since(e.own, e.user.visits)))),
    "nearness": Feature(lambda e: _seen(e, 2 / e.place if e.place else 0.0)),
    "time_since": Feature(lambda e: _seen(e, _since(e) / 3)),
    "overdue": Feature(
        lambda e: _since(e) - _log(repeats.interval(e.own) / 60) if e.own.interval else 0.0
    ),
    "repeat_rate": Feature(
        lambda e: _seen(e, _log(10 * (e.item.repeaters + 1) / (e.item.interactions + 5)))
    ),
    # The item, for everyone.
    "fast_trend": Feature(
        lambda e: _trend(e.item.features.fast_trend, e.interests.now.fast_trend, 0.5), least=0
    ),
    "medium_trend": Feature(
        lambda e: _trend(e.item.features.medium_trend, e.interests.now.medium_trend, 0.2), least=0
    ),
    "slow_trend": Feature(lambda e: _slow_trend(e, e.item.features)),
    "popularity": Feature(lambda e: e.item.features.popularity / 2 - 1),
    "bias": Feature(lambda e: e.item.features.bias, least=0.1),
    "new_to_user": Feature(lambda e: _born_after(e, e.interests.now.first_seen) > 0),
    "known_before": Feature(
        lambda e: _log(max(-_born_after(e, e.interests.now.first_seen), 0)) / 3 - 1
    ),
    "item_age": Feature(lambda e: _log(-_born_after(e, e.interests.model.totals.age)) / 2 - 2),
    "unfamiliar": Feature(
        lambda e: _if_any(e, abs(e.item.features.popularity - e.user.usual_popularity) / 2)
    ),
    # Beside the user's last item. A site's sorted pages put like next to like.
    "born_with_last": Feature(lambda e: _log(abs(_born_after(e, e.user.last.first_seen))) / 2 - 2),
    "born_after_last": Feature(
        lambda e: _if_any(e, _born_after(e, e.user.last.first_seen) > 0) / 2
    ),
    "bias_gap": Feature(lambda e: _if_any(e, 2 * abs(e.item.features.bias - e.user.last.bias))),
    "popularity_gap": Feature(
        lambda e: _if_any(e, abs(e.item.features.popularity - e.user.last.popularity) / 2)
    ),
    "trend_gap": Feature(
        lambda e: _if_any(e, abs(_slow_trend(e, e.item.features) - _slow_trend(e, e.user.last)))
    ),
    # Whether it is chosen on occasions like this one.
    "for_experience": Feature(lambda e: _fit(e, occasions.EXPERIENCE)),
    "for_arrival": Feature(lambda e: _fit(e, occasions.ARRIVAL)),
    "for_newcomer": Feature(lambda e: _fit(e, occasions.NEWCOMER)),
    "for_hour": Feature(lambda e: _fit(e, occasions.MIDNIGHT) + _fit(e, occasions.MORNING)),
    "delight": Feature(lambda e: 2 * _fit(e, occasions.DELIGHT)),
    # The user's situation, which is the same for all candidates.
    "no_history": Feature(lambda e: e.user.places == 0),
    "history": Feature(lambda e: _log(e.user.events) / 2),
    "pause": Feature(lambda e: _log(e.user.pause / 60) / 3),
    "pace": Feature(lambda e: _log(e.user.pace) / 3),
    "absence": Feature(
        lambda e: _log(e.interests.model.totals.age - e.interests.now.first_seen) / 3
    ),
    "in_session": Feature(lambda e: fading(e.user.pause, 3600.0) * (e.user.places > 0)),
    "same_moment": Feature(lambda e: e.user.pause == 0 and e.user.places > 0),
    "visit_events": Feature(lambda e: _log(e.user.visit_events)),
    "visits": Feature(lambda e: _log(e.user.visits)),
    "repeat_share": Feature(lambda e: 2 * e.user.repeat_share),
    "last_popularity": Feature(lambda e: e.user.last.popularity / 2 - 1),
    "usual_popularity": Feature(lambda e: e.user.usual_popularity / 2 - 1),
    "usual_trend": Feature(lambda e: e.user.usual_trend / 2),
    "usual_bias": Feature(lambda e: e.user.usual_bias),
}
INPUTS = whole_lanes(len(FEATURES))
write_features = call_each({name: feature.value for name, feature in FEATURES.items()})
