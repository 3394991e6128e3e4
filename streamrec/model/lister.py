"""The Python side of a list's kernels: their arguments in, and their results out."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.tables import Rows
from streamrec.model import queries
from streamrec.model.queries import Queries
from streamrec.model.ranking.marks import ALL_ITEMS, SOME_ITEMS
from streamrec.model.ranking.ranker import Listed

Entry = tuple[int, float]  # an item's row, and the logarithm of its odds
NO_ITEMS = np.empty(0, np.int32)


class Visitor(NamedTuple):
    """Whom a list is for."""

    row: int
    time: float = math.nan  # for now
    rated: Sequence[str] = ()  # the items of the request's ratings, which are in the profile
    basket: NDArray[np.int32] = NO_ITEMS


class Lister:
    """One list is made at a time, under the model's lock."""

    def __init__(self, tables: Queries) -> None:
        self.model, self.tables, self._ranker = tables.model, tables, tables.ranker
        self._marks, self._entries = tables.ranker.marks, dict[Any, Callable[..., Any]]()

    def call(self, kernel: Callable[..., Any], *arguments: float) -> Any:
        if kernel not in self._entries:
            self._entries[kernel] = self.tables.entry(kernel, *arguments)
        return self._entries[kernel](self.tables, *arguments)

    def tighten_index(self) -> None:
        """It moves items' places, so it comes before any bits are made."""
        if self.call(queries.index_is_loose):
            self._ranker.search.index.sort()

    def begin(
        self,
        visitor: Visitor,
        allowed: NDArray[np.int64] | None,
        excluded: NDArray[np.int32],
        seen: int,
    ) -> None:
        if len(visitor.basket):
            put_rows(self._ranker.profile.basket, visitor.basket)
        if len(excluded):
            put_rows(self._marks.excluded, excluded)
        if allowed is not None:
            self._marks.allowed.replace(allowed)
        filters = len(excluded), ALL_ITEMS if allowed is None else SOME_ITEMS, seen
        asked = visitor.row, visitor.time, len(visitor.rated), len(visitor.basket)
        self.call(queries.begin_list, *filters, *asked)

    def allow(self, allowed: NDArray[np.int64]) -> None:
        self._marks.allowed.replace(allowed)
        self._marks.round.allowed = SOME_ITEMS

    def find(self, kernel: Callable[..., int], n: int, *arguments: int) -> list[Entry]:
        """What a kernel lists when it is asked for `n` items."""
        self._ranker.reserve(n := min(n, len(self._marks.items)))
        found = self._ranker.listed.array[: self.call(kernel, n, *arguments)].tolist()
        return [(item, score) for item, score, _ in found]

    def put(self, items: list[int]) -> None:
        """Make these the list that the next kernel works on."""
        self._ranker.reserve(len(items))
        self._ranker.listed.column(Listed.item)[: len(items)] = items

    def _ask(self, kernel: Callable[..., None], items: list[int], field: float) -> list[float]:
        self.put(items)
        self.call(kernel, len(items))
        values: list[float] = self._ranker.listed.column(field)[: len(items)].tolist()
        return values

    def ratings(self, items: list[int]) -> list[float]:
        return self._ask(queries.rate_listed, items, Listed.rating)

    def scored(self, items: list[int]) -> list[Entry]:
        """Any items by the network, the best first. A tie keeps their order."""
        scores = self._ask(queries.score_listed, items, Listed.score)
        return sorted(zip(items, scores, strict=True), key=lambda entry: -entry[1])


def put_rows(table: Rows[int], rows: NDArray[np.int32]) -> None:
    table.reserve(len(rows))
    table.array[: len(rows)] = rows
