"""`implicit`'s ALS and item kNN as rankers: refitted after every 5% of the stream, and asked
with the user's live history."""

import warnings

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender, TFIDFRecommender
from implicit.utils import ParameterWarning
from scipy import sparse

_REFITS = 20
_WEIGHTINGS = {"cosine": CosineRecommender, "tfidf": TFIDFRecommender, "bm25": BM25Recommender}


class _Refitted:
    """`power` weighs a cell by (rating / mean rating) ** power; 0 counts every event alike."""

    def __init__(self, activity, power):
        self._activity = activity
        values = activity.events.values[activity.positions]
        self._weights = (values / values.mean()) ** power
        self._period = max(len(activity) // _REFITS, 1)
        self._fitted_at = self._items = 0

    def top(self, step, n, include_seen=False):
        activity = self._activity
        if (due := step - step % self._period) > self._fitted_at:
            cells = activity.users[:due].astype(np.int32), activity.items[:due].astype(np.int32)
            matrix = sparse.csr_matrix((self._weights[:due], cells))
            with (
                warnings.catch_warnings(action="ignore", category=ParameterWarning),
                np.errstate(invalid="ignore"),
            ):
                self._model = self._fit(matrix)
            self._fitted_at, self._items = due, matrix.shape[1]
            self._popular = np.argsort(-matrix.getnnz(axis=0), kind="stable")
        history = activity.history(step)
        history = history[activity.items[history] < self._items]
        seen = activity.items[history]
        barred = seen[:0] if include_seen else seen
        listed = np.empty(0, np.intp)
        if len(seen):
            parts = self._weights[history], seen, [0, len(seen)]
            row = sparse.csr_matrix(parts, (1, self._items))
            row.sum_duplicates()  # as in the matrix that was fitted
            listed, scores = self._recommend(row, n, not include_seen)
            listed = listed[(scores > 0) & ~np.isin(listed, barred)]
        # A new user, or a short list, gets the most popular items rather than arbitrary ones.
        popular = self._popular[: 2 * n + len(seen)]
        filler = popular[~np.isin(popular, np.concatenate([barred, listed]))]
        return np.concatenate([listed, filler])[:n]


class ALS(_Refitted):
    def __init__(self, activity, factors, regularization, alpha, power):
        super().__init__(activity, power)
        self._settings = {"factors": factors, "regularization": regularization, "alpha": alpha}

    def _fit(self, matrix):
        model = AlternatingLeastSquares(**self._settings, random_state=0, num_threads=1)
        model.fit(matrix, show_progress=False)
        return model

    def _recommend(self, row, n, unseen):
        return self._model.recommend(0, row, n, unseen, recalculate_user=True)


class ItemKNN(_Refitted):
    def __init__(self, activity, weighting, neighbours, power):
        super().__init__(activity, power)
        self._weighting, self._neighbours = weighting, neighbours

    def _fit(self, matrix):
        model = _WEIGHTINGS[self._weighting](K=self._neighbours, num_threads=1)
        model.fit(matrix, show_progress=False)
        return model

    def _recommend(self, row, n, unseen):
        return self._model.recommend(0, row, n, unseen)
