"""What narrows a list. It travels as one object, from a request to `selection.py`."""

from collections.abc import Iterable
from typing import TypedDict

Id = str | int


class Filters(TypedDict, total=False):
    only: Iterable[Id] | None  # choose among these
    exclude: Iterable[Id] | None
    tags: Iterable[str] | None  # one of which an item must have
