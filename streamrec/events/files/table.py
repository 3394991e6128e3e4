"""Rows and columns, whatever form the file had."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.events.files.report import Report
from streamrec.events.reasons import InvalidEvent

Mask = NDArray[np.bool_]
PARQUET_MAGIC = b"PAR1"
TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_BLANKS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N", "-"]


@dataclass
class Table:
    names: list[str] | None  # None without a header
    columns: list[pl.Series]  # text is stripped, and an empty cell is null
    numbers: NDArray[np.int64]  # each row's line, or its place among the records
    report: Report
    separator: str | None = None
    good: Mask = field(init=False)

    def __post_init__(self) -> None:
        self.good = np.ones(len(self.numbers), np.bool_)

    def label(self, column: int) -> str:
        named = self.names and self.names[column]
        return f"column {named[:40]!r}" if named else f"column {column + 1}"

    def place(self, row: int) -> str:
        return f"{self.report.unit} {self.numbers[row]}"

    def refuse(self, rows: Mask, reason: Callable[[int], str]) -> None:
        """Report these rows as bad, unless they already are."""
        for row in np.flatnonzero(rows & self.good).tolist():
            self.report.bad_row(int(self.numbers[row]), reason(row))
        self.good &= ~rows

    def pass_over(self, rows: Mask, which: str) -> None:
        """Leave out rows that are sound, but hold no event."""
        if count := int((rows & self.good).sum()):
            self.report.note(f"rows {which} ({count:,}) are passed over")
        self.good &= ~rows

    def texts(self, column: int | None) -> pl.Series:
        """All null where there is no such column."""
        if column is None:
            return pl.repeat(None, len(self.numbers), dtype=pl.String, eager=True)
        return as_text(self.columns[column])

    def is_filled(self, column: int | None) -> Mask:
        if column is None:
            return np.zeros_like(self.good)
        return self.columns[column].is_not_null().to_numpy()

    def is_blank(self, column: int | None) -> Mask:
        """Where a cell is empty, or has a word for that."""
        return self.texts(column).is_in(_BLANKS).fill_null(True).to_numpy()

    def sample(self, column: int, size: int = 500) -> pl.Series:
        """Values from all over a column."""
        values = self.columns[column]
        return values.gather_every(len(values) // size + 1).drop_nulls()


def read_parquet(data: bytes, report: Report) -> Table:
    try:
        frame = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InvalidInput(f"the Parquet data is damaged or cut short: {error}") from None
    report.unit = "row"
    frame = frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String, pl.Null: pl.String})
    return Table(frame.columns, tidy(frame).get_columns(), np.arange(len(frame)) + 1, report)


def tidy(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without the padding around it, and null where nothing is left."""
    text = pl.col(pl.String).str.strip_chars(" \t\n\0\xa0\u3000\ufeff")
    return frame.with_columns(pl.when(text != "").then(text))


def complaint(check: Callable[[Any], object], value: Any) -> str | None:
    """What a field check has against a value."""
    try:
        check(value)
    except InvalidEvent as error:
        return error.detail
    return None


def by_distinct(values: pl.Series, read: Callable[[Any], float | None]) -> NDArray[np.float64]:
    """Numbers from a slow reading, paid once for each distinct value. None gives NaN."""
    distinct = values.drop_nulls().unique()
    readings = pl.Series([read(value) for value in distinct.to_list()], dtype=pl.Float64)
    if not len(distinct):
        return np.full(len(values), np.nan)
    return floats(values.replace_strict(distinct, readings, default=None, return_dtype=pl.Float64))


def floats(values: pl.Series) -> NDArray[np.float64]:
    """NaN for whatever is not a plain number."""
    if not (values.dtype.is_numeric() or values.dtype == pl.String):
        return np.full(len(values), np.nan)
    return np.array(values.cast(pl.Float64, strict=False).to_numpy(), np.float64)


def as_text(values: pl.Series) -> pl.Series:
    """Null for lists and the like, which have no one text."""
    if values.dtype.is_nested():
        return pl.Series([None] * len(values), dtype=pl.String)
    return values.cast(pl.String, strict=False)
