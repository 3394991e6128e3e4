"""An item file's other columns, as attributes. A column's values decide its type."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import polars as pl

from streamrec.errors import InvalidInput
from streamrec.events.fields import Attributes, check_attribute, check_attribute_name, past_limit
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.lists import written_list
from streamrec.events.files.numbers import read_amounts
from streamrec.events.files.report import listed
from streamrec.events.files.table import TRUTH, Mask, Table
from streamrec.events.limits import MAX_ATTRIBUTE_NUMBER, MAX_ATTRIBUTES
from streamrec.events.reasons import InvalidEvent

# No name, a data frame's index, what `attributes` has been spread into, and our own messages' mark.
_NO_ATTRIBUTE = re.compile(r"|Unnamed: \d+|attributes\..*|streamrec")
_CODE = r"^0\d|^\d{16}|^\+\d{6}"  # digits that would not survive as a number


def other_columns(table: Table, taken: set[int]) -> list[int]:
    return [
        at
        for at, name in enumerate(table.names or ())
        if at not in taken
        and not _NO_ATTRIBUTE.fullmatch(name)
        and not (name == "type" and set(table.sample(at).head(9).to_list()) == {"item"})
    ]


def read_attributes(
    table: Table, ids: list[str], columns: list[int], objects: int | None, choices: FileChoices
) -> dict[str, Attributes]:
    """For each item: from these columns, and from one that holds JSON objects.

    An empty cell clears an attribute, but not one that another row of the file gives.
    """
    names = [(table.names or [])[at] for at in columns]
    values = [_values(table, at, choices) for at in columns]
    whole = [None] * len(ids) if objects is None else table.columns[objects].to_list()
    found: dict[str, Attributes] = {}
    left_out: dict[str, None] = {}
    for item, is_good, cell, *cells in zip(ids, table.good, whole, *values, strict=True):
        if not is_good:
            continue
        held = found.setdefault(item, {})
        for name, value in (*zip(names, cells, strict=True), *_object(cell).items()):
            try:
                if value is not None or name not in held:
                    held[check_attribute_name(name)] = check_attribute(name, value)
            except InvalidEvent:
                left_out[name] = None
    for item, held in found.items():
        if len(held) > MAX_ATTRIBUTES:
            left_out |= dict.fromkeys(past_limit({}, held))
            filled = [(name, value) for name, value in held.items() if value is not None]
            found[item] = dict(filled[:MAX_ATTRIBUTES])
    if names:
        table.report.note(f"took these columns for attributes: {listed(names)}")
    if left_out:
        table.report.note(f"left out values past the limits of attributes, of {listed(left_out)}")
    return found


def _object(cell: Any) -> dict[str, Any]:
    if isinstance(cell, str):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell, type=dict[str, Any])
    return cell if isinstance(cell, dict) else {} if cell is None else {"attributes": cell}


def _values(table: Table, column: int, choices: FileChoices) -> list[Any]:
    cells = table.columns[column]
    if cells.dtype.is_temporal():
        return cells.dt.to_string().to_list()
    if cells.dtype != pl.String:
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).to_list()
    is_filled = ~table.is_blank(column)
    filled = cells.filter(is_filled)
    if filled.str.to_lowercase().is_in([*TRUTH]).all() and len(filled):
        return [TRUTH.get(str(cell).lower()) for cell in cells]
    if (numbers := _numbers(table, column, is_filled, choices)) is not None:
        return numbers
    split: Callable[[str], Any] = str
    if filled.str.contains(r"^\[.*\]$").all():
        split = _list
    elif filled.str.contains(r"\S\|\S").any():
        split = _between_bars
    return [None if cell is None else split(cell) for cell in cells]


def _numbers(table: Table, column: int, is_filled: Mask, choices: FileChoices) -> list[Any] | None:
    """If most values are numbers. One "on request" stays text, and spoils no other price."""
    cells = table.columns[column]
    filled = cells.filter(is_filled)
    if 2 * filled.str.contains(r"\d").sum() <= len(filled) or filled.str.contains(_CODE).any():
        return None
    try:
        numbers = read_amounts(table, column, choices.decimal)
    except InvalidInput as doubt:
        table.report.note(f"kept {table.label(column)} as text; {doubt}")
        return None
    is_number = np.abs(numbers) <= MAX_ATTRIBUTE_NUMBER
    if 2 * is_number.sum() <= len(filled):
        return None
    kind = float if (numbers[is_number] % 1).any() else int
    values = np.array(cells.to_list(), object)
    values[~is_filled] = None
    values[is_number] = np.array([*map(kind, numbers[is_number].tolist())], object)
    return list(values)


def _list(cell: str) -> Any:
    found = written_list(cell)
    if not isinstance(found, list):
        return cell
    return [str(one) if type(one) in (int, float) else one for one in found]


def _between_bars(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|")]
