"""The network's weights by the names of their features, so that features can come and go."""

from functools import cache
from importlib import resources

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.network import UNITS, Network, Weights
from streamrec.model.ranking.features import FEATURES
from streamrec.model.ranking.interests import EXPERTS
from streamrec.model.state import State

STARTING_WEIGHTS = resources.files(__package__) / "starting_weights.json"
_RECORD = np.dtype([(name, "f4", (UNITS + 3,)) for name in FEATURES])


class StoredExpert:
    """A feature's row is its hidden weights, its direct weight, and the two ends of its range."""

    def __init__(self, name: str, weights: Weights) -> None:
        self._name, self._weights = f"network.{name}", weights
        self._committed = b""
        self._write(_starting_rows()[name])

    def rows(self) -> NDArray[np.float32]:
        held = self._weights
        return np.column_stack([held.hidden, held.direct, held.lowest, held.highest])[
            : len(FEATURES)
        ]

    def snapshot(self) -> State:
        return {self._name: self.rows().reshape(-1).view(_RECORD)}

    def take_changes(self) -> State:
        before, self._committed = self._committed, self._weights.array.tobytes()
        return {} if self._committed == before else self.snapshot()

    def apply(self, change: State) -> None:
        if (stored := change.get(self._name)) is None:
            return
        if stored.dtype == _RECORD:
            self._write(stored.view(np.float32).reshape(len(FEATURES), -1))
        else:
            self._write(_by_name({name: stored[name][0] for name in stored.dtype.names or ()}))

    def _write(self, rows: NDArray[np.float32]) -> None:
        held, count = self._weights, len(rows)
        held.hidden[:count] = rows[:, :UNITS]
        held.direct[:count], held.lowest[:count], held.highest[:count] = rows[:, UNITS:].T


def _by_name(rows: dict[str, list[float]]) -> NDArray[np.float32]:
    return np.array([rows.get(name, [0.0] * (UNITS + 3)) for name in FEATURES], np.float32)


@cache
def _starting_rows() -> dict[str, NDArray[np.float32]]:
    experts = msgspec.json.decode(STARTING_WEIGHTS.read_bytes())
    return {name: _by_name(experts.get(name, {})) for name in EXPERTS}


def stored_experts(network: Network) -> list[StoredExpert]:
    return list(map(StoredExpert, EXPERTS, network.experts))
