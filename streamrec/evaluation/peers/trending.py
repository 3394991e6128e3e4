"""The same list for everyone: what has had the most activity lately."""

import math

import numpy as np

from streamrec.evaluation.ranking import Activity
from streamrec.evaluation.ratings import Floats, Rows

_LEADERS = 1024


class Trending:
    """The items with the most activity, counted with a half-life in events."""

    def __init__(self, activity: Activity, half_life: float = 2000) -> None:
        self._activity = activity
        self._growth = math.log(2) / half_life
        # Newer events count for more, which spares decaying the older ones; logs keep that finite.
        self._log_counts = np.full(len(activity.item_ids), -np.inf)
        self._leaders: Rows = np.empty(0, np.intp)
        self._counted = 0

    def top(self, step: int, n: int, include_seen: bool = False) -> Rows:
        steps = np.arange(self._counted, step)
        items = self._activity.items[steps]
        np.logaddexp.at(self._log_counts, items, self._growth * steps)
        self._counted = step
        # Counts only rise, so only an item just counted can have joined the leaders.
        self._leaders = self._best(np.concatenate([self._leaders, items]))[:_LEADERS]
        if include_seen:
            return self._leaders[:n]
        seen = self._activity.items[self._activity.history(step)]
        unseen = self._leaders[~np.isin(self._leaders, seen)]
        if len(unseen) < n and len(self._leaders) == _LEADERS:
            counted = np.flatnonzero(self._log_counts > -np.inf)
            unseen = self._best(counted[~np.isin(counted, seen)])
        return unseen[:n]

    def log_counts(self, items: Rows) -> Floats:
        """As of the last query. Only their order means anything."""
        return self._log_counts[items]

    def shares(self) -> tuple[Rows, Floats]:
        """The leading items as of the last query, and each one's share of recent activity."""
        counts = np.exp(self._log_counts[self._leaders] - self._growth * self._counted)
        return self._leaders, counts * math.expm1(self._growth)

    def _best(self, items: Rows) -> Rows:
        """These items, each once, by falling count and then by first appearance."""
        items = np.sort(items)
        items = items[np.diff(items, prepend=-1) > 0]
        return items[np.argsort(-self._log_counts[items], kind="stable")]
