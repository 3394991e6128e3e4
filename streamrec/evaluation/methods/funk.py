"""Biased matrix factorisation by stochastic gradient descent, known as Funk SVD."""

import numpy as np

from streamrec.compiled.decorators import kernel
from streamrec.errors import InvalidInput
from streamrec.evaluation.methods.base import Method, Pairs, pair_products, positive
from streamrec.evaluation.ratings import Floats, Ratings, Rows, or_default

_INITIAL_SPREAD = 0.05
# In standard deviations. Ordinary errors are far below it; one absurd rating would overflow.
_LARGEST_ERROR = 10.0


class Funk(Method):
    """r̂ = μ + bᵤ + bᵢ + pᵤ·qᵢ, minimising Σ (r − r̂)² + λ(bᵤ² + bᵢ² + ‖pᵤ‖² + ‖qᵢ‖²).

    Ratings are standardised first, so that one step size and one λ suit every scale.
    """

    def __init__(
        self,
        rank: int = 50,
        epochs: int = 40,
        step: float = 0.01,
        penalty: float = 0.08,
        seed: int = 0,
    ) -> None:
        self.rank, self.epochs = positive("rank", rank), positive("epochs", epochs)
        self.step, self.penalty, self.seed = float(step), float(penalty), seed

    def _fit(self, ratings: Ratings) -> None:
        random = np.random.default_rng(self.seed)
        self._mean, self._spread = ratings.mean, float(ratings.values.std()) or 1.0
        p, q = (random.normal(0, _INITIAL_SPREAD, (n, self.rank)) for n in ratings.shape)
        user_biases, item_biases = (np.zeros(n) for n in ratings.shape)
        order = random.permutation(len(ratings))
        users, items = ratings.users[order], ratings.items[order]
        targets = (ratings.values[order] - self._mean) / self._spread
        for _ in range(self.epochs):
            _epoch(users, items, targets, user_biases, item_biases, p, q, self.step, self.penalty)
        if not np.isfinite(p).all():
            raise InvalidInput(f"gradient descent diverged: use a step below {self.step}")
        self._p, self._q = or_default(p), or_default(q)
        self._user_biases, self._item_biases = or_default(user_biases), or_default(item_biases)

    def _predict(self, pairs: Pairs) -> Floats:
        biases = self._user_biases[pairs.users] + self._item_biases[pairs.items]
        return self._mean + self._spread * (biases + pair_products(self._p, self._q, pairs))


@kernel
def _epoch(
    users: Rows,
    items: Rows,
    targets: Floats,
    user_biases: Floats,
    item_biases: Floats,
    p: Floats,
    q: Floats,
    step: float,
    penalty: float,
) -> None:
    for at in range(len(targets)):
        user, item = users[at], items[at]
        pu, qi = p[user], q[item]
        error = targets[at] - user_biases[user] - item_biases[item]
        for f in range(len(pu)):
            error -= pu[f] * qi[f]
        error = min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR)
        user_biases[user] += step * (error - penalty * user_biases[user])
        item_biases[item] += step * (error - penalty * item_biases[item])
        for f in range(len(pu)):
            puf, qif = pu[f], qi[f]
            pu[f] = puf + step * (error * qif - penalty * puf)
            qi[f] = qif + step * (error * puf - penalty * qif)
