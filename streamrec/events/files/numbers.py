"""Numbers as people write them: 4.5, 4,5, 1 234,5 and 1,234.5."""

import re
import unicodedata
from copy import copy

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.events.files.table import Table, by_distinct, floats

# A mark before exactly three digits is either a decimal mark or a thousands mark.
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return re.compile(rf"([-+]?(?:{whole}))(?:[{decimal}](\d*))?([eE][-+]?\d+)?", re.ASCII)


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def read_numbers(table: Table, column: int, decimal: str | None) -> NDArray[np.float64]:
    """NaN where a cell is empty or no number."""
    cells = table.columns[column]
    plain = floats(cells)
    if cells.dtype != pl.String:
        return plain
    # Semicolons are the separator of the places that write 1.234 for a thousand and more.
    suspect = decimal == "," or (decimal is None and table.separator == ";")
    if not suspect and np.isnan(plain).sum() == cells.null_count():
        return plain
    mark = decimal or _decimal_mark(table, column)
    return by_distinct(cells, lambda text: _read_either(text, mark))


def read_amounts(table: Table, column: int, decimal: str | None) -> NDArray[np.float64]:
    """Numbers that may have a currency's sign."""
    bare = copy(table)
    bare.columns = table.columns.copy()
    if table.columns[column].dtype == pl.String:
        bare.columns[column] = table.columns[column].str.strip_chars("$€£¥₹ \xa0")
    return read_numbers(bare, column, decimal)


def read_number(text: str, decimal: str) -> float | None:
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if (parts := _SPELLINGS[decimal].fullmatch(text)) is None:
        return None
    whole, fraction, exponent = parts.groups("")
    try:
        return float(f"{re.sub(r'[^-+0-9]', '', whole)}.{fraction}{exponent}")
    except ValueError:
        return None


def _read_either(text: str, mark: str) -> float | None:
    number = read_number(text, mark)
    return read_number(text, "," if mark == "." else ".") if number is None else number


def _decimal_mark(table: Table, column: int) -> str:
    """The mark that the column's other values show, where some could be read both ways."""
    cells = table.columns[column]
    distinct = cells.drop_nulls().unique(maintain_order=True)
    doubtful = distinct.filter(distinct.str.contains(_EITHER_WAY))
    if doubtful.is_empty():
        return "."
    readable = {
        tuple(mark for mark in _SPELLINGS if read_number(text, mark) is not None)
        for text in distinct
    }
    shown = [marks[0] for marks in readable if len(marks) == 1]
    if len(shown) == 1:
        return shown[0]
    if table.separator != ";" and not distinct.str.contains(",", literal=True).any():
        return "."
    row = int((cells == doubtful[0]).arg_true()[0])
    raise InvalidInput(
        f"{table.place(row)}: {doubtful[0]} in {table.label(column)} may have a decimal mark or a "
        "thousands mark; name the decimal mark with --decimal . or --decimal ,"
    )
