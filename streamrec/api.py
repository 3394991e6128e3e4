"""What a worker is asked and what it answers, on either transport. Light to import.

The limits are part of the types, so the workers' checks and the OpenAPI schema cannot disagree.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Generic, Literal, TypeVar, cast

from msgspec import Meta, Raw, Struct
from msgspec.structs import astuple

from streamrec.checkpoint.header import RecentRejection
from streamrec.checkpoint.redis_url import key_prefix
from streamrec.errors import InvalidInput
from streamrec.events.json_types import Id, Tags, TextId, Timestamp
from streamrec.events.limits import MAX_RATING
from streamrec.model.filters import Filters
from streamrec.model.results import (
    Concept,
    Drift,
    Prediction,
    Recommendation,
    SimilarItem,
    StoredRating,
)

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_EVENTS = 10_000  # in one write
MAX_PAIRS = 10_000  # in one batch of predictions
MAX_N = 1_000
MAX_FILTER_IDS = 100_000  # in `only`, and in `exclude`
MAX_RATINGS = 10_000  # that a request brings along
MAX_EXPLAINED_PAIRS = 1_000
MAX_FOLDED_RATINGS = 500_000  # they are folded in again for each user, or each explained pair

T = TypeVar("T")
Ids = Annotated[list[Id], Meta(max_length=MAX_FILTER_IDS)]
RequestId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._:-]{1,128}\Z")]
Count = Annotated[int, Meta(ge=1, le=MAX_N)]
Ratings = Annotated[
    dict[TextId, Annotated[float, Meta(ge=-MAX_RATING, le=MAX_RATING)]],
    Meta(max_length=MAX_RATINGS, description="Ratings by item, for this request alone."),
]


class Query(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A misspelt field is refused: ignoring `exlude` would give a wrong answer."""


class PredictQuery(Query):
    """The rating that one user would give one item."""

    user: Id
    item: Id
    timestamp: Timestamp | None = None
    explain: bool = False


class PredictManyQuery(Query):
    """Ratings for many pairs, all from one version. An anonymous visitor's user is null."""

    pairs: Annotated[list[tuple[Id | None, Id]], Meta(max_length=MAX_PAIRS)]
    ratings: Ratings | None = None
    timestamp: Timestamp | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        if self.explain and len(self.pairs) > MAX_EXPLAINED_PAIRS:
            raise InvalidInput(f"`explain` allows {MAX_EXPLAINED_PAIRS:,} pairs")
        if self.ratings:
            folds = len(self.pairs) if self.explain else len({user for user, _ in self.pairs})
            if folds * len(self.ratings) > MAX_FOLDED_RATINGS:
                counted = "pairs" if self.explain else "users"
                raise InvalidInput(f"`ratings` times {counted} may be {MAX_FOLDED_RATINGS:,}")


class ListQuery(Query, kw_only=True):
    """The fields of `Filters`, with the limits that a request has."""

    only: Ids | None = None
    exclude: Ids | None = None
    tags: Tags | None = None

    def filters(self) -> Filters:
        given = ((name, getattr(self, name, None)) for name in Filters.__annotations__)
        return cast(Filters, {name: value for name, value in given if value is not None})


class RecommendQuery(ListQuery):
    """The best items for a user, or for a visitor known only by the request's ratings."""

    user: Id | None = None
    n: Count = 10
    ratings: Ratings | None = None
    include_seen: bool = False
    explain: bool = False
    timestamp: Timestamp | None = None


class SimilarQuery(ListQuery):
    """The items most like one item."""

    item: Id
    n: Count = 10


class RatingsQuery(Query):
    """A user's stored ratings, newest first."""

    user: Id
    n: Annotated[int, Meta(ge=1)] | None = None


class SearchQuery(Query):
    """Items whose title or id holds some text."""

    text: TextId
    n: Count = 10


class ConceptsQuery(Query):
    """The spectrum of one SVD, with the items at each concept's poles."""

    matrix: Literal["activity", "taste"] = "activity"
    poles: Annotated[int, Meta(ge=1, le=50)] = 5


class RejectionsQuery(Query):
    """The events that the learner rejected last, newest first."""


class StatusQuery(Query):
    """The model's size, its staleness and its drift."""


class WriteOptions(Query):
    wait: Annotated[bool, Meta(description="Answer once queries reflect the events.")] = False


class PredictAnswer(Prediction, kw_only=True):
    version: str

    @classmethod
    def of(cls, prediction: Prediction, version: str) -> "PredictAnswer":
        return cls(*astuple(prediction), version=version)


class PredictManyAnswer(Struct):
    predictions: list[Prediction]
    version: str


class _Listing(Struct, Generic[T]):
    items: list[T]

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: int) -> T:
        return self.items[position]


class RecommendAnswer(_Listing[Recommendation]):
    source: Literal["personal", "trending"]
    version: str


class ItemsAnswer(_Listing[SimilarItem]):
    version: str


class RatingsAnswer(Struct):
    ratings: list[StoredRating]
    version: str


class ConceptsAnswer(Struct):
    concepts: list[Concept]
    version: str


class RejectionsAnswer(Struct):
    rejections: list[RecentRejection]
    version: str


class Status(Struct):
    model: str
    ready: bool  # whether a model is loaded
    version: str
    events: int  # valid events read
    rejected: int
    ratings: int  # held
    interactions: int  # held
    users: int
    items: int
    lag: int  # messages in the log that these answers do not reflect yet
    model_age_seconds: float  # since the answers were last known to be up to date
    freshness_seconds: float | None  # from the log to the answers, for the latest events
    learner_alive: bool
    store_reachable: bool
    problem: str | None  # what keeps the worker or the learner from going on
    scale: tuple[float, float] | None
    stream_time: float
    unpurged_erasures: int
    drift: Drift
    dropped: int = 0  # valid events that a later rating, a removal or an erasure had overtaken


class WriteAnswer(Struct):
    accepted: int
    applied: bool  # whether this worker's answers already reflect the events
    version: str
    ignored_fields: list[str] = []  # that the events held, to no effect


class Problem(Struct):
    code: str
    message: str


class ErrorAnswer(Struct):
    error: Problem


class QueryTypes(Struct, frozen=True):
    query: type[Query]
    answer: type[Any]


QUERIES = {
    "predict": QueryTypes(PredictQuery, PredictAnswer),
    "predict_many": QueryTypes(PredictManyQuery, PredictManyAnswer),
    "recommend": QueryTypes(RecommendQuery, RecommendAnswer),
    "similar": QueryTypes(SimilarQuery, ItemsAnswer),
    "ratings": QueryTypes(RatingsQuery, RatingsAnswer),
    "search": QueryTypes(SearchQuery, ItemsAnswer),
    "concepts": QueryTypes(ConceptsQuery, ConceptsAnswer),
    "rejections": QueryTypes(RejectionsQuery, RejectionsAnswer),
    "status": QueryTypes(StatusQuery, Status),
}

# Method, path and the query's name. A GET carries the query in its URL, a POST as a JSON body.
QUERY_ROUTES = (
    ("GET", "/v1/predict", "predict"),
    ("POST", "/v1/predict", "predict_many"),
    ("GET", "/v1/recommend", "recommend"),
    ("POST", "/v1/recommend", "recommend"),
    ("GET", "/v1/similar", "similar"),
    ("POST", "/v1/similar", "similar"),
    ("GET", "/v1/ratings", "ratings"),
    ("GET", "/v1/search", "search"),
    ("GET", "/v1/concepts", "concepts"),
    ("GET", "/v1/rejections", "rejections"),
    ("GET", "/v1/status", "status"),
)

KEY_FORM = re.compile(r"[!-~]+")  # what an Authorization header carries unchanged


class QueueRequest(Struct, forbid_unknown_fields=True):
    """What a caller pushes onto `request_key`. The answer arrives on `reply_key`."""

    id: RequestId
    query: str
    params: Raw = Raw(b"{}")


QUEUE_SECONDS = 30  # for which Redis keeps requests that no worker takes, and unread replies


def request_key(model: str) -> str:
    return f"{key_prefix(model)}requests"


def reply_key(model: str, request_id: str) -> str:
    return f"{key_prefix(model)}reply:{request_id}"
