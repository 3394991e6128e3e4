"""What the model answers. Light to import, since clients use these types too."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from msgspec import Struct

T = TypeVar("T")


def tabular(kind: type[T]) -> type[T]:
    """Declare a struct a dataclass too, so that a data frame makes columns of its fields."""
    doc = kind.__doc__
    dataclass(init=False, repr=False, eq=False, match_args=False)(kind)
    kind.__doc__ = doc  # or a signature would stand in the API's schema
    return kind


@tabular
class Reason(Struct, gc=False):
    """One of the user's own ratings or interactions behind a result."""

    item: str
    rating: float | None  # None for an interaction
    contribution: float  # to the predicted rating, or to the ranking score
    title: str | None = None


@tabular
class Prediction(Struct, omit_defaults=True, gc=False):
    rating: float
    std: float
    baseline: float
    known_user: bool
    known_item: bool
    because: list[Reason] | None = None


@tabular
class Recommendation(Struct, omit_defaults=True, gc=False):
    item: str
    score: float
    rating: float | None  # None on a site with no ratings
    title: str | None
    because: list[Reason] | None = None


class Recommendations(list[Recommendation]):
    """A ranked list that knows whether the user's own history shaped it."""

    source: Literal["personal", "trending"] = "trending"


@tabular
class SimilarItem(Struct, gc=False):
    item: str
    score: float
    title: str | None


@tabular
class HeldEvent(Struct, omit_defaults=True, gc=False):
    """An event of a history, in the form in which it can be written again."""

    type: str
    user: str | None = None
    session: str | None = None
    item: str | None = None
    rating: float | None = None
    weight: float | None = None
    action: str | None = None
    timestamp: float | None = None


@tabular
class StoredRating(Struct, gc=False):
    item: str
    rating: float
    timestamp: float
    title: str | None


@tabular
class ItemDetails(Struct):
    item: str
    known: bool  # described, rated or interacted with
    title: str | None
    tags: list[str]
    attributes: dict[str, Any]
    hidden: bool
    ratings: int  # held
    interactions: int  # users and sessions that have interacted with it


class Counts(Struct):
    events: int  # valid events read
    ratings: int  # held
    interactions: int  # held
    users: int
    items: int
    refits: int
    deferred_revisions: int  # left to the next refit
    unpurged_erasures: int  # erased users and removed items still in the factors
    stream_time: float
    outdated_events: int  # dropped, as older than the rating held or than their item's removal
    erased_events: int  # dropped, as older than their user's erasure


class Drift(Struct):
    """Recent prequential figures. Each is None until there is data for it."""

    alarm: bool
    alarms: int  # raised since the model began
    scores: dict[str, float]  # by signal; the alarm rises when one reaches 1
    rmse: float | None
    mae: float | None
    baseline_rmse: float | None
    baseline_mae: float | None
    mean_residual: float | None
    coverage: float | None  # of rating ± 1.645·std
    rating_shift: float | None  # distance between recent and settled rating distributions, 0 to 1
    new_user_share: float | None
    new_item_share: float | None
    subspace_turn: float | None  # radians between the item subspaces of the last two refits
    energy_kept: float | None  # share of the activity matrix's energy in its SVD
    runaway: bool = False  # the error is far above that of guessing the mean
    # Of the top 10, by ranker: "streamrec", and "trending" to compare it with.
    ndcg: dict[str, float] = {}
    hit_ratio: dict[str, float] = {}


@tabular
class Concept(Struct):
    """One singular direction, with the items at its two poles."""

    singular_value: float
    energy: float  # its share of the whole matrix's
    positive: list[SimilarItem]
    negative: list[SimilarItem]
