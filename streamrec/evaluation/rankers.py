"""The rankers that `evaluate --ranking` compares."""

import math

import numpy as np

from streamrec.evaluation.methods.registry import SERVED
from streamrec.evaluation.progress import Progress, silent
from streamrec.evaluation.ranking import Activity, Ranker
from streamrec.evaluation.ratings import Rows
from streamrec.evaluation.served import new_model
from streamrec.events.columns import slice_batch
from streamrec.model.settings import ModelSettings

_LEADERS = 1024


def default_rankers(
    activity: Activity, settings: ModelSettings | None = None, progress: Progress = silent
) -> dict[str, Ranker]:
    return {
        "most-rated": Trending(activity, half_life=math.inf),
        "trending": Trending(activity),
        SERVED: Served(activity, settings, progress),
    }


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

    def _best(self, items: Rows) -> Rows:
        """These items, each once, by falling count and then by first appearance."""
        items = np.sort(items)
        items = items[np.diff(items, prepend=-1) > 0]
        return items[np.argsort(-self._log_counts[items], kind="stable")]


class Served:
    """The served model, fed every event before the query and told the query's time."""

    def __init__(
        self, activity: Activity, settings: ModelSettings | None = None, progress: Progress = silent
    ) -> None:
        self._activity = activity
        self._model = new_model(settings, progress)
        self._learned = 0

    def top(self, step: int, n: int, include_seen: bool = False) -> Rows:
        events, position = self._activity.events, int(self._activity.positions[step])
        self._model.learn_batch(slice_batch(events, self._learned, position))
        self._learned = position
        time = float(events.timestamps[position])
        listed = self._model.recommend(
            events.users[position],
            n,
            timestamp=None if math.isnan(time) else time,
            include_seen=include_seen,
        )
        return self._activity.item_ids.rows(entry.item for entry in listed)
