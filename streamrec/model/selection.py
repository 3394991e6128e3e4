"""Turning a list's filters into the rows that the search may choose from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.events.columns import id_column
from streamrec.model.filters import Filters, checked
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.storage.ids import Ids


class Selection(NamedTuple):
    candidates: NDArray[np.int32] | None = None  # None for all items
    excluded: NDArray[np.int32] | None = None


def select(filters: Filters, items: Ids, catalogue: Catalogue) -> Selection:
    checked(filters)
    candidates = excluded = None
    if (exclude := filters.get("exclude")) is not None:
        excluded = items.look_up(id_column("exclude", exclude))
    if (only := filters.get("only")) is not None:
        candidates = items.look_up(id_column("only", only))
    tags = filters.get("tags")
    if tags is not None and (tags := id_column("tags", [tags] if isinstance(tags, str) else tags)):
        tagged = catalogue.with_any_of(tags)
        candidates = tagged if candidates is None else candidates[np.isin(candidates, tagged)]
    return Selection(candidates, excluded)
