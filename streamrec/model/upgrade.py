"""Opening what earlier releases stored.

Records are loaded by field name, so a new field starts at zero and a dropped one is left behind.
Where zero is wrong, a step fills the field in. Steps run after each snapshot or change of an older
format has been applied, in a worker as in a learner. Tables that only a learner has are filled by
`mending.py`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import StreamrecError
from streamrec.linalg.tables import Tables
from streamrec.model import chunk_lists, clock
from streamrec.model.state import FORMAT, State

Step = Callable[[Tables, State], None]


def _to_format_2(model: Tables, stored: State) -> None:
    if "totals" in stored:
        model.totals["support"] = clock.CONFIRMING
    if "users" in stored:
        is_whole = len(stored["users"]) == model.sizes["users"]
        rows = np.arange(len(stored["users"]), dtype=np.int32) if is_whole else stored["users.rows"]
        model.users["rated_at"][rows] = model.users["time"][rows]
        chunk_lists.relink(model, rows)


_STEPS: dict[int, Step] = {2: _to_format_2}


def steps_for(stored: State) -> list[Step]:
    found = int(stored.get("format", 1))
    if found > FORMAT:
        raise StreamrecError(
            f"The model has format {found}, and this release reads up to format {FORMAT}. "
            "Upgrade streamrec."
        )
    return [step for reached, step in _STEPS.items() if reached > found]


def by_name(stored: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if stored.dtype == dtype or dtype.names is None:
        return stored
    converted = np.zeros(stored.shape, dtype)
    for name in set(dtype.names).intersection(stored.dtype.names or ()):
        converted[name] = stored[name]
    return converted
