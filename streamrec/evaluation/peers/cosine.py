"""The items whose audiences are most like those of the items that this user had last."""

import numpy as np

from streamrec.evaluation.peers.audiences import Audiences
from streamrec.evaluation.peers.personal import Personal
from streamrec.evaluation.ranking import Activity
from streamrec.evaluation.ratings import Floats, Rows


class CosineNeighbours(Personal):
    """The sum of an item's cosines with the user's `last` items, over who has had each.

    `shrink` is added to the size of a candidate's audience, or items with one user would lead.
    """

    def __init__(
        self, activity: Activity, last: int = 10, decay: float = 0.5, shrink: float = 10
    ) -> None:
        super().__init__(activity)
        self._last, self._decay, self._shrink = last, decay, shrink
        self._audiences = Audiences(activity)

    def _scores(self, step: int, history: Rows) -> Floats:
        audiences = self._audiences
        audiences.advance(step)
        items, weights = self._latest(history, self._last, self._decay)
        # Going through the users gives every cosine exactly, with no items × items table.
        shared = audiences.users_of(items, weights / np.sqrt(audiences.item_counts[items]))
        users = np.flatnonzero(shared > 0)
        scores = audiences.items_of(users, shared[users])
        found = np.flatnonzero(scores > 0)
        scores[found] /= np.sqrt(audiences.item_counts[found] + self._shrink)
        return scores
