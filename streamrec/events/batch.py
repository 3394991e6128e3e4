"""Valid events as columns: the one form in which they reach the model."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamrec.events.fields import Description
from streamrec.events.schema import Kind

__all__ = ["Description", "EventBatch", "Kind"]  # a batch, and what its columns hold


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Events in order, one per position in each column. An order has one for each item."""

    kinds: NDArray[np.uint8]  # each a `Kind`
    users: list[str]  # each a `visitor_key`; "" where the kind has no user
    items: list[str]  # "" where the kind has no item; of a MERGE, the session's key
    values: NDArray[np.float64]  # the rating, or an interaction's weight; otherwise 0
    timestamps: NDArray[np.float64]  # epoch seconds; NaN stands for the stream time
    descriptions: dict[int, Description] = field(default_factory=dict)  # of ITEM, by position
    # Each a place in `schema.ACTION_OF`. Left out, no event has an action.
    actions: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))

    def __post_init__(self) -> None:
        if not len(self.actions):
            object.__setattr__(self, "actions", np.zeros(len(self.kinds), np.uint8))

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, positions: NDArray[np.intp]) -> "EventBatch":
        """The events at these positions, in that order."""
        order, described = positions.tolist(), self.descriptions
        kept = np.flatnonzero(np.isin(positions, [*described])).tolist() if described else []
        return EventBatch(
            self.kinds[positions],
            list(map(self.users.__getitem__, order)),
            list(map(self.items.__getitem__, order)),
            self.values[positions],
            self.timestamps[positions],
            {at: described[order[at]] for at in kept},
            self.actions[positions],
        )
