"""Where each page's items come from, before any rule orders them.

A source has a few candidates, which are scored well, and a tail of all further items in a rougher
order. Either gives an item once, and only if the filters allow it.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from streamrec.model import queries
from streamrec.model.lister import Entry, Lister, put_rows
from streamrec.model.ranking.ranker import MOST_CANDIDATES

ALL = sys.maxsize  # in place of a number of items
_NEW_SHARE, _FEWEST_NEW, _MOST_NEW = 10, 10, 2000  # one item in so many is new, within bounds


class Source:
    """The best items for the visitor."""

    def __init__(self, lister: Lister) -> None:
        self._lister, self.allow = lister, lister.allow

    def passes(self, item: int) -> bool:
        return bool(self._lister.call(queries.passes_filters, item))

    def candidates(self, n: int) -> list[Entry]:
        """The best `n`, or more. Asked again, it chooses further ones."""
        return self._lister.find(queries.best_candidates, min(n, MOST_CANDIDATES))

    def tail(self, n: int) -> list[Entry]:
        """Up to `n` further items, the best first, on a scale of their own. None at the end."""
        return self._lister.find(queries.next_by_search, n)


class Similar(Source):
    def __init__(self, lister: Lister, item: int) -> None:
        super().__init__(lister)
        self._item = item

    def candidates(self, n: int) -> list[Entry]:
        return self._lister.find(queries.similar_candidates, min(n, MOST_CANDIDATES), self._item)

    def tail(self, n: int) -> list[Entry]:
        return self._lister.find(queries.next_similar, n, self._item)


class Together(Source):
    def __init__(self, lister: Lister, basket: NDArray[np.int32]) -> None:
        super().__init__(lister)
        self._size = len(basket)
        put_rows(lister.tables.together.basket, np.sort(basket))  # so that order cannot matter

    def candidates(self, n: int) -> list[Entry]:
        return self._lister.find(queries.together_candidates, min(n, MOST_CANDIDATES), self._size)


class Again(Source):
    def __init__(self, lister: Lister, user: int) -> None:
        super().__init__(lister)
        self._most = lister.model.users[user].interactions

    def candidates(self, n: int) -> list[Entry]:
        own = self._lister.find(queries.own_items, self._most)
        return self._lister.scored([item for item, _ in own])

    def tail(self, n: int) -> list[Entry]:
        return []


class Latest(Source):
    """Items get their rows as the model first hears of them, so the highest is the newest."""

    def __init__(self, lister: Lister, is_personal: bool) -> None:
        super().__init__(lister)
        items = lister.model.totals.items
        self._new = min(max(items // _NEW_SHARE, _FEWEST_NEW), _MOST_NEW) if is_personal else 0

    def candidates(self, n: int) -> list[Entry]:
        new = self._lister.find(queries.next_newest, self._new, self._new)
        return self._lister.scored([item for item, _ in new])

    def tail(self, n: int) -> list[Entry]:
        return self._lister.find(queries.next_newest, n, ALL)
