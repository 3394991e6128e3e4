"""Who has had which item so far: a users × items matrix of ones that grows along the stream."""

import numpy as np

from streamrec.compiled.decorators import kernel
from streamrec.evaluation.peers.grouped import Grouped, grouped
from streamrec.evaluation.ranking import Activity
from streamrec.evaluation.ratings import Floats, Rows


class Audiences:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        new, users, items = activity.new_steps, len(activity.user_ids), len(activity.item_ids)
        self._by_user = grouped(new, activity.users, users, activity.items)
        self._by_item = grouped(new, activity.items, items, activity.users)
        self.user_counts: Rows = np.zeros(users, np.intp)
        self.item_counts: Rows = np.zeros(items, np.intp)
        self._counted = 0

    def advance(self, step: int) -> None:
        """Take in what came before this step."""
        due = int(np.searchsorted(self._activity.new_steps, step))
        steps = self._activity.new_steps[self._counted : due]
        np.add.at(self.user_counts, self._activity.users[steps], 1)
        np.add.at(self.item_counts, self._activity.items[steps], 1)
        self._counted = due

    def users_of(self, items: Rows, weights: Floats) -> Floats:
        """For every user, the summed weights of those of these items that they have had."""
        return _spread(self._by_item, self.item_counts, items, weights, len(self.user_counts))

    def items_of(self, users: Rows, weights: Floats) -> Floats:
        """For every item, the summed weights of those of these users who have had it."""
        return _spread(self._by_user, self.user_counts, users, weights, len(self.item_counts))

    def latest_steps(self, users: Rows) -> Rows:
        """When each of these users last had a new item."""
        return self._by_user.steps[self._by_user.starts[users] + self.user_counts[users] - 1]


@kernel
def _spread(groups: Grouped, counts: Rows, keys: Rows, weights: Floats, size: int) -> Floats:
    sums = np.zeros(size)
    for k, key in enumerate(keys):
        start, weight = groups.starts[key], weights[k]
        for value in groups.values[start : start + counts[key]]:
            sums[value] += weight
    return sums
