"""The model as a worker holds it: it answers queries and takes in the learner's changes."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np

from streamrec.compiled.tables import Rows, raw
from streamrec.events.batch import EventBatch
from streamrec.events.columns import pairs_from_columns
from streamrec.events.fields import check_id, check_timestamp
from streamrec.model import queries
from streamrec.model.export import stored_events
from streamrec.model.factors.concepts import concepts
from streamrec.model.filters import Id
from streamrec.model.holder import REASONS
from streamrec.model.learning import drift
from streamrec.model.lookups import Lookups
from streamrec.model.pages import Pages
from streamrec.model.queries import PAIRS_AT_ONCE, Pair
from streamrec.model.results import (
    Concept,
    Counts,
    Drift,
    Prediction,
    Reason,
)
from streamrec.model.rules.checking import whole_number
from streamrec.model.storage.ids import Erasures
from streamrec.model.storage.records import User

_ANSWER = Pair.rating, Pair.std, Pair.baseline, Pair.known_user, Pair.known_item
_write_pair = Pair.packing(Pair.user, Pair.item, Pair.time).pack_into
_read_answer = Pair.packing(*_ANSWER).unpack_from


class Predictor(Pages, Lookups):
    """Safe to share between threads, which take turns. An unknown id is an answer, not an error."""

    @cached_property
    def _predict_pairs(self) -> Callable[..., None]:
        return self._queries.entry(queries.predict_pairs, 0, 0)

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
            row = (type(user) is str and self._user_row(user)) or self._visitor_row(user)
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
            return concepts(self._model, matrix, whole_number("poles", poles), self._listed)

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

    def _reasons_for_rating(self, given: list[str]) -> list[Reason]:
        """The profile's entries with the largest contributions, either way."""
        parts = self._queries.contributions.array[: self._profile.subject.entries]
        largest = np.argsort(-np.abs(parts), kind="stable")[:REASONS].tolist()
        return [self._reason(at, parts[at], given) for at in largest if parts[at]]
