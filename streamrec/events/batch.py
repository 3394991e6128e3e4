"""Valid events as columns: the one form in which they reach the model."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamrec.events.fields import Description
from streamrec.events.schema import Kind

__all__ = ["Description", "EventBatch", "Kind"]  # a batch, and what its columns hold


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Events in order, one per position in each column."""

    kinds: NDArray[np.uint8]  # each a `Kind`
    users: list[str]  # "" where the kind has no user
    items: list[str]  # "" where the kind has no item
    values: NDArray[np.float64]  # the rating, or an interaction's weight; otherwise 0
    timestamps: NDArray[np.float64]  # epoch seconds; NaN stands for the stream time
    descriptions: dict[int, Description] = field(default_factory=dict)  # of ITEM, by position

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, positions: NDArray[np.intp]) -> "EventBatch":
        """The events at these positions, in that order."""
        order = positions.tolist()
        described = self.descriptions
        return EventBatch(
            self.kinds[positions],
            [self.users[at] for at in order],
            [self.items[at] for at in order],
            self.values[positions],
            self.timestamps[positions],
            {new: described[old] for new, old in enumerate(order) if old in described}
            if described
            else {},
        )
