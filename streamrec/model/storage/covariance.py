"""Storing the covariance of learned weights by their names, so that weights can come and go."""

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.records import Record
from streamrec.model.state import State
from streamrec.model.storage.upgrade import leaves


class Covariance:
    """It is stored as a record of the weights for each row, with the rows in the fields' order."""

    def __init__(self, name: str, matrix: NDArray[np.float64], weights: type[Record]) -> None:
        self._name, self._matrix, self._dtype = name, matrix, weights.dtype
        self._stored = b""

    def snapshot(self) -> State:
        return {self._name: self._matrix.flatten().view(self._dtype)}

    def take_changes(self) -> State:
        before, self._stored = self._stored, self._matrix.tobytes()
        return {} if self._stored == before else self.snapshot()

    def apply(self, change: State) -> None:
        if (stored := change.get(self._name)) is None:
            return
        names = leaves(self._dtype), leaves(stored.dtype)
        _, ours, theirs = np.intersect1d(*names, return_indices=True)
        matrix = stored.view(np.float64).reshape(len(stored), -1)
        self._matrix[np.ix_(ours, ours)] = matrix[np.ix_(theirs, theirs)]
