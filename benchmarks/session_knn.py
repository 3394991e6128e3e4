"""Session kNN as a live ranker: the items of the users most like this one. A user's whole history
is their session."""

import numpy as np

from streamrec.evaluation.peers.audiences import Audiences
from streamrec.evaluation.peers.personal import Personal


class SessionKNN(Personal):
    """Likeness is the cosine with the user's `last` items, and halves for every `half_life` events
    since the neighbour's latest new item. `rarity` is the power of an item's inverse audience
    that weighs it in the cosine."""

    def __init__(self, activity, last, decay, neighbours, half_life, rarity):
        super().__init__(activity)
        self._last, self._decay, self._neighbours = last, decay, neighbours
        self._half_life, self._rarity = half_life, rarity
        self._audiences = Audiences(activity)

    def _scores(self, step, history):
        audiences = self._audiences
        audiences.advance(step)
        items, weights = self._latest(history, self._last, self._decay)
        shared = audiences.users_of(items, weights / audiences.item_counts[items] ** self._rarity)
        users = np.flatnonzero(shared > 0)
        likeness = shared[users] / np.sqrt(audiences.user_counts[users])
        likeness *= np.exp2((audiences.latest_steps(users) - step) / self._half_life)
        nearest = np.argsort(-likeness, kind="stable")[: self._neighbours]
        return audiences.items_of(users[nearest], likeness[nearest])
