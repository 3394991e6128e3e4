"""What a list owes its reader, but which is too rare in any stream for the network to learn.

A list adds these to the network's score. Lessons leave them out, or they would be unlearned.
"""

import math

from streamrec.compiled.decorators import inlined_step
from streamrec.model.ranking import repeats
from streamrec.model.ranking.features import Evidence

# All are logarithms of odds, as the score is.
_SEQUEL_SLOPE, _LARGEST_SEQUEL = 7.0, 11.0
_SEQUEL_FROM = 0.45  # of the sum of cosines with the user's items
_STAPLE = 13.0
_AGAINST = 5.0
_UNPROVEN, _UNPROVEN_BURST = 6.0, 1.5
_DORMANT = 2.0
_DORMANT_FROM = 3.5  # the logarithm of all of an item's choices over its slow trend
_FAINT_SHARE = 0.03
_CROWD = 16.0  # users who chose an item, from which it may be shown to anybody
_QUIET_TREND = -4.0  # as a logarithm


@inlined_step
def prior(e: Evidence) -> float:
    return _sequel(e) + _staple(e) - _disliked_kind(e) - _unproven(e) - _dormant(e)


@inlined_step
def _sequel(e: Evidence) -> float:
    """A new item that shares a rare word or tag with the user's items gets its chance."""
    # A sum above 1 takes several items that are like it, and so counts twice.
    likeness = max(e.text - _SEQUEL_FROM, 0.0) + max(e.text - 1, 0.0)
    worth = min(_SEQUEL_SLOPE * likeness, _LARGEST_SEQUEL)
    return worth * min(e.tally.shared_terms, 1.0) / (1 + e.item.weighted_events)


@inlined_step
def _staple(e: Evidence) -> float:
    """What the user has in nearly every visit stays first, even just after they had it."""
    return _STAPLE * repeats.habit(e.own, e.user.visits) ** 12 if e.own.times > 1 else 0.0


@inlined_step
def _disliked_kind(e: Evidence) -> float:
    """What goes with disliked items, as far as the user's latest events are dislikes."""
    all_links = e.tally.against + e.tally.after + e.tally.before + _FAINT_SHARE
    return _AGAINST * e.user.dislike_share * e.tally.against / all_links


@inlined_step
def _unproven(e: Evidence) -> float:
    """A handful of accounts are no trend. Their item needs something that ties it to the user."""
    if e.item.choices >= _CROWD or e.tally.after + e.tally.before > 0 or e.own.times:
        return 0.0
    burst = max(e.item.features.fast_trend - e.interests.now.fast_trend - _QUIET_TREND, 0.0)
    doubt = _UNPROVEN * (1 - min(max(e.text, 0.0), 1.0)) / math.sqrt(max(e.item.choices, 1.0))
    doubt += _UNPROVEN_BURST * burst
    return doubt * (1 - e.item.choices / _CROWD)


@inlined_step
def _dormant(e: Evidence) -> float:
    """What was a hit long ago, and has hardly been chosen since, is none today."""
    lately = max(e.item.features.slow_trend - e.interests.now.slow_trend, 0.0)
    return _DORMANT * max(e.item.features.popularity - lately - _DORMANT_FROM, 0.0)
