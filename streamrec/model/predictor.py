"""The model as a worker holds it: it answers queries and takes in the learner's changes."""

import heapq
import struct
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.events.batch import EventBatch
from streamrec.events.columns import id_column, pairs_from_columns
from streamrec.events.fields import check_id, check_rating, check_timestamp
from streamrec.linalg.tables import raw
from streamrec.model import drift, layout, queries
from streamrec.model.concepts import concepts
from streamrec.model.export import stored_events
from streamrec.model.ids import Erasures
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
from streamrec.model.settings import ModelSettings
from streamrec.model.state import State
from streamrec.model.store import Store, settings_of
from streamrec.model.threads import guard_from_forks
from streamrec.model.top_n import sort_index

Id = str | int
REASONS = 5

_write_pair = struct.Struct("=iid").pack_into
_read_prediction = struct.Struct("=16xddd??").unpack_from
_PAIRS_AT_ONCE = 8192


class Predictor:
    """Safe to share between threads, which take turns. An unknown id is an answer, not an error."""

    def __init__(self, settings: ModelSettings | None = None) -> None:
        self.settings = settings or ModelSettings()
        self._store = self._new_store()
        self._model, self._work = self._store.model, self._store.model.work
        self._user_row, self._item_row = self._store.users.rows.get, self._store.items.rows.get
        self._work.reserve("pairs", _PAIRS_AT_ONCE)
        self._pairs = self._work.pairs.view(np.uint8).data
        self._lock = threading.RLock()
        guard_from_forks(self)

    def _new_store(self) -> Store:
        return Store(self.settings)

    def _come_to_rest(self) -> None:
        """Wait for work on other threads, which a forked child would not have."""

    @cached_property
    def _predict_pairs(self) -> Any:
        return self._model.entry(queries.predict_pairs, 0, 0)

    @cached_property
    def _best_items(self) -> Any:
        return self._model.entry(queries.best_items, 0, 0, 0.0, 0, 0, 0, 0, False)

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
            self._store.apply(change)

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
            _write_pair(self._pairs, 0, row, column, time)
            if ratings is None and not explain:
                self._predict_pairs(self._model, 1, 0)
                return Prediction(*_read_prediction(self._pairs))
            names = self._give(ratings)
            self._predict_pairs(self._model, 1, len(names))
            prediction = Prediction(*_read_prediction(self._pairs))
            if explain:
                queries.explain_prediction(self._model)
                prediction.because = self._reasons(names, either_way=True)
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
        answers = np.empty(len(items), self._work.pairs.dtype)
        opaque, pairs = raw(answers), raw(self._work.pairs)
        with self._lock:
            answers["user"] = 0 if is_anonymous else self._store.users.look_up(users)
            answers["item"], answers["time"] = self._store.items.look_up(items), times
            order = np.argsort(answers["user"], kind="stable")
            given = len(self._give(ratings))
            for start in range(0, len(order), _PAIRS_AT_ONCE):
                piece = order[start : start + _PAIRS_AT_ONCE]
                pairs[: len(piece)] = opaque[piece]
                self._predict_pairs(self._model, len(piece), given)
                opaque[piece] = pairs[: len(piece)]
        return list(map(Prediction, *(answers[name].tolist() for name in answers.dtype.names[3:])))

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        timestamp: Any = None,
        ratings: Mapping[Any, float] | None = None,
        only: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        tags: Iterable[str] | None = None,
        include_seen: bool = False,
        explain: bool = False,
    ) -> Recommendations:
        """The best items, among `only`, outside `exclude`, and with one of `tags`."""
        time, listed = check_timestamp(timestamp), Recommendations()
        with self._lock:
            row = self._checked_user_row(user)
            given = self._give(ratings)
            best = self._search(
                row, 0, time, n, len(given), only, exclude, tags, bool(include_seen)
            )
            names, title = self._store.items.names, self._store.catalogue.titles.get
            listed += [
                Recommendation(names[i], score, rating, title(i)) for i, score, rating in best
            ]
            if self._work.query["entries"]:
                listed.source = "personal"
            if explain:
                for entry, (item, _, _) in zip(listed, best, strict=True):
                    queries.explain_ranking(self._model, row, item, time)
                    entry.because = self._reasons(given, either_way=False)
        return listed

    def similar(
        self,
        item: Id,
        n: int = 10,
        *,
        only: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        tags: Iterable[str] | None = None,
    ) -> list[SimilarItem]:
        """The items most like this one in audience, taste and content; none for an unknown one."""
        with self._lock:
            row = self._item_row(check_id(item, "item"), 0)
            best = self._search(0, row, 0.0, n, 0, only, exclude, tags, True)
            if not self._model.items["known"][row]:
                return []
            return [self._listed(other, min(score, 1.0)) for other, score, _ in best]

    def ratings(self, user: Id) -> list[StoredRating]:
        """A user's ratings, the newest first."""
        with self._lock:
            row = self._user_row(check_id(user, "user"), 0)
            self._work.reserve("candidates", int(self._model.users["ratings"][row]))
            count = queries.list_ratings(self._model, row)
            slots = self._model.slots[self._work.candidates[:count]]
            slots = slots[np.argsort(-slots["time"], kind="stable")][["item", "value", "time"]]
            names, title = self._store.items.names, self._store.catalogue.titles.get
            return [
                StoredRating(names[i], value, time, title(i)) for i, value, time in slots.tolist()
            ]

    def search(self, text: str, n: int = 10) -> list[SimilarItem]:
        """The item with this id, then those with these words in their title, by popularity."""
        with self._lock:
            items, exact = self._model.items, self._item_row(text, 0)
            mass, shown = items["activity_mass"], items["known"] > items["hidden"]
            found = (i for i in {exact, *self._store.catalogue.titled(text)} if shown[i])
            best = heapq.nlargest(_count(n), found, key=lambda i: (i == exact, mass[i], -i))
            return [self._listed(item, float(mass[item])) for item in best]

    def counts(self) -> Counts:
        with self._lock:
            return Counts(*self._model.totals[list(Counts.__struct_fields__)].item())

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
        return stored_events(self._store)

    def erasures(self) -> Erasures:
        """Who has been erased and when, as keyed hashes, for `Recommender.adopt`."""
        with self._lock:
            rows = self._model.users[: len(self._store.users.names)]
            return self._store.users.erasures(np.flatnonzero(rows["returning"]).tolist())

    def _checked_user_row(self, user: Id | None) -> int:
        return 0 if user is None else self._user_row(check_id(user, "user"), 0)

    def _listed(self, item: int, score: float) -> SimilarItem:
        return SimilarItem(
            self._store.items.names[item], score, self._store.catalogue.titles.get(item)
        )

    def _give(self, ratings: Mapping[Any, float] | None) -> list[str]:
        """Put a request's ratings in the workspace. Returns their items' ids."""
        if ratings is None:
            return []
        if not isinstance(ratings, Mapping):
            raise InvalidInput("ratings must map items to ratings")
        checked = {
            check_id(i, "item"): check_rating(r, self.settings.scale) for i, r in ratings.items()
        }
        checked = dict(sorted(checked.items()))  # so that their order cannot matter
        self._work.reserve("given", len(checked))
        given = self._work.given[: len(checked)]
        given["item"], given["value"] = self._store.items.look_up(checked), list(checked.values())
        given["kind"] = layout.RATED
        return list(checked)

    def _search(
        self,
        user: int,
        like: int,
        time: float,
        n: int,
        given: int,
        only: Iterable[Id] | None,
        exclude: Iterable[Id] | None,
        tags: Iterable[str] | None,
        include_seen: bool,
    ) -> list[tuple[int, float, float]]:
        model, work, items = self._model, self._work, len(self._store.items.names)
        n, excluded, candidates = min(_count(n), items), 0, None
        if exclude is not None:
            excluded = self._put(
                "excluded", self._store.items.look_up(id_column("exclude", exclude))
            )
        if only is not None:
            candidates = self._store.items.look_up(id_column("only", only))
        if tags is not None and (
            tags := id_column("tags", [tags] if isinstance(tags, str) else tags)
        ):
            tagged = self._store.catalogue.with_any_of(tags)
            candidates = tagged if candidates is None else candidates[np.isin(candidates, tagged)]
        if n == 0:
            work.query["entries"] = 0
            return []
        if n > len(work.best):
            work.reserve("best", n)
        if candidates is None and model.index.state["widenings"] > 4 * items:
            sort_index(model)
        count = -1 if candidates is None else self._put("candidates", candidates)
        found = self._best_items(model, user, like, time, n, given, excluded, count, include_seen)
        best: list[tuple[int, float, float]] = work.best[:found].tolist()
        return best

    def _put(self, name: str, rows: NDArray[np.int32]) -> int:
        self._work.reserve(name, len(rows))
        getattr(self._work, name)[: len(rows)] = rows
        return len(rows)

    def _reasons(self, given: list[str], *, either_way: bool) -> list[Reason]:
        """The gathered entries with the largest contributions."""
        parts = self._work.contributions[: self._work.query["entries"]]
        sizes = np.abs(parts) if either_way else parts
        reasons = []
        for at in np.argsort(-sizes, kind="stable")[:REASONS].tolist():
            item, kind, value = self._work.entries[["item", "kind", "value"]][at].item()
            if sizes[at] > 0:
                # Given ratings come first among the entries, from the last backwards.
                name = self._store.items.names[item] if item else given[-1 - at]
                rating = value if kind == layout.RATED else None
                reasons.append(
                    Reason(name, rating, float(parts[at]), self._store.catalogue.titles.get(item))
                )
        return reasons


def _count(n: Any) -> int:
    if (type(n) is int or (isinstance(n, Integral) and not isinstance(n, bool))) and int(n) >= 0:
        return int(n)
    raise InvalidInput(f"n must be a whole number, 0 or more, not {n!r}")
