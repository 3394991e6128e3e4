"""The rankers that `evaluate --ranking` compares."""

import math

from streamrec.evaluation.methods.registry import SERVED
from streamrec.evaluation.peers.cosine import CosineNeighbours
from streamrec.evaluation.peers.follows import Follows
from streamrec.evaluation.peers.most_bought import MostBought
from streamrec.evaluation.peers.trending import Trending
from streamrec.evaluation.progress import Progress, silent
from streamrec.evaluation.ranking import Activity, Ranker
from streamrec.evaluation.ratings import Rows
from streamrec.evaluation.served import new_model
from streamrec.events.columns import slice_batch
from streamrec.model.settings import ModelSettings


def default_rankers(
    activity: Activity, settings: ModelSettings | None = None, progress: Progress = silent
) -> dict[str, Ranker]:
    return {
        "most-rated": Trending(activity, half_life=math.inf),
        "trending": Trending(activity),
        "what-follows": Follows(activity),
        "cosine-neighbours": CosineNeighbours(activity),
        SERVED: Served(activity, settings, progress),
    }


def order_rankers(
    activity: Activity, settings: ModelSettings | None = None, progress: Progress = silent
) -> dict[str, Ranker]:
    """For the next order, which a customer's whole history foretells better than its last lines."""
    return {
        "most-rated": Trending(activity, half_life=math.inf),
        "trending": Trending(activity),
        "what-follows": Follows(activity, last=100, decay=1, reach=3, backward=1, trend=1),
        "cosine-neighbours": CosineNeighbours(activity, last=1000, decay=0.99),
        "most-bought": MostBought(activity),
        SERVED: Served(activity, settings, progress),
    }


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
