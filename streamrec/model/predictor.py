"""The model as a worker holds it: it answers queries and takes in the learner's changes."""

import heapq
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.tables import Rows, raw
from streamrec.errors import InvalidInput
from streamrec.events.batch import EventBatch
from streamrec.events.columns import pairs_from_columns
from streamrec.events.fields import check_id, check_rating, check_timestamp
from streamrec.model import queries
from streamrec.model.creation import new_store
from streamrec.model.export import stored_events
from streamrec.model.factors.concepts import concepts
from streamrec.model.filters import Filters, Id
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.learning import drift
from streamrec.model.queries import INDEX_IS_LOOSE, PAIRS_AT_ONCE, Pair, Queries
from streamrec.model.ranking import linking, reasons
from streamrec.model.ranking.marks import ALL_ITEMS
from streamrec.model.ranking.stored_network import stored_experts
from streamrec.model.rating.profile import Subject
from streamrec.model.results import (
    Concept,
    Counts,
    Drift,
    Prediction,
    Reason,
    Recommendation,
    Recommendations,
    SimilarItem,
    StoredRating,
)
from streamrec.model.selection import select
from streamrec.model.settings import ModelSettings
from streamrec.model.state import State
from streamrec.model.storage.changes import mark_rows
from streamrec.model.storage.format_1 import changed_rows, is_format_1
from streamrec.model.storage.ids import Erasures
from streamrec.model.storage.records import RATED, Item, Slot, User
from streamrec.model.storage.store import settings_of
from streamrec.model.threads import guard_from_forks

REASONS = 5  # the most that an answer gives

_ANSWER = Pair.rating, Pair.std, Pair.baseline, Pair.known_user, Pair.known_item
_write_pair = Pair.packing(Pair.user, Pair.item, Pair.time).pack_into
_read_answer = Pair.packing(*_ANSWER).unpack_from
_read_entries = Subject.packing(Subject.entries).unpack_from


class Predictor:
    """Safe to share between threads, which take turns. An unknown id is an answer, not an error."""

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
        self._subject = self._profile.subject.memory()
        self._lock = threading.RLock()
        guard_from_forks(self)

    def _come_to_rest(self) -> None:
        """Wait for work on other threads, which a forked child would not have."""

    @cached_property
    def _predict_pairs(self) -> Callable[..., None]:
        return self._queries.entry(queries.predict_pairs, 0, 0)

    @cached_property
    def _recommend(self) -> Callable[..., int]:
        return self._queries.entry(queries.recommend, 0, 0, 0, 0, 0.0, 0, False)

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

    def predict(
        self,
        user: Id | None,
        item: Id,
        timestamp: Any = None,
        *,
        ratings: Mapping[Any, float] | None = None,
        explain: bool = False,
    ) -> Prediction:
        """The rating that a user would give. `ratings` are laid over theirs, for this call."""
        time = check_timestamp(timestamp)
        with self._lock:
            # An id that is found needs no check.
            row = (type(user) is str and self._user_row(user)) or self._checked_user_row(user)
            column = type(item) is str and self._item_row(item)
            column = column or self._item_row(check_id(item, "item"), 0)
            _write_pair(self._first_pair, 0, row, column, time)
            given = [] if ratings is None else self._give(ratings)
            self._predict_pairs(self._queries, 1, len(given))
            prediction = Prediction(*_read_answer(self._first_pair))
            if explain:
                queries.explain_prediction(self._queries)
                prediction.because = self._reasons_for_rating(given)
            return prediction

    def predict_many(
        self,
        users: Any,
        items: Any,
        timestamps: Any = None,
        *,
        ratings: Mapping[Any, float] | None = None,
    ) -> list[Prediction]:
        """One prediction for each position of these lists, arrays or data-frame columns.

        With `ratings`, `users` may be None for an anonymous visitor.
        """
        is_anonymous = users is None and ratings is not None
        users, items, times = pairs_from_columns(
            items if is_anonymous else users, items, timestamps
        )
        asked: Rows[Pair] = Rows(Pair, len(items))
        opaque, pairs = raw(asked.array), raw(self._queries.pairs.array)
        with self._lock:
            asked.column(Pair.user)[:] = 0 if is_anonymous else self._users.look_up(users)
            asked.column(Pair.item)[:], asked.column(Pair.time)[:] = (
                self._items.look_up(items),
                times,
            )
            order = np.argsort(asked.column(Pair.user), kind="stable")
            given = 0 if ratings is None else len(self._give(ratings))
            for start in range(0, len(order), PAIRS_AT_ONCE):
                piece = order[start : start + PAIRS_AT_ONCE]
                pairs[: len(piece)] = opaque[piece]
                self._predict_pairs(self._queries, len(piece), given)
                opaque[piece] = pairs[: len(piece)]
        return list(map(Prediction, *(asked.column(field).tolist() for field in _ANSWER)))

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        timestamp: Any = None,
        ratings: Mapping[Any, float] | None = None,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """The best items, among `only`, outside `exclude`, and with one of `tags`."""
        time, listed = check_timestamp(timestamp), Recommendations()
        with self._lock:
            row = self._checked_user_row(user)
            given = [] if ratings is None else self._give(ratings)
            include_seen = bool(filters.get("include_seen"))
            best = self._best(n, filters, self._recommend, row, time, len(given), include_seen)
            names, title = self._items.names, self._catalogue.titles.get
            listed += [
                Recommendation(names[i], score, rating, title(i)) for i, score, rating in best
            ]
            if n and _read_entries(self._subject)[0]:
                listed.source = "personal"
            if explain:
                self._explain_list(listed, given)
        return listed

    def similar(self, item: Id, n: int = 10, **filters: Unpack[Filters]) -> list[SimilarItem]:
        """The items most like this one in audience, taste and content; none for an unknown one."""
        with self._lock:
            row = self._item_row(check_id(item, "item"), 0)
            wanted = _count(n)
            best = self._best(
                wanted if self._model.items[row].known else 0, filters, queries.similar, row
            )
            return [self._listed(other, score) for other, score, _ in best]

    def ratings(self, user: Id) -> list[StoredRating]:
        """A user's ratings, the newest first."""
        with self._lock:
            row, found = self._user_row(check_id(user, "user"), 0), self._queries.rated_slots
            found.reserve(self._model.users[row].ratings)
            slots = found.array[: queries.list_ratings(self._queries, row)]
            column = self._model.slots.column
            slots = slots[np.argsort(-column(Slot.time)[slots], kind="stable")]
            fields = (column(field)[slots].tolist() for field in (Slot.item, Slot.value, Slot.time))
            names, title = self._items.names, self._catalogue.titles.get
            return [
                StoredRating(names[i], value, time, title(i))
                for i, value, time in zip(*fields, strict=True)
            ]

    def search(self, text: str, n: int = 10) -> list[SimilarItem]:
        """The item with this id, then those with these words in their title, by popularity."""
        with self._lock:
            column, exact = self._model.items.column, self._item_row(text, 0)
            events, shown = column(Item.weighted_events), column(Item.known) > column(Item.hidden)
            found = (i for i in {exact, *self._catalogue.titled(text)} if shown[i])
            best = heapq.nlargest(_count(n), found, key=lambda i: (i == exact, events[i], -i))
            return [self._listed(item, float(events[item])) for item in best]

    def counts(self) -> Counts:
        with self._lock:
            totals = self._model.totals
            counted = {
                name: getattr(totals, name)
                for name in Counts.__struct_fields__
                if name in totals.fields
            }
            return Counts(**counted, stream_time=self._model.clock.stream_time)

    def drift(self) -> Drift:
        with self._lock:
            return drift.report(self._model)

    def concepts(
        self, matrix: Literal["activity", "taste"] = "activity", poles: int = 5
    ) -> list[Concept]:
        """The singular directions of one of the two matrices, as of the last refit."""
        with self._lock:
            return concepts(self._model, matrix, _count(poles), self._listed)

    def stored_events(self) -> Iterator[EventBatch]:
        """Events that give a new model the same catalogue and history. Learn nothing meanwhile."""
        return stored_events(self._store, self._catalogue)

    def erasures(self) -> Erasures:
        """Who has been erased and when, as keyed hashes, for `Recommender.adopt`."""
        with self._lock:
            rows = np.flatnonzero(self._model.users.column(User.follows_erasure))
            return self._users.erasures(rows.tolist())

    def holds_id(self, user: str) -> bool:
        """Whether the user's id stands in the model as it is, and not just as a hash."""
        return user in self._users.rows

    def _checked_user_row(self, user: Id | None) -> int:
        return 0 if user is None else self._user_row(check_id(user, "user"), 0)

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

    def _best(
        self, n: int, filters: Filters, find: Callable[..., int], *arguments: object
    ) -> list[tuple[int, float, float]]:
        """The rows, scores and ratings of the best items, by a kernel of `queries.py`."""
        ranker, excluded, allowed = self._ranker, 0, ALL_ITEMS
        n = min(_count(n), len(self._items.names))
        if filters:
            chosen = select(filters, self._items, self._catalogue)
            if chosen.excluded is not None:
                excluded = _put(ranker.marks.excluded, chosen.excluded)
            if chosen.candidates is not None:
                allowed = _put(ranker.marks.allowed, chosen.candidates)
        if n == 0:
            return []
        ranker.reserve(n)
        while (found := find(self._queries, n, excluded, allowed, *arguments)) == INDEX_IS_LOOSE:
            self._index.sort()
        best: list[tuple[int, float, float]] = ranker.listed.array[:found].tolist()
        return best

    def _reasons_for_rating(self, given: list[str]) -> list[Reason]:
        """The profile's entries with the largest contributions, either way."""
        parts = self._queries.contributions.array[: self._profile.subject.entries]
        largest = np.argsort(-np.abs(parts), kind="stable")[:REASONS].tolist()
        return [self._reason(at, parts[at], given) for at in largest if parts[at]]

    def _explain_list(self, listed: Recommendations, given: list[str]) -> None:
        self._queries.parts.reserve(size := len(listed) * reasons.COLUMNS)
        queries.explain_list(self._queries, len(listed))
        table = self._queries.parts.array[:size].reshape(-1, reasons.COLUMNS)
        for entry, parts in zip(listed, table, strict=True):
            found: dict[str, Reason] = {}
            for place in np.argsort(-parts, kind="stable").tolist():
                if parts[place] < reasons.SMALLEST or len(found) == REASONS:
                    break
                if place == reasons.OWN_COLUMN:
                    reason = Reason(entry.item, None, float(parts[place]), entry.title)
                else:
                    reason = self._reason(self._profile.order[place], parts[place], given)
                found.setdefault(reason.item, reason)
            entry.because = list(found.values())

    def _reason(self, at: int, part: float, given: list[str]) -> Reason:
        entry = self._profile.entries[at]
        # Given ratings come first among the entries, from the last backwards.
        name = self._items.names[item] if (item := entry.item) else given[-1 - at]
        rating = entry.value if entry.kind == RATED else None
        return Reason(name, rating, float(part), self._catalogue.titles.get(item))


def _put(table: Rows[int], rows: NDArray[np.int32]) -> int:
    table.reserve(len(rows))
    table.array[: len(rows)] = rows
    return len(rows)


def _count(n: Any) -> int:
    if (type(n) is int or (isinstance(n, Integral) and not isinstance(n, bool))) and int(n) >= 0:
        return int(n)
    raise InvalidInput(f"n must be a whole number, 0 or more, not {n!r}")
