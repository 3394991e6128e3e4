"""The orders in a stream, and whether it is a stream of orders at all."""

import numpy as np

from streamrec.evaluation.ranking import Activity, sample
from streamrec.evaluation.ratings import Rows
from streamrec.events.batch import Kind

_HOUR = 3600
_SHORTEST_DAY = 23 * _HOUR  # when the clocks go forward
_PAUSE = 300  # seconds around an order in which its customer does nothing else


class Orders:
    """An order is one user's interactions with one timestamp. Ratings are never orders."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        times = activity.events.timestamps[activity.positions]
        interacts = activity.events.kinds[activity.positions] == Kind.INTERACT
        lines = np.flatnonzero(interacts & ~np.isnan(times))
        # Sorting brings an order's lines together, even with another customer's between them.
        self._lines = lines = lines[np.lexsort((times[lines], activity.users[lines]))]
        users, times = activity.users[lines], times[lines]
        begins = (np.diff(users, prepend=-1) != 0) | (np.diff(times, prepend=np.nan) != 0)
        self._bounds = np.append(np.flatnonzero(begins), len(lines))
        self._sizes = np.diff(self._bounds)
        self._users, self._times, self._first_steps = users[begins], times[begins], lines[begins]
        self._order_of = np.full(len(activity), -1)
        self._order_of[lines] = np.cumsum(begins) - 1

    def items(self, step: int) -> Rows:
        """The distinct items of the order that this step is a line of."""
        order = self._order_of[step]
        lines = self._lines[self._bounds[order] : self._bounds[order + 1]]
        return np.unique(self.activity.items[lines])

    def queries(self, count: int, seed: int = 0) -> Rows:
        """A sample of the second half's steps that begin an order of a returning customer."""
        steps = self._first_steps[np.diff(self._users, prepend=-1) == 0]
        return sample(np.sort(steps[steps >= len(self.activity) // 2]), count, seed)

    def fill_the_stream(self) -> bool:
        """Whether most steps are lines of an order of several items, with a pause on each side.

        Without the pause, clicks that are dated to the minute would pass for orders.
        """
        if not len(self._lines):
            return False
        items, starts = self.activity.items[self._lines], self._bounds[:-1]
        several = np.minimum.reduceat(items, starts) < np.maximum.reduceat(items, starts)
        pauses = (np.diff(self._users) != 0) | (np.diff(self._times) >= _PAUSE)
        apart = np.append(True, pauses) & np.append(pauses, True)
        return bool(2 * self._sizes[several & apart].sum() > len(self.activity))

    def are_coarsely_dated(self) -> bool:
        """Whether the times are only days or hours, so that a shared one need not mean an order."""
        times, orders = np.unique(self._times, return_counts=True)
        gaps = np.diff(times)
        if (gaps % _HOUR).any():
            return False
        # Whole hours can be exact times; they are taken as cut if most are shared between users.
        return bool((gaps >= _SHORTEST_DAY).all() or 2 * orders[orders > 1].sum() > orders.sum())
