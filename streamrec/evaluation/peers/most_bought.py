"""A customer's own items, by how often they have had each."""

import numpy as np

from streamrec.evaluation.peers.personal import Personal
from streamrec.evaluation.ranking import Activity
from streamrec.evaluation.ratings import Floats, Rows


class MostBought(Personal):
    """An item counts once for each order that held it."""

    def __init__(self, activity: Activity) -> None:
        super().__init__(activity)
        self._times = activity.events.timestamps[activity.positions]

    def _scores(self, step: int, history: Rows) -> Floats:
        size = len(self._activity.item_ids)
        orders = np.cumsum(np.diff(self._times[history], prepend=np.nan) != 0)
        items = np.unique(orders * size + self._activity.items[history]) % size
        return np.bincount(items, minlength=size).astype(float)
