"""What other users went on to after the items that this user had last."""

import numpy as np

from streamrec.compiled.decorators import kernel
from streamrec.evaluation.peers.grouped import Grouped, grouped
from streamrec.evaluation.peers.personal import Personal
from streamrec.evaluation.ranking import Activity
from streamrec.evaluation.ratings import Floats, Rows

_OCCURRENCES = 1000  # an item's latest; this bounds a query's cost however long the stream
_TREND_HALF_LIFE = 500
_DOUBT = 2.0  # added to an item's count, so that one occurrence is not a certainty


class Follows(Personal):
    """For each of the user's `last` items, the share of its occurrences that an item followed.

    An item d places later, up to `reach`, counts 1/d; one that came before counts `backward`
    times that. An occurrence's weight halves every `half_life` events. Counts that are too few
    to tell give way to what is trending, whose shares are added `trend` times.
    """

    def __init__(
        self,
        activity: Activity,
        last: int = 10,
        decay: float = 0.5,
        reach: int = 10,
        backward: float = 0.5,
        half_life: float = 64_000,
        trend: float = 4,
    ) -> None:
        super().__init__(activity, _TREND_HALF_LIFE)
        self._last, self._decay, self._trend = last, decay, trend
        self._counting = reach, float(backward), float(half_life)
        steps = np.arange(len(activity))
        self._by_user = grouped(steps, activity.users, len(activity.user_ids), activity.items)
        self._by_item = grouped(steps, activity.items, len(activity.item_ids), activity.users)
        self._places = np.argsort(self._by_user.steps)[self._by_item.steps]

    def _scores(self, step: int, history: Rows) -> Floats:
        items, weights = self._latest(history, self._last, self._decay)
        scores = _count(
            self._by_item, self._by_user, self._places, step, items, weights, *self._counting
        )
        leaders, shares = self._trending.shares()
        scores[leaders] += self._trend * weights.sum() * shares
        return scores


@kernel
def _count(
    by_item: Grouped,
    by_user: Grouped,
    places: Rows,
    step: int,
    items: Rows,
    weights: Floats,
    reach: int,
    backward: float,
    half_life: float,
) -> Floats:
    """`places` says where each entry of `by_item` is in `by_user`."""
    scores = np.zeros(len(by_item.starts) - 1)
    for k, item in enumerate(items):
        start = by_item.starts[item]
        stop = start + np.searchsorted(by_item.steps[start : by_item.starts[item + 1]], step)
        start = max(start, stop - _OCCURRENCES)
        shares = np.exp2((by_item.steps[start:stop] - step) / half_life)
        shares *= weights[k] / (shares.sum() + _DOUBT)
        for at in range(start, stop):
            user, place, share = by_item.values[at], places[at], shares[at - start]
            for later in range(place + 1, min(place + reach + 1, by_user.starts[user + 1])):
                if by_user.steps[later] >= step:
                    break
                scores[by_user.values[later]] += share / (later - place)
            for earlier in range(max(place - reach, by_user.starts[user]), place):
                scores[by_user.values[earlier]] += backward * share / (place - earlier)
    return scores
