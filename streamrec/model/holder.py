"""What every query needs: the model's tables under one lock, and changes to them."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamrec.errors import InvalidInput
from streamrec.events.fields import check_id, check_rating, visitor_key
from streamrec.model.creation import new_store
from streamrec.model.filters import Id
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.queries import Queries
from streamrec.model.ranking import linking
from streamrec.model.ranking.stored_network import stored_experts
from streamrec.model.results import (
    Reason,
    SimilarItem,
)
from streamrec.model.settings import ModelSettings
from streamrec.model.state import State
from streamrec.model.storage.changes import mark_rows
from streamrec.model.storage.format_1 import changed_rows, is_format_1
from streamrec.model.storage.records import RATED, Slot
from streamrec.model.storage.store import settings_of
from streamrec.model.threads import guard_from_forks

REASONS = 5  # the most that an answer gives


class Holder:
    def __init__(self, settings: ModelSettings | None = None) -> None:
        self.settings = settings or ModelSettings()
        self._store, self._catalogue = new_store(self.settings), Catalogue()
        self._model = self._store.model
        self._queries = Queries(self._model, self._catalogue.terms)
        self._store.parts += [self._catalogue, *stored_experts(self._queries.ranker.network)]
        self._store.items.on_growth(self._queries.resize)
        self._users, self._items = self._store.user_ids, self._store.item_ids
        self._profile, self._ranker = self._queries.fold.profile, self._queries.ranker
        self._index = self._ranker.search.index
        # A prediction takes a few microseconds, so these look-ups are made once.
        self._user_row, self._item_row = self._users.rows.get, self._items.rows.get
        self._first_pair = self._queries.pairs.array.view(np.uint8).data
        self._lock = threading.RLock()
        guard_from_forks(self)

    def _come_to_rest(self) -> None:
        """Wait for work on other threads, which a forked child would not have."""

    @classmethod
    def restore(cls, snapshot: State) -> Self:
        model = cls(settings_of(snapshot))
        model.apply(snapshot)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.snapshot(),)

    def apply(self, change: State) -> None:
        """Take in what the learner's `take_changes` gave. Changes must come in order."""
        with self._lock:
            age, links = self._model.totals.age, self._model.sizes.links
            self._store.apply(change)
            # A worker that linked format 1 for itself may have used more than the learner has.
            self._model.links.array[self._model.sizes.links : links] = 0
            if is_format_1(change):
                self._link_stored(change, age)
            if "items.rows" in change:
                mark_rows(self._model.changed.items_since_search, change["items.rows"])
            elif "items" in change:
                self._index.unsort()

    def _link_stored(self, change: State, age: float) -> None:
        """Format 1 has no neighbour table. `age` is the model's before the change."""
        slots = changed_rows(self._model, change, "slots")
        if len(slots) == self._model.sizes.slots:
            linking.link_all(self._store)
        else:
            linking.link_stored(self._store, slots, age)

    def snapshot(self) -> State:
        """A copy of the model. Queries may run meanwhile, but `apply` must not."""
        return self._store.snapshot()

    def _visitor_row(self, user: Id | None, session: Id | None = None) -> int:
        key = visitor_key(user, session)
        return 0 if key is None else self._store.visitor_row(key)

    def _listed(self, item: int, score: float) -> SimilarItem:
        return SimilarItem(self._items.names[item], score, self._catalogue.titles.get(item))

    def _give(self, ratings: Mapping[Any, float]) -> list[str]:
        """Put a request's ratings in the profile. Returns their items' ids."""
        if not isinstance(ratings, Mapping):
            raise InvalidInput("ratings must map items to ratings")
        checked = {
            check_id(i, "item"): check_rating(r, self.settings.scale) for i, r in ratings.items()
        }
        checked = dict(sorted(checked.items()))  # so that their order cannot matter
        given, count = self._profile.given, len(checked)
        given.reserve(count)
        given.column(Slot.item)[:count] = self._items.look_up(checked)
        given.column(Slot.value)[:count], given.column(Slot.kind)[:count] = (
            [*checked.values()],
            RATED,
        )
        return list(checked)

    def _reason(self, at: int, part: float, given: Sequence[str]) -> Reason:
        entry = self._profile.entries[at]
        # Given ratings come first among the entries, from the last backwards.
        name = self._items.names[item] if (item := entry.item) else given[-1 - at]
        rating = entry.value if entry.kind == RATED else None
        return Reason(name, rating, float(part), self._catalogue.titles.get(item))
