"""Steps grouped by user or by item, in a form that kernels can walk."""

from typing import NamedTuple

import numpy as np

from streamrec.evaluation.ratings import Rows


class Grouped(NamedTuple):
    """Group g lies from `starts[g]` to `starts[g + 1]`, in time order.

    It holds the whole stream, so a reader must stop at the step of its query.
    """

    starts: Rows
    steps: Rows
    values: Rows


def grouped(steps: Rows, keys: Rows, groups: int, values: Rows) -> Grouped:
    """These ascending steps by their key. `keys` and `values` have an entry for every step."""
    steps = steps[np.argsort(keys[steps], kind="stable")]
    return Grouped(np.searchsorted(keys[steps], np.arange(groups + 1)), steps, values[steps])
