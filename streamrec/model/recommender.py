"""The whole model: what the learner runs, and what a program with no servers uses."""

import struct
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import Description, EventBatch, Kind
from streamrec.events.columns import batch_from_columns, batch_from_events
from streamrec.events.fields import (
    check_description,
    check_id,
    check_rating,
    check_timestamp,
    check_weight,
)
from streamrec.events.schema import Event
from streamrec.linalg.factors import Route
from streamrec.model import mending, rare_events
from streamrec.model.ids import Erasures
from streamrec.model.item_vectors import write_items
from streamrec.model.layout import INTERACTED, RATED, UNRATED, record
from streamrec.model.learner_store import EVENTS_AT_ONCE, SHARES, LearnerStore
from streamrec.model.learning import learn_events
from streamrec.model.predictor import Id, Predictor
from streamrec.model.refit import Refitter
from streamrec.model.settings import ModelSettings
from streamrec.model.state import LEARNER_ONLY, State
from streamrec.model.threads import Steps, run_in_whole_steps

PREQUENTIAL = record(rating="f8", std="f8", baseline="f8")
_write_event = struct.Struct("=iiddB?").pack_into


class Recommender(Predictor):
    """A model that learns from each event at once.

    It is a function of the sequence of events alone: neither the clock nor their batching matters.

    >>> model = Recommender()
    >>> model.learn_many(["ann", "ann", "bob"], ["alien", "heat", "alien"], [5, 4, 5])
    >>> [entry.item for entry in model.recommend("bob")]
    ['heat']
    """

    _store: LearnerStore

    def __init__(self, settings: ModelSettings | None = None) -> None:
        super().__init__(settings)
        self._tables = self._store.tables
        self._users, self._items = self._store.users, self._store.items
        self._inbox = self._tables.inbox.view(np.uint8).data
        self._refitter = Refitter(self._store)
        self._is_ready = self._has_shares = self._has_factors = True

    def _new_store(self) -> LearnerStore:
        return LearnerStore(self.settings)

    def _come_to_rest(self) -> None:
        self._refitter.wait()

    @cached_property
    def _learn_events(self) -> Any:
        return self._tables.entry(learn_events, 0, 0)

    @classmethod
    def rebuilt(cls, source: Predictor, settings: ModelSettings) -> Self:
        """A model with other settings, learned from what `source` holds."""
        model = cls(settings)
        rare_events.copy_erasures(source._store, model._store)
        for batch in source.stored_events():
            model.learn_batch(batch)
        model._model.totals["events"] = source.counts().events
        return model

    def learn(self, user: Id, item: Id, rating: float, timestamp: Any = None) -> None:
        """Learn a rating. It replaces the user's earlier rating of the item, unless it is older."""
        self._learn_one(RATED, user, item, check_rating(rating, self.settings.scale), timestamp)

    def learn_many(self, users: Any, items: Any, ratings: Any, timestamps: Any = None) -> None:
        """Learn ratings from lists, arrays or data-frame columns: all, or none if one is bad."""
        self.learn_batch(batch_from_columns(users, items, ratings, timestamps, self.settings.scale))

    def unrate(self, user: Id, item: Id, timestamp: Any = None) -> None:
        self._learn_one(UNRATED, user, item, 0.0, timestamp)

    def interact(self, user: Id, item: Id, weight: float = 1.0, timestamp: Any = None) -> None:
        """Learn a view or a purchase, which moves rankings and is no rating."""
        self._learn_one(INTERACTED, user, item, check_weight(weight), timestamp)

    def describe(
        self,
        item: Id,
        title: str | None = None,
        tags: Iterable[str] | None = None,
        hidden: bool | None = None,
    ) -> None:
        """Describe, hide or unhide an item. None leaves a field as it was."""
        self._learn_event(
            Event(
                "item",
                None,
                check_id(item, "item"),
                None,
                None,
                None,
                *check_description(title, tags, hidden),
            )
        )

    def erase_user(self, user: Id, timestamp: Any = None) -> None:
        """Forget a user. Their part in the factors lasts until `purge`."""
        time = check_timestamp(timestamp)
        self._learn_event(Event("erase_user", user=check_id(user, "user"), timestamp=time))

    def remove_item(self, item: Id, timestamp: Any = None) -> None:
        """Forget an item and its ratings, but for those dated after `timestamp`."""
        time = check_timestamp(timestamp)
        self._learn_event(Event("remove_item", item=check_id(item, "item"), timestamp=time))

    def purge(self) -> None:
        """Refit now, so that erased users and removed items leave no trace."""
        self._learn_event(Event("purge"))

    def adopt(self, erasures: Erasures) -> bool:
        """Apply and purge another model's `erasures()`. What the users did after them stays.

        Returns whether any of them was new to this model.
        """
        if (news := erasures.beyond(self.erasures())).times:
            self._change(self._adopt(news))
        return bool(news.times)

    def learn_batch(self, batch: EventBatch) -> None:
        """Learn events that have been checked already."""
        self._change(self._learn_batch(batch, None))

    def prequential(self, batch: EventBatch) -> NDArray[Any]:
        """Learn the events, predicting each rating first. Other events get NaN."""
        made = np.full(len(batch), np.nan, PREQUENTIAL)
        self._change(self._learn_batch(batch, made))
        made[batch.kinds != Kind.RATE] = np.nan
        return made

    def take_changes(self) -> State:
        """What has changed since the last call, for `apply` on a copy of the model."""
        self._complete()
        with self._lock:
            return self._store.take_changes()

    def snapshot(self) -> State:
        self._complete()
        with self._lock:
            return self._store.snapshot()

    def apply(self, change: State) -> None:
        with self._lock:
            super().apply(change)
            self._is_ready = False
            if "settings" in change:  # a snapshot, which from a worker has neither
                self._has_factors = f"{LEARNER_ONLY}schedule" in change
                self._has_shares = False
            self._has_shares |= SHARES in change
        if not self._has_factors:
            self._complete()

    def _complete(self) -> None:
        if not self._has_shares:
            self._change(())

    def _change(self, work: Iterable[None]) -> None:
        """Run a generator under the lock. It yields where an interruption may end it."""

        def steps() -> Steps:
            with self._lock:
                yield
                if not self._is_ready:
                    self._prepare()
                yield from work

        run_in_whole_steps(steps())

    def _prepare(self) -> None:
        """Get ready to learn, after taking in a snapshot or changes."""
        store, is_unsound = self._store, False
        if not self._has_shares:
            is_unsound = mending.is_unsound(self._model)
            mending.fill_shares(store)
        store.index_pairs()
        self._refitter = Refitter(store)
        if not self._has_factors and self._model.sizes["content"]:
            store.catalogue_fit.fit()
        if is_unsound or not self._has_factors:
            self._refitter.refit_afresh(relearn=is_unsound)
        self._refitter.resume()
        self._is_ready = self._has_shares = self._has_factors = True

    def _learn_event(self, event: Event) -> None:
        self.learn_batch(batch_from_events([event]))

    def _learn_one(self, kind: int, user: Id, item: Id, value: float, timestamp: Any) -> None:
        """The usual event takes one call of a kernel, which nothing can interrupt."""
        time, is_learned = check_timestamp(timestamp), False
        with self._lock:
            row = type(user) is str and self._user_row(user)
            column = type(item) is str and self._item_row(item)
            if not (row and column):  # an id that is found needs no check
                user, item = check_id(user, "user"), check_id(item, "item")
                row, column = (
                    self._users.row_unless_erased(user),
                    self._items.row_unless_erased(item),
                )
            if row and column and self._is_ready:
                _write_event(self._inbox, 0, row, column, value, time, kind, False)
                if self._learn_events(self._tables, 0, 1):
                    return
                is_learned = self._tables.progress["next"] == 1
        if is_learned:
            self._change(self._attend())
        else:
            kinds, values, times = (
                np.array([kind - RATED], np.uint8),
                np.array([value]),
                np.array([time]),
            )
            self.learn_batch(EventBatch(kinds, [str(user)], [str(item)], values, times))

    def _attend(self) -> Steps:
        self._learn_inbox(0)
        yield

    def _learn_batch(self, batch: EventBatch, made: NDArray[Any] | None) -> Steps:
        start = 0
        for rare in [*np.flatnonzero(batch.kinds > Kind.INTERACT).tolist(), len(batch)]:
            for piece in range(start, rare, EVENTS_AT_ONCE):
                self._learn_run(batch, slice(piece, min(piece + EVENTS_AT_ONCE, rare)), made)
                yield
            if rare < len(batch):
                self._learn_rare(batch, rare)
                yield
            start = rare + 1

    def _learn_run(self, batch: EventBatch, run: slice, made: NDArray[Any] | None) -> None:
        inbox = self._tables.inbox[: run.stop - run.start]
        inbox["user"] = self._users.rows_of(batch.users[run])
        inbox["item"] = self._items.rows_of(batch.items[run])
        inbox["value"], inbox["time"] = batch.values[run], batch.timestamps[run]
        inbox["kind"], inbox["wanted"] = batch.kinds[run] + RATED, made is not None
        self._learn_inbox(len(inbox))
        rare_events.settle_returns(self._store)
        if made is not None:
            made[run] = inbox[["rating", "std", "baseline"]]

    def _learn_inbox(self, stop: int) -> None:
        """Run the compiled loop, and do what it stops for, until it is through."""
        store, at = self._store, 0
        while not self._learn_events(self._tables, at, stop):
            at = int(self._tables.progress["next"])
            for matrix in store.matrices:
                if matrix.tables.slow["delta"]:
                    item = int(matrix.tables.slow["item"])
                    route = matrix.finish_revision(
                        store.shape, int(self._tables.schedule["revisions"])
                    )
                    if route is Route.CORE:
                        write_items(self._tables, item, item + 1)
                    elif route is Route.DECLINED:
                        self._model.totals["deferred_revisions"] += 1
                    else:
                        store.rewrite_factors()
            self._refitter.attend()
            store.make_room()

    def _learn_again(self, events: rare_events.Events) -> None:
        """Events that an erasure took along, although they are later. They were counted before."""
        for start in range(0, len(events), EVENTS_AT_ONCE):
            piece = events[start : start + EVENTS_AT_ONCE]
            self._tables.inbox[: len(piece)] = piece
            self._learn_inbox(len(piece))
        self._model.totals["events"] -= len(events)
        rare_events.settle_returns(self._store)

    def _learn_rare(self, batch: EventBatch, at: int) -> None:
        store, kind, time = self._store, batch.kinds[at], float(batch.timestamps[at])
        self._model.totals["events"] += 1
        if kind == Kind.ITEM:
            description = batch.descriptions.get(at) or Description()
            rare_events.describe(store, batch.items[at], description, time)
        elif kind == Kind.ERASE_USER:
            rare_events.erase_user(store, batch.users[at], time)
        elif kind == Kind.REMOVE_ITEM:
            self._learn_again(rare_events.remove_item(store, batch.items[at], time))
        else:
            self._purge()

    def _adopt(self, erasures: Erasures) -> Steps:
        unpurged = self._model.totals["unpurged_erasures"].item()
        self._learn_again(rare_events.adopt(self._store, erasures))
        if self._model.totals["unpurged_erasures"] > unpurged:
            self._purge()
        yield

    def _purge(self) -> None:
        if self._store.catalogue_fit.tables.progress["changes"]:
            self._store.catalogue_fit.fit()
        self._refitter.refit_afresh()
        self._model.totals["unpurged_erasures"] = 0
