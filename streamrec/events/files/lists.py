"""Lists in a table's cells."""

import ast
from collections.abc import Callable
from typing import Any

import msgspec
import polars as pl

from streamrec.events.files.table import as_text

_TAG_SEPARATORS = ("|", ";", ",")
_NO_TAGS = {"(no genres listed)", "\\N"}  # MovieLens's and IMDb's words for none


def tag_splitter(column: pl.Series) -> Callable[[Any], list[str]]:
    """The whole column has one separator, so that `Food, Drink|Gifts` is two tags."""
    texts = as_text(column)
    separator = next((s for s in _TAG_SEPARATORS if texts.str.contains(s, literal=True).any()), "|")

    def split(cell: Any) -> list[str]:
        if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
            cell = written_list(cell)
        if not isinstance(cell, list):
            cell = [] if cell is None else str(cell).split(separator)
        return [tag for tag in _names(cell) if tag and tag not in _NO_TAGS]

    return split


def written_list(text: str) -> Any:
    """A list as JSON or pandas writes one, or else the text between its brackets."""
    readers: tuple[Callable[[str], Any], ...] = (msgspec.json.decode, ast.literal_eval)
    for read in readers:
        try:
            return read(text)
        except (
            msgspec.DecodeError,
            ValueError,
            TypeError,
            SyntaxError,
            RecursionError,
            MemoryError,
        ):
            continue
    return text[1:-1]


def _names(tags: list[Any]) -> list[str]:
    """Tags may be nested in lists, or be objects with a name."""
    names = []
    pending = tags[::-1]
    while pending:
        tag = pending.pop()
        if isinstance(tag, list):
            pending += tag[::-1]
        elif isinstance(tag, dict):
            pending.append(tag.get("name"))
        elif tag is not None:
            names.append(str(tag).strip())
    return names
