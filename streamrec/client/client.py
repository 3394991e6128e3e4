"""The client's methods, which mirror `Recommender`'s."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from streamrec import api
from streamrec.checkpoint.redis_url import is_redis_url
from streamrec.client.answers import NotYetApplied, read_answer
from streamrec.client.http import HttpTransport
from streamrec.errors import InvalidInput
from streamrec.events.fields import check_id, check_rating, check_timestamp
from streamrec.events.schema import Event
from streamrec.model.filters import Filters, Id, checked

if TYPE_CHECKING:
    from streamrec.client.queue import QueueTransport

A = TypeVar("A")
Time = float | str | datetime
Ratings = Mapping[str, float] | Mapping[int, float]


class Client(AbstractContextManager["Client"]):
    """Queries a worker at `http://...`, or any worker of `model` through `redis://...`.

    Threads may share one. It raises `InvalidInput` for a request that a worker refuses,
    `Unavailable` where trying again may help, and otherwise `StreamrecError`.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        model: str = "default",
        timeout: float = 30.0,
    ) -> None:
        self._transport: HttpTransport | QueueTransport
        if is_redis_url(url):
            from streamrec.client import queue  # redis-py is slow to import

            self._transport = queue.QueueTransport(url, model, timeout)
        else:
            self._transport = HttpTransport(url, api_key, timeout)

    def predict(
        self,
        user: Id | None,
        item: Id,
        timestamp: Time | None = None,
        *,
        ratings: Ratings | None = None,
        explain: bool = False,
    ) -> api.PredictAnswer:
        """`ratings` stand for an anonymous visitor's history, or are laid over the user's."""
        if user is not None and ratings is None:
            pair = {"user": check_id(user, "user"), "item": check_id(item, "item")}
            return self._ask(
                "predict", api.PredictAnswer, **pair, timestamp=timestamp, explain=explain or None
            )
        answer = self.predict_many([(user, item)], timestamp, ratings=ratings, explain=explain)
        return api.PredictAnswer.of(answer.predictions[0], answer.version)

    def predict_many(
        self,
        pairs: Iterable[tuple[Id | None, Id]],
        timestamp: Time | None = None,
        *,
        ratings: Ratings | None = None,
        explain: bool = False,
    ) -> api.PredictManyAnswer:
        return self._ask(
            "predict_many",
            api.PredictManyAnswer,
            pairs=[(_user(user), check_id(item, "item")) for user, item in pairs],
            timestamp=timestamp,
            ratings=_ratings(ratings),
            explain=explain,
        )

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        timestamp: Time | None = None,
        ratings: Ratings | None = None,
        include_seen: bool = False,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> api.RecommendAnswer:
        """The answer can be iterated over, and has `items`, `source` and `version`."""
        return self._ask(
            "recommend",
            api.RecommendAnswer,
            user=_user(user),
            n=n,
            timestamp=timestamp,
            ratings=_ratings(ratings),
            include_seen=include_seen,
            explain=explain,
            **_sent(filters),
        )

    def similar(
        self,
        item: Id,
        n: int = 10,
        **filters: Unpack[Filters],
    ) -> api.ItemsAnswer:
        return self._ask(
            "similar", api.ItemsAnswer, item=check_id(item, "item"), n=n, **_sent(filters)
        )

    def ratings(self, user: Id, n: int | None = None) -> api.RatingsAnswer:
        return self._ask("ratings", api.RatingsAnswer, user=check_id(user, "user"), n=n)

    def search(self, text: str, n: int = 10) -> api.ItemsAnswer:
        return self._ask("search", api.ItemsAnswer, text=text, n=n)

    def concepts(
        self, matrix: Literal["activity", "taste"] = "activity", poles: int = 5
    ) -> api.ConceptsAnswer:
        return self._ask("concepts", api.ConceptsAnswer, matrix=matrix, poles=poles)

    def rejections(self) -> api.RejectionsAnswer:
        return self._ask("rejections", api.RejectionsAnswer)

    def status(self) -> api.Status:
        return self._ask("status", api.Status)

    def rate(
        self,
        user: Id,
        item: Id,
        rating: float,
        timestamp: Time | None = None,
        *,
        wait: bool = False,
    ) -> api.WriteAnswer:
        event = {"user": user, "item": item, "rating": rating, "timestamp": timestamp}
        return self.send(event, wait=wait)

    def send(
        self,
        events: Mapping[str, Any] | Event | Iterable[Mapping[str, Any] | Event],
        *,
        wait: bool = False,
    ) -> api.WriteAnswer:
        """Write one event or several, all or none. With `wait`, the next query reflects them."""
        content = events if isinstance(events, Mapping | Event) else list(events)
        data = self._http().post("/v1/events?wait=true" if wait else "/v1/events", content)
        answer = read_answer(data, api.WriteAnswer, self._transport.location)
        if wait and not answer.applied:
            raise NotYetApplied("The events are stored but not learned yet. Is a learner running?")
        return answer

    def backup(self) -> Iterator[bytes]:
        """The bytes of a backup file of the worker's model. Needs the full key."""
        return self._http().download("/v1/backup")

    def close(self) -> None:
        self._transport.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, name: str, answer_type: type[A], **params: Any) -> A:
        given = {field: value for field, value in params.items() if value is not None}
        if "timestamp" in given:
            given["timestamp"] = check_timestamp(given["timestamp"])
        return read_answer(self._transport.ask(name, given), answer_type, self._transport.location)

    def _http(self) -> HttpTransport:
        if not isinstance(self._transport, HttpTransport):
            raise InvalidInput("The Redis queue answers queries only; use the worker's HTTP URL.")
        return self._transport


def _user(user: Id | None) -> str | None:
    return None if user is None else check_id(user, "user")


def _ratings(ratings: Ratings | None) -> dict[str, float] | None:
    if ratings is None:
        return None
    return {check_id(item, "item"): check_rating(rating) for item, rating in ratings.items()}


def _sent(filters: Filters) -> dict[str, list[str]]:
    """A lone string is one id or tag, not a list of its letters."""
    given: Mapping[str, Any] = checked(filters)
    return {
        name: [check_id(one, name) for one in ([values] if isinstance(values, str) else values)]
        for name, values in given.items()
        if values is not None
    }
