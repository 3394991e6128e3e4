"""Storing the covariance of learned weights by their names, so that weights can come and go."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.records import Record
from streamrec.model.state import LEARNER_ONLY, State
from streamrec.model.storage.upgrade import leaves


class Covariance:
    """It is stored as a record of the weights for each row, with the rows in the fields' order."""

    def __init__(self, field: str, matrix: NDArray[np.float64], weights: Record) -> None:
        """`field` is the weights' name in `Learned`."""
        self._field, self._name = field, LEARNER_ONLY + field
        self._matrix, self._weights = matrix, weights
        self._committed = b""
        self._loaded: NDArray[Any] | None = None
        self._loaded_weights = weights.array

    def snapshot(self) -> State:
        return {self._name: self._matrix.flatten().view(self._weights.dtype)}

    def take_changes(self) -> State:
        before, self._committed = self._committed, self._matrix.tobytes()
        return {} if self._committed == before else self.snapshot()

    def apply(self, change: State) -> None:
        if "learned" in change:
            self._loaded_weights = change["learned"][self._field]
        if (loaded := change.get(self._name)) is not None:
            self._loaded = loaded
            ours, theirs, matrix = self._in_common(loaded)
            self._matrix[np.ix_(ours, ours)] = matrix[np.ix_(theirs, theirs)]

    def make_up_for_dropped(self) -> None:
        """Once all is loaded: move the weights to where they would be had the dropped ones been 0.

        That is the conditional of a normal distribution. An old model would take long to get there.
        """
        loaded, self._loaded = self._loaded, None
        if loaded is None or loaded.dtype == self._weights.dtype:
            return
        ours, theirs, matrix = self._in_common(loaded)
        dropped = np.setdiff1d(np.arange(len(matrix)), theirs)
        between = matrix[np.ix_(theirs, dropped)]
        gain = between @ np.linalg.pinv(matrix[np.ix_(dropped, dropped)])
        values = np.frombuffer(self._loaded_weights.tobytes(), np.float64)
        self._weights.numbers()[ours] -= gain @ values[dropped]
        self._matrix[np.ix_(ours, ours)] -= (gain @ between.T + between @ gain.T) / 2

    def _in_common(self, loaded: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The places of the weights that both have, here and there, and the loaded matrix."""
        names = leaves(self._weights.dtype), leaves(loaded.dtype)
        _, ours, theirs = np.intersect1d(*names, return_indices=True)
        return ours, theirs, loaded.view(np.float64).reshape(len(loaded), -1)
