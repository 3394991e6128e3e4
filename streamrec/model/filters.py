"""What narrows and orders a list, with its limits. It travels as one object. Light to import."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

Id = str | int
Where = Mapping[str, Any]  # a condition, in MongoDB's spelling

MAX_CLAUSES = 64  # in a request's `where` and `boost` together
MAX_DEPTH = 8  # of `$and`, `$or` and `$not` within each other
MAX_OPERANDS = 10_000  # values that those clauses compare with
MAX_BOOSTS = 8
MAX_BOOST = 1e12  # `by` lies between its inverse and it
MAX_PINS = 100
MAX_LIMITS = 8  # attributes in `limit_per`
MAX_OFFSET = 10_000
MAX_BASKET = 1_000  # `items` of `recommend` and `together`
MAX_RANKED = 10_000  # `items` of `rank`


class Boost(TypedDict):
    where: Where
    by: float


class Filters(TypedDict, total=False):
    """None means the same as leaving one out."""

    only: Iterable[Id] | None  # choose among these
    exclude: Iterable[Id] | None
    tags: Iterable[str] | None  # one of which an item must have
    where: Where | None
    boost: Sequence[Boost] | None
    pin: Mapping[Any, int] | None  # positions by item, from 1
    limit_per: Mapping[str, int] | None  # the most items for each value of an attribute
    offset: int | None
    include_seen: bool | Iterable[str] | None  # or the actions that do not rule an item out


def checked(filters: Filters) -> Filters:
    """A misspelt one is refused as any misspelt argument is, since ignoring it would mislead."""
    if unknown := filters.keys() - Filters.__annotations__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return filters
