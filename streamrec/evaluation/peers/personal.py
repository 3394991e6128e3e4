"""What the personal peers share: making a list from scores."""

from abc import ABC, abstractmethod

import numpy as np

from streamrec.evaluation.peers.trending import Trending
from streamrec.evaluation.ranking import Activity
from streamrec.evaluation.ratings import Floats, Rows


class Personal(ABC):
    """Trending breaks ties and fills a short list, so that no place is given away."""

    def __init__(self, activity: Activity, trend_half_life: float = 2000) -> None:
        self._activity = activity
        self._trending = Trending(activity, trend_half_life)

    @abstractmethod
    def _scores(self, step: int, history: Rows) -> Floats:
        """A score for every item, 0 where nothing speaks for it. `history` is earlier steps."""

    def top(self, step: int, n: int, include_seen: bool = False) -> Rows:
        trending = self._trending.top(step, n, include_seen)
        history = self._activity.history(step)
        if not len(history):
            return trending
        scores = self._scores(step, history)
        if not include_seen:
            scores[self._activity.items[history]] = 0
        best = np.flatnonzero(scores > 0)
        if len(best) > n:
            best = best[scores[best] >= np.partition(scores[best], -n)[-n]]
        best = best[np.lexsort((-self._trending.log_counts(best), -scores[best]))]
        if len(best) < n:
            best = np.concatenate([best, trending[~np.isin(trending, best)]])
        return best[:n]

    def _latest(self, history: Rows, count: int, decay: float) -> tuple[Rows, Floats]:
        """The user's last items, the latest first, each weighing `decay` times the one before."""
        items = self._activity.items[history[::-1][:count]]
        return items, decay ** np.arange(len(items), dtype=float)
