"""The client's writes, which mirror `Recommender`'s. With `wait`, the next query reflects them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from streamrec.api import WriteAnswer
from streamrec.client.answers import NotYetApplied
from streamrec.client.values import as_sent
from streamrec.events.fields import check_action, check_description
from streamrec.events.schema import Event
from streamrec.model.filters import Id

Time = float | str | datetime

_EVENTS_AT_ONCE = 2_000  # with the longest ids, they still fit in one body


class Writes(ABC):
    def rate(
        self,
        user: Id | None,
        item: Id,
        rating: float,
        timestamp: Time | None = None,
        *,
        session: Id | None = None,
        wait: bool = False,
    ) -> WriteAnswer:
        return self._send_one("rate", locals())

    def interact(
        self,
        user: Id | None = None,
        item: Id | None = None,
        weight: float | None = None,
        timestamp: Time | None = None,
        *,
        action: str | None = None,
        session: Id | None = None,
        items: Iterable[Id] | None = None,
        wait: bool = False,
    ) -> WriteAnswer:
        """A view, a cart, a purchase or a dislike, of one item or of an order's `items`."""
        check_action(action)  # a worker would learn the event without it
        return self._send_one("interact", locals())

    def interact_many(
        self,
        users: Any,
        items: Any,
        weights: Any = None,
        timestamps: Any = None,
        *,
        actions: Any = None,
        wait: bool = False,
    ) -> WriteAnswer:
        """From lists, arrays or data-frame columns of any length. None is sent if one is bad.

        They are sent in parts, so give timestamps if you would send them again after an error.
        """
        from streamrec.events import columns  # numpy is slow to import

        batch = columns.interactions_from_columns(users, items, weights, timestamps, actions)
        for start in range(0, len(batch) or 1, _EVENTS_AT_ONCE):
            part = columns.slice_batch(batch, start, start + _EVENTS_AT_ONCE)
            answer = self._write(columns.events_from_batch(part), wait)
        return _awaited(WriteAnswer(len(batch), answer.applied, answer.version), wait)

    def merge(
        self, session: Id, user: Id, timestamp: Time | None = None, *, wait: bool = False
    ) -> WriteAnswer:
        """The visitor has logged in: the session's history becomes the user's."""
        return self._send_one("merge", locals())

    def retract(
        self,
        user: Id | None = None,
        item: Id | None = None,
        timestamp: Time | None = None,
        *,
        session: Id | None = None,
        items: Iterable[Id] | None = None,
        wait: bool = False,
    ) -> WriteAnswer:
        """Take back the interactions with an item, as after a refund."""
        return self._send_one("retract", locals())

    def describe(
        self,
        item: Id,
        title: str | None = None,
        tags: Iterable[str] | None = None,
        hidden: bool | None = None,
        attributes: Mapping[str, Any] | None = None,
        *,
        wait: bool = False,
    ) -> WriteAnswer:
        """None leaves a field as it was. Attributes are merged by name, and None clears one."""
        described = check_description(title, tags, hidden, attributes)._asdict()
        return self._send_one("item", {"item": item, "wait": wait} | described)

    def send(
        self,
        events: Mapping[str, Any] | Event | Iterable[Mapping[str, Any] | Event],
        *,
        wait: bool = False,
    ) -> WriteAnswer:
        """Write one event or several, all or none."""
        content = events if isinstance(events, Mapping | Event) else list(events)
        return _awaited(self._write(content, wait), wait)

    def _send_one(self, kind: str, arguments: Mapping[str, Any]) -> WriteAnswer:
        return self.send({"type": kind} | as_sent(arguments, "wait"), wait=arguments["wait"])

    @abstractmethod
    def _write(self, content: object, wait: bool) -> WriteAnswer: ...


def _awaited(answer: WriteAnswer, wait: bool) -> WriteAnswer:
    if wait and not answer.applied:
        raise NotYetApplied("The events are stored but not learned yet. Is a learner running?")
    return answer
