"""A column of ids, which stay text: 007 is not 7."""

import re
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.events.fields import check_id
from streamrec.events.files.roles import Roles
from streamrec.events.files.table import Mask, Table, as_text, complaint
from streamrec.events.limits import MAX_ID_LENGTH

_NO_VALUE = r"\\N|#N/A|#(REF|VALUE|NULL|NUM|DIV/0)!|#NAME\?"  # from databases and spreadsheets
_ROUNDED = r"[1-9]([.,][0-9]+)?E\+[0-9]{2}"
_THOUSANDS = "[, '’\xa0\u202f]"


def read_ids(table: Table, roles: Roles, role: str, needed: Mask) -> NDArray[np.object_]:
    """One string for each id, and "" where none is needed. A row that lacks one is refused."""
    cells = original = table.columns[roles[role]] if role in roles else table.texts(None)
    if not (needed.all() or cells.dtype.is_nested()):
        cells = cells.set(pl.Series(~needed), None)
    if cells.dtype.is_float():
        exact = (cells == cells.round()) & (
            cells.abs() < 2.0 ** (53 if cells.dtype == pl.Float64 else 24)
        )
        cells = cells.set(~exact.fill_null(False), None).cast(pl.Int64, strict=False)
    cells = as_text(cells).fill_null("")
    distinct = cells.unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
    if distinct.str.contains(r"^([0-9]+\.0)?$").all():  # whole numbers, by way of a data frame
        distinct = distinct.str.strip_suffix(".0")
    mark = f"{_THOUSANDS}|\\." if table.separator == ";" else _THOUSANDS
    if _are_grouped_numbers(distinct, mark):
        table.report.note(f"took the thousands marks out of the {role} ids")
        distinct = distinct.str.replace_all(mark, "")
    bad = ~distinct.str.len_chars().is_between(1, MAX_ID_LENGTH)
    bad |= distinct.str.contains(rf"\x00|^({_NO_VALUE}|{_ROUNDED})$")
    table.refuse(bad.to_numpy()[codes] & needed, lambda row: _fault(original[row], role))
    ids: NDArray[np.object_] = np.array(distinct.to_list(), object)[codes]
    return ids


def _are_grouped_numbers(ids: pl.Series, mark: str) -> bool:
    """Whether a spreadsheet has shown the whole column as numbers, such as 987 and 1,029."""
    grouped = ids.str.contains(rf"^(0?|[1-9][0-9]{{0,2}}(({mark})[0-9]{{3}})*)$")
    return bool(grouped.all() and ids.str.contains(mark).any())


def _fault(value: Any, role: str) -> str:
    if isinstance(value, str) and re.fullmatch(_ROUNDED, value):
        return f"a spreadsheet has rounded the {role} id to {value}; save the column as text"
    missing = f"{role} is missing"
    return missing if value is None else complaint(partial(check_id, name=role), value) or missing
