"""What a worker is asked and what it answers, on either transport. Light to import.

The routes, the queue, the OpenAPI schema, the metrics and the commands all follow from `QUERIES`.
The limits are part of the types, so the workers' checks and the schema cannot disagree.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from msgspec import Meta, Raw, Struct
from msgspec.structs import astuple

from streamrec.checkpoint.header import RecentRejection
from streamrec.checkpoint.redis_url import key_prefix
from streamrec.errors import InvalidInput
from streamrec.events.fields import ACTIONS
from streamrec.events.json_types import Action, Id, Tags, TextId, Timestamp
from streamrec.events.limits import MAX_RATING
from streamrec.model.filters import (
    MAX_BASKET,
    MAX_BOOSTS,
    MAX_LIMITS,
    MAX_OFFSET,
    MAX_PINS,
    MAX_RANKED,
)
from streamrec.model.results import (
    Concept,
    Drift,
    HeldEvent,
    ItemDetails,
    Prediction,
    Recommendation,
    Recommendations,
    SimilarItem,
    StoredRating,
)

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_RULE_BYTES = 1024 * 1024  # of a parameter that is an object, but for `ratings`
MAX_EVENTS = 10_000  # in one write
MAX_PAIRS = 10_000  # in one batch of predictions
MAX_N = 1_000
MAX_FILTER_IDS = 100_000  # in `only`, and in `exclude`
MAX_RATINGS = 10_000  # that a request brings along
MAX_EXPLAINED_PAIRS = 1_000
MAX_FOLDED_RATINGS = 500_000  # they are folded in again for each user, or each explained pair

T = TypeVar("T")


def _about(text: str) -> Meta:
    """A parameter's line in the OpenAPI schema and in `--help`."""
    return Meta(description=text)


Ids = Annotated[list[Id], Meta(max_length=MAX_FILTER_IDS)]
Basket = Annotated[list[Id], Meta(max_length=MAX_BASKET)]
RequestId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._:-]{1,128}\Z")]
Count = Annotated[int, Meta(ge=1, le=MAX_N), _about("How many items.")]
Ratings = Annotated[
    dict[TextId, Annotated[float, Meta(ge=-MAX_RATING, le=MAX_RATING)]],
    Meta(max_length=MAX_RATINGS),
    _about("Ratings by item, for this request alone."),
]
Item = Annotated[Id, _about("The item's id.")]
User = Annotated[Id, _about("The user's id.")]
Session = Annotated[Id, _about("A visitor's session, where there is no user.")]
Explain = Annotated[bool, _about("Name the user's own events behind a result.")]
Condition = dict[str, Any]  # the model checks it, since it knows the items' attributes


class Query(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A misspelt field is refused: ignoring `exlude` would give a wrong answer."""


class PredictQuery(Query):
    """The rating that a user would give an item."""

    user: User
    item: Item
    timestamp: Timestamp | None = None
    explain: Explain = False


class PredictManyQuery(Query):
    """Ratings for many pairs, all from one version. An anonymous visitor's user is null."""

    pairs: Annotated[list[tuple[Id | None, Id]], Meta(max_length=MAX_PAIRS)]
    ratings: Ratings | None = None
    timestamp: Timestamp | None = None
    explain: Explain = False

    def __post_init__(self) -> None:
        if self.explain and len(self.pairs) > MAX_EXPLAINED_PAIRS:
            raise InvalidInput(f"`explain` allows {MAX_EXPLAINED_PAIRS:,} pairs")
        if self.ratings:
            folds = len(self.pairs) if self.explain else len({user for user, _ in self.pairs})
            if folds * len(self.ratings) > MAX_FOLDED_RATINGS:
                counted = "pairs" if self.explain else "users"
                raise InvalidInput(f"`ratings` times {counted} may be {MAX_FOLDED_RATINGS:,}")


class Boost(Query):
    """As if the items that match were `by` times as likely to be chosen."""

    where: Condition
    by: float


Boosts = Annotated[list[Boost], Meta(max_length=MAX_BOOSTS)]
Pins = Annotated[dict[TextId, Annotated[int, Meta(ge=1)]], Meta(max_length=MAX_PINS)]
Limits = Annotated[dict[str, Annotated[int, Meta(ge=1)]], Meta(max_length=MAX_LIMITS)]


class Rules(Query, kw_only=True):
    """The fields of `Filters`, with the limits that a request has."""

    only: Annotated[Ids, _about("Choose among these items.")] | None = None
    exclude: Annotated[Ids, _about("Leave these items out.")] | None = None
    tags: Annotated[Tags, _about("Only items with one of these tags.")] | None = None
    where: Annotated[Condition, _about('Only items like {"price": {"$lte": 20}}.')] | None = None
    boost: Annotated[Boosts, _about('Raise or bury: [{"where": {...}, "by": 2}].')] | None = None
    pin: Annotated[Pins, _about('Positions from 1, by item: {"a17": 1}.')] | None = None
    limit_per: Annotated[Limits, _about('The most with one value: {"brand": 2}.')] | None = None
    offset: Annotated[int, Meta(ge=0, le=MAX_OFFSET), _about("Skip so many items.")] = 0
    include_seen: Annotated[
        bool | Annotated[list[Action], Meta(max_length=len(ACTIONS))],
        _about("Also list what the user has rated or seen, or has only met by these actions."),
    ] = False


class ListQuery(Rules, kw_only=True):
    user: User | None = None
    session: Session | None = None
    n: Count = 10


class RecommendQuery(ListQuery):
    """The best items for a user, a visitor or a basket."""

    items: (
        Annotated[Basket, _about("A basket or visit, the latest last, for this request alone.")]
        | None
    ) = None
    ratings: Ratings | None = None
    explain: Explain = False
    timestamp: Timestamp | None = None


class SimilarQuery(ListQuery):
    """Alternatives to an item."""

    item: Item


class TogetherQuery(ListQuery):
    """What is bought with some items."""

    items: Annotated[Basket, _about("The items, as in a basket.")]


class AgainQuery(ListQuery):
    """A user's own items that are most likely to be wanted again."""

    def __post_init__(self) -> None:
        _require_visitor(self)


class LatestQuery(ListQuery):
    """New arrivals: the newest first, or for a user the best among the new."""


class RankQuery(Query):
    """The same items, best first. None is dropped."""

    items: Annotated[list[Id], Meta(max_length=MAX_RANKED), _about("The items to put in order.")]
    user: User | None = None
    session: Session | None = None


class HistoryQuery(Query):
    """All ratings and interactions that are held on a user or a session."""

    user: User | None = None
    session: Session | None = None

    def __post_init__(self) -> None:
        _require_visitor(self)


def _require_visitor(query: AgainQuery | HistoryQuery) -> None:
    if query.user is None and query.session is None:
        raise InvalidInput("`user` or `session` is required")


class ItemQuery(Query):
    """An item's title, tags, attributes and counts."""

    item: Item


class RatingsQuery(Query):
    """A user's stored ratings, newest first."""

    user: User
    n: Annotated[int, Meta(ge=1), _about("How many ratings, if not all.")] | None = None


class SearchQuery(Query):
    """Items whose title or id holds some text."""

    text: Annotated[TextId, _about("Words of a title, or an id.")]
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
    def of(cls, prediction: Prediction, version: str) -> Self:
        return cls(*astuple(prediction), version=version)


class ItemAnswer(ItemDetails, kw_only=True):
    version: str

    @classmethod
    def of(cls, details: ItemDetails, version: str) -> Self:
        return cls(*astuple(details), version=version)


class Listing(Struct, Generic[T]):
    """An answer that can be used as the list in its first field."""

    def __iter__(self) -> Iterator[T]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __getitem__(self, position: int) -> T:
        return self._entries()[position]

    def _entries(self) -> list[T]:
        entries: list[T] = getattr(self, self.__struct_fields__[0])
        return entries


class PredictManyAnswer(Listing[Prediction]):
    predictions: list[Prediction]
    version: str


class RecommendAnswer(Listing[Recommendation]):
    items: list[Recommendation]
    source: Literal["personal", "trending"]
    version: str

    @classmethod
    def of(cls, listed: Recommendations, version: str) -> Self:
        return cls(listed, listed.source, version)


class ListAnswer(Listing[Recommendation]):
    items: list[Recommendation]
    version: str


class ItemsAnswer(Listing[SimilarItem]):
    items: list[SimilarItem]
    version: str


class HistoryAnswer(Listing[HeldEvent]):
    events: list[HeldEvent]
    version: str


class RatingsAnswer(Listing[StoredRating]):
    ratings: list[StoredRating]
    version: str


class ConceptsAnswer(Listing[Concept]):
    concepts: list[Concept]
    version: str


class RejectionsAnswer(Listing[RecentRejection]):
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


class Declaration(Struct, frozen=True):
    """A query's name is that of its route, its command, and its method on the model and client."""

    query: type[Query]
    answer: type[Any]  # made from the model's result and the version, by its `of` if it has one
    methods: tuple[str, ...] = ("GET", "POST")  # a GET has the query in its URL, a POST as JSON
    arguments: tuple[str, ...] = ()  # the fields that its command takes by position too
    route: str | None = None  # of a query that shares another's, and has no command


QUERIES = {
    "predict": Declaration(PredictQuery, PredictAnswer, ("GET",), ("user", "item")),
    "predict_many": Declaration(PredictManyQuery, PredictManyAnswer, ("POST",), route="predict"),
    "recommend": Declaration(RecommendQuery, RecommendAnswer, arguments=("user",)),
    "similar": Declaration(SimilarQuery, ItemsAnswer, arguments=("item",)),
    "together": Declaration(TogetherQuery, ListAnswer, arguments=("items",)),
    "again": Declaration(AgainQuery, ListAnswer, arguments=("user",)),
    "latest": Declaration(LatestQuery, ListAnswer, arguments=("user",)),
    "rank": Declaration(RankQuery, ListAnswer, arguments=("items",)),
    "search": Declaration(SearchQuery, ItemsAnswer, ("GET",), ("text",)),
    "item": Declaration(ItemQuery, ItemAnswer, arguments=("item",)),
    "history": Declaration(HistoryQuery, HistoryAnswer, arguments=("user",)),
    "ratings": Declaration(RatingsQuery, RatingsAnswer, ("GET",), ("user",)),
    "concepts": Declaration(ConceptsQuery, ConceptsAnswer, ("GET",)),
    "rejections": Declaration(RejectionsQuery, RejectionsAnswer, ("GET",)),
    "status": Declaration(StatusQuery, Status, ("GET",)),
}

# Method, path and the query's name.
QUERY_ROUTES = tuple(
    (method, f"/v1/{declared.route or name}", name)
    for name, declared in QUERIES.items()
    for method in declared.methods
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
