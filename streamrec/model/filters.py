"""What narrows a list. It travels as one object, from a request to `selection.py`."""

from collections.abc import Iterable
from typing import TypedDict

Id = str | int


class Filters(TypedDict, total=False):
    only: Iterable[Id] | None  # choose among these
    exclude: Iterable[Id] | None
    tags: Iterable[str] | None  # one of which an item must have


def checked(filters: Filters) -> Filters:
    """A misspelt one is refused as any misspelt argument is, since ignoring it would mislead."""
    if unknown := filters.keys() - Filters.__annotations__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return filters
