"""The client and its queries, which mirror `Recommender`'s."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from streamrec import api
from streamrec.checkpoint.redis_url import is_redis_url
from streamrec.client.answers import read_answer
from streamrec.client.http import HttpTransport
from streamrec.client.values import as_sent
from streamrec.client.writes import Time, Writes
from streamrec.errors import InvalidInput
from streamrec.model.filters import Filters, Id, checked

if TYPE_CHECKING:
    from streamrec.client.queue import QueueTransport

A = TypeVar("A")
Ratings = Mapping[str, float] | Mapping[int, float]


class Client(Writes, AbstractContextManager["Client"]):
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
            return self._call("predict", api.PredictAnswer, locals())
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
        return self._call("predict_many", api.PredictManyAnswer, locals())

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        session: Id | None = None,
        items: Iterable[Id] | None = None,
        timestamp: Time | None = None,
        ratings: Ratings | None = None,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> api.RecommendAnswer:
        """The answer can be iterated over, and has `items`, `source` and `version`."""
        return self._call("recommend", api.RecommendAnswer, locals())

    def similar(
        self,
        item: Id,
        n: int = 10,
        *,
        user: Id | None = None,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> api.ItemsAnswer:
        return self._call("similar", api.ItemsAnswer, locals())

    def together(
        self,
        items: Iterable[Id],
        n: int = 10,
        *,
        user: Id | None = None,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> api.ListAnswer:
        return self._call("together", api.ListAnswer, locals())

    def again(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> api.ListAnswer:
        return self._call("again", api.ListAnswer, locals())

    def latest(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> api.ListAnswer:
        return self._call("latest", api.ListAnswer, locals())

    def rank(
        self, items: Iterable[Id], user: Id | None = None, *, session: Id | None = None
    ) -> api.ListAnswer:
        return self._call("rank", api.ListAnswer, locals())

    def item(self, item: Id) -> api.ItemAnswer:
        return self._call("item", api.ItemAnswer, locals())

    def history(self, user: Id | None = None, *, session: Id | None = None) -> api.HistoryAnswer:
        return self._call("history", api.HistoryAnswer, locals())

    def ratings(self, user: Id, n: int | None = None) -> api.RatingsAnswer:
        return self._call("ratings", api.RatingsAnswer, locals())

    def search(self, text: str, n: int = 10) -> api.ItemsAnswer:
        return self._call("search", api.ItemsAnswer, locals())

    def concepts(
        self, matrix: Literal["activity", "taste"] = "activity", poles: int = 5
    ) -> api.ConceptsAnswer:
        return self._call("concepts", api.ConceptsAnswer, locals())

    def rejections(self) -> api.RejectionsAnswer:
        return self._call("rejections", api.RejectionsAnswer, {})

    def status(self) -> api.Status:
        return self._call("status", api.Status, {})

    def ask(self, query: str, /, **parameters: Any) -> Any:
        """Any query by its name, for a caller that has the name and the parameters as data."""
        if query not in api.QUERIES:
            raise InvalidInput(f"The queries are {', '.join(api.QUERIES)}, not {query!r}.")
        return self._call(query, api.QUERIES[query].answer, parameters)

    def backup(self) -> Iterator[bytes]:
        """The bytes of a backup file of the worker's model. Needs the full key."""
        return self._http().download("/v1/backup")

    def close(self) -> None:
        self._transport.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, name: str, answer_type: type[A], arguments: Mapping[str, Any]) -> A:
        sent = as_sent({**arguments, **checked(arguments.get("filters", {}))}, "filters")
        return read_answer(self._transport.ask(name, sent), answer_type, self._transport.location)

    def _write(self, content: object, wait: bool) -> api.WriteAnswer:
        data = self._http().post("/v1/events?wait=true" if wait else "/v1/events", content)
        return read_answer(data, api.WriteAnswer, self._transport.location)

    def _http(self) -> HttpTransport:
        if not isinstance(self._transport, HttpTransport):
            raise InvalidInput("The Redis queue answers queries only; use the worker's HTTP URL.")
        return self._transport
