"""Opening what earlier releases stored.

Records are loaded by field name, so a dropped field is left behind, and a new one has its initial
value, which in a table is zero. Anything else takes a step, which runs on each snapshot and change
of an older format, in a worker as in a learner. Tables that only a learner has are filled by
`learning/mending.py`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import StreamrecError
from streamrec.model.state import FORMAT, State
from streamrec.model.storage import format_1
from streamrec.model.storage.tables import Model


class Step(NamedTuple):
    rename: Callable[[State], State]  # gives the stored arrays the next format's names
    fill: Callable[[Model, State], None]  # once they are applied, works out what they lacked


_STEPS = {1: Step(format_1.rename, format_1.fill)}  # by the format that each leads away from


def steps_for(stored: State) -> list[Step]:
    found = int(stored.get("format", 1))
    if found > FORMAT:
        raise StreamrecError(
            f"The model has format {found}, and this release reads up to format {FORMAT}. "
            "Upgrade streamrec."
        )
    return [_STEPS[number] for number in range(found, FORMAT)]


def assign(held: NDArray[Any], stored: NDArray[Any]) -> None:
    """Copy the fields that both have."""
    if stored.dtype == held.dtype or held.dtype.names is None:
        held[...] = stored
        return
    for name in set(held.dtype.names).intersection(stored.dtype.names or ()):
        assign(held[name], stored[name])


def converted(stored: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if stored.dtype == dtype:
        return stored
    assign(rows := np.zeros(stored.shape, dtype), stored)
    return rows


@cache
def leaves(dtype: np.dtype[Any]) -> list[str]:
    """The paths of a record's numbers, in their order."""
    if dtype.names is None:
        return [""]
    return [f"{name}.{rest}" for name in dtype.names for rest in leaves(dtype[name])]
