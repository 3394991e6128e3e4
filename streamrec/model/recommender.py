"""The whole model: what the learner runs, and what a program with no servers uses."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, Self, assert_never

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamrec.compiled.records import Float64, Record
from streamrec.errors import InvalidInput
from streamrec.events import schema
from streamrec.events.batch import Description, EventBatch, Kind
from streamrec.events.columns import (
    batch_from_columns,
    batch_from_events,
    interactions_from_columns,
)
from streamrec.events.fields import (
    check_action,
    check_description,
    check_id,
    check_items,
    check_rating,
    check_timestamp,
    check_weight,
    past_limit,
    user_and_session,
    visitor_key,
)
from streamrec.events.limits import MAX_ATTRIBUTES
from streamrec.events.schema import CODE_OF
from streamrec.model.export import SLOT_KINDS
from streamrec.model.filters import Id
from streamrec.model.items.content import ContentFit
from streamrec.model.learning import erasure_events, mending, merging
from streamrec.model.learning.descriptions import describe
from streamrec.model.learning.learner import EVENTS_AT_ONCE, SHARES, Event, Learner
from streamrec.model.learning.loop import Outcome, learn_events
from streamrec.model.learning.upkeep import Upkeep
from streamrec.model.predictor import Predictor
from streamrec.model.settings import ModelSettings
from streamrec.model.state import LEARNER_ONLY, State
from streamrec.model.storage.finite import require_finite
from streamrec.model.storage.format_1 import is_format_1
from streamrec.model.storage.ids import Erasures
from streamrec.model.storage.records import EMPTY
from streamrec.model.threads import Steps, run_in_whole_steps

_write_event = Event.packing(
    Event.user,
    Event.item,
    Event.value,
    Event.time,
    Event.kind,
    Event.actions,
    Event.wants_prediction,
).pack_into
_SLOT_KINDS = np.full(max(Kind) + 1, EMPTY, np.uint8)
_SLOT_KINDS[[*SLOT_KINDS]] = [*SLOT_KINDS.values()]
_DONE = Outcome.DONE.value


class Prequential(Record):
    rating: Float64
    std: Float64
    baseline: Float64


class Recommender(Predictor):
    """A model that learns from each event at once.

    It is a function of the sequence of events alone: neither the clock nor their batching matters.

    >>> model = Recommender()
    >>> model.learn_many(["ann", "ann", "bob"], ["alien", "heat", "alien"], [5, 4, 5])
    >>> [entry.item for entry in model.recommend("bob")]
    ['heat']
    """

    def __init__(self, settings: ModelSettings | None = None) -> None:
        super().__init__(settings)
        self._learner = Learner(self.settings, self._queries.ranker)
        content = ContentFit(self._store, self._catalogue)
        self._upkeep = Upkeep(self._learner, self._store, content, self._index)
        self._first_event = self._learner.inbox.array.view(np.uint8).data
        self._is_ready = self._has_shares = self._has_factors = self._has_links = True

    def _come_to_rest(self) -> None:
        self._upkeep.wait()

    @cached_property
    def _learn_events(self) -> Callable[..., int]:
        return self._learner.entry(learn_events, 0, 0)

    @classmethod
    def rebuilt(cls, source: Predictor, settings: ModelSettings) -> Self:
        """A model with other settings, learned from what `source` holds."""
        model = cls(settings)
        erasure_events.copy_erasures(source._store, model._store)
        for batch in source.stored_events():
            model.learn_batch(batch)
        mending.copy_repeats(source._store, model._store, model._learner)
        model._model.totals.events = source.counts().events
        return model

    def learn(
        self,
        user: Id | None,
        item: Id,
        rating: float,
        timestamp: Any = None,
        *,
        session: Id | None = None,
    ) -> None:
        """Learn a rating. It replaces the user's earlier rating of the item, unless it is older."""
        rating = check_rating(rating, self.settings.scale)
        self._learn_one(Kind.RATE, user, session, item, rating, timestamp)

    def learn_many(self, users: Any, items: Any, ratings: Any, timestamps: Any = None) -> None:
        """Learn ratings from lists, arrays or data-frame columns: all, or none if one is bad."""
        self.learn_batch(batch_from_columns(users, items, ratings, timestamps, self.settings.scale))

    def unrate(
        self, user: Id | None, item: Id, timestamp: Any = None, *, session: Id | None = None
    ) -> None:
        self._learn_one(Kind.UNRATE, user, session, item, 0.0, timestamp)

    def interact(
        self,
        user: Id | None = None,
        item: Id | None = None,
        weight: float | None = None,
        timestamp: Any = None,
        *,
        action: str | None = None,
        session: Id | None = None,
        items: Collection[Id] | None = None,
    ) -> None:
        """Learn a view, a cart, a purchase or a dislike, of an item or of an order's `items`.

        It moves rankings and is no rating. The action gives the default weight.
        """
        action = action if action is None else check_action(action)
        weight = check_weight(weight, action)
        if items is None:
            self._learn_one(Kind.INTERACT, user, session, item, weight, timestamp, CODE_OF[action])
        else:
            order = _order(user, session, item, items, timestamp)
            self._learn_event(replace(order, type="interact", weight=weight, action=action))

    def interact_many(
        self,
        users: Any,
        items: Any,
        weights: Any = None,
        timestamps: Any = None,
        *,
        actions: Any = None,
    ) -> None:
        """Like `learn_many`. `actions` is a column too, or one action for all."""
        self.learn_batch(interactions_from_columns(users, items, weights, timestamps, actions))

    def retract(
        self,
        user: Id | None = None,
        item: Id | None = None,
        timestamp: Any = None,
        *,
        session: Id | None = None,
        items: Collection[Id] | None = None,
    ) -> None:
        """Take back all interactions with an item, as after a refund. A rating stays."""
        if items is None:
            self._learn_one(Kind.RETRACT, user, session, item, 0.0, timestamp)
        else:
            self._learn_event(
                replace(_order(user, session, item, items, timestamp), type="retract")
            )

    def merge(self, session: Id, user: Id, timestamp: Any = None) -> None:
        """After a login: the session's history and its further events become the user's."""
        session, user = check_id(session, "session"), check_id(user, "user")
        time = check_timestamp(timestamp)
        self._learn_event(schema.Event("merge", user, session=session, timestamp=time))

    def describe(
        self,
        item: Id,
        title: str | None = None,
        tags: Iterable[str] | None = None,
        hidden: bool | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        """Describe, hide or unhide an item. None leaves a field as it was.

        Attributes are merged by name, and a value of None clears one.
        """
        name, said = check_id(item, "item"), check_description(title, tags, hidden, attributes)
        if changes := said.attributes:
            with self._lock:
                held = self._catalogue.attributes.of(self._item_row(name, 0))
            if past_limit(held, changes):
                raise InvalidInput(f"an item may have {MAX_ATTRIBUTES} attributes")
        self._learn_event(schema.Event("item", item=name, **said._asdict()))

    def erase_user(
        self, user: Id | None = None, timestamp: Any = None, *, session: Id | None = None
    ) -> None:
        """Forget a user and their merged sessions, or one session.

        Their part in the factors lasts to a `purge`.
        """
        if user is not None and session is not None:
            raise InvalidInput("erase a user or a session, not both at once")
        event = schema.Event("erase_user", timestamp=check_timestamp(timestamp))
        event.user, event.session = user_and_session(_visitor(user, session))
        self._learn_event(event)

    def remove_item(self, item: Id, timestamp: Any = None) -> None:
        """Forget an item and its ratings, but for those dated after `timestamp`."""
        time = check_timestamp(timestamp)
        self._learn_event(schema.Event("remove_item", item=check_id(item, "item"), timestamp=time))

    def purge(self) -> None:
        """Refit now, so that erased users and removed items leave no trace."""
        self._learn_event(schema.Event("purge"))

    def adopt(self, erasures: Erasures) -> bool:
        """Apply and purge another model's `erasures()`. What the users did after them stays.

        Returns whether any of them was new to this model.
        """
        if (news := erasures.beyond(self.erasures())).times:
            self._change(self._adopt(news))
        return bool(news.times)

    def learn_batch(self, batch: EventBatch) -> list[str]:
        """Learn checked events. Returns the names of the attributes that found their item full."""
        left_out: list[str] = []
        self._change(self._learn_batch(batch, None, left_out))
        return left_out

    def prequential(self, batch: EventBatch) -> NDArray[Any]:
        """Learn the events, predicting each rating first. Other events get NaN."""
        made = np.full(len(batch), np.nan, Prequential.dtype)
        self._change(self._learn_batch(batch, made, []))
        made[batch.kinds != Kind.RATE] = np.nan
        return made

    def take_changes(self) -> State:
        """What has changed since the last call, for `apply` on a copy of the model."""
        self._complete()
        with self._lock:
            return require_finite(self._store.take_changes())

    def snapshot(self) -> State:
        self._complete()
        with self._lock:
            return require_finite(self._store.snapshot())

    def apply(self, change: State) -> None:
        with self._lock:
            super().apply(change)
            self._is_ready = False
            if "settings" in change:  # a snapshot, which from a worker has neither
                self._has_factors = f"{LEARNER_ONLY}schedule" in change
                self._has_shares = False
            self._has_shares |= SHARES in change
            # What a learner of format 2 has linked follows the last change of format 1.
            self._has_links = not is_format_1(change)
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
                    self._upkeep.prepare(
                        has_shares=self._has_shares,
                        has_factors=self._has_factors,
                        has_links=self._has_links,
                    )
                    self._is_ready = self._has_shares = self._has_factors = self._has_links = True
                yield from work

        run_in_whole_steps(steps())

    def _learn_event(self, event: schema.Event) -> None:
        self.learn_batch(batch_from_events([event]))

    def _learn_one(
        self,
        kind: Kind,
        user: Id | None,
        session: Id | None,
        item: Id | None,
        value: float,
        timestamp: Any,
        action: int = 0,
    ) -> None:
        """The usual event takes one call of a kernel, which nothing can interrupt."""
        time, is_learned = check_timestamp(timestamp), False
        with self._lock:
            row = type(user) is str and self._user_row(user)
            column = type(item) is str and self._item_row(item)
            if not (row and column):  # an id that is found needs no check
                user, item = _visitor(user, session), check_id(item, "item")
                row, column = (
                    self._users.row_unless_erased(user),
                    self._items.row_unless_erased(item),
                )
            if row and column and self._is_ready:
                _write_event(
                    self._first_event,
                    0,
                    row,
                    column,
                    value,
                    time,
                    SLOT_KINDS[kind],
                    1 << action,
                    False,
                )
                if self._learn_events(self._learner, 0, 1) == _DONE:
                    return
                is_learned = self._learner.progress.next_event == 1
        if is_learned:
            self._change(self._do_upkeep())
        else:
            kinds, actions = np.array([[kind], [action]], np.uint8)
            columns = [str(user)], [str(item)], np.array([value]), np.array([time])
            self.learn_batch(EventBatch(kinds, *columns, actions=actions))

    def _do_upkeep(self) -> Steps:
        self._upkeep.learn_inbox(0)
        yield

    def _learn_batch(
        self, batch: EventBatch, made: NDArray[Any] | None, left_out: list[str]
    ) -> Steps:
        start, slot_kinds = 0, _SLOT_KINDS[batch.kinds]
        for rare in [*np.flatnonzero(slot_kinds == EMPTY).tolist(), len(batch)]:
            for first in range(start, rare, EVENTS_AT_ONCE):
                run = slice(first, min(first + EVENTS_AT_ONCE, rare))
                self._learn_run(batch, run, slot_kinds[run], made)
                yield
            if rare < len(batch):
                self._learn_rare(batch, rare, left_out)
                yield
            start = rare + 1

    def _learn_run(
        self, batch: EventBatch, run: slice, kinds: NDArray[np.uint8], made: NDArray[Any] | None
    ) -> None:
        inbox, count = self._learner.inbox, len(kinds)
        for field, values in (
            (Event.user, self._users.rows_of(batch.users[run])),
            (Event.item, self._items.rows_of(batch.items[run])),
            (Event.value, batch.values[run]),
            (Event.time, batch.timestamps[run]),
            (Event.kind, kinds),
            (Event.actions, 1 << batch.actions[run]),
            (Event.source, 0),
            (Event.wants_prediction, made is not None),
        ):
            inbox.column(field)[:count] = values
        self._upkeep.learn_inbox(count)
        erasure_events.settle_returns(self._store)
        if made is not None:
            made[run] = inbox.array[[*Prequential.fields]][:count]

    def _learn_rare(self, batch: EventBatch, at: int, left_out: list[str]) -> None:
        upkeep, time = self._upkeep, float(batch.timestamps[at])
        self._model.totals.events += 1
        match kind := Kind(batch.kinds[at]):
            case Kind.ITEM:
                said = batch.descriptions.get(at) or Description()
                left_out += describe(upkeep, batch.items[at], said, time)
            case Kind.ERASE_USER:
                erasure_events.erase_user(upkeep, batch.users[at], time)
            case Kind.REMOVE_ITEM:
                erasure_events.remove_item(upkeep, batch.items[at], time)
            case Kind.MERGE:
                merging.merge(upkeep, batch.items[at], batch.users[at], time)
            case Kind.PURGE:
                erasure_events.purge(upkeep)
            case Kind.RATE | Kind.UNRATE | Kind.INTERACT | Kind.RETRACT:
                raise AssertionError("the compiled loop learns these")
            case _:
                assert_never(kind)

    def _adopt(self, erasures: Erasures) -> Steps:
        unpurged = self._model.totals.unpurged_erasures
        erasure_events.adopt(self._upkeep, erasures)
        if self._model.totals.unpurged_erasures > unpurged:
            erasure_events.purge(self._upkeep)
        yield


def _visitor(user: Id | None, session: Id | None) -> str:
    if (key := visitor_key(user, session)) is None:
        raise InvalidInput("give a user or a session")
    return key


def _order(
    user: Id | None, session: Id | None, item: Id | None, items: Collection[Id], timestamp: Any
) -> schema.Event:
    if item is not None:
        raise InvalidInput("give item or items, not both")
    event = schema.Event(items=check_items(items), timestamp=check_timestamp(timestamp))
    event.user, event.session = user_and_session(_visitor(user, session))
    return event
