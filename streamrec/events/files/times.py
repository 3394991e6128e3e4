"""A column of times, as epoch seconds. Times without a zone are UTC."""

import time

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.events.columns import Floats, epoch_seconds
from streamrec.events.files.choices import DateOrder, FileChoices
from streamrec.events.files.dates import CLOCK, clock_seconds, day_seconds
from streamrec.events.files.numbers import read_number
from streamrec.events.files.table import Table, by_distinct, floats

DAY = 86_400
_SERIAL_OF_1970 = 25_569  # spreadsheets count days from 1899-12-30
_SERIALS = (30_000, 60_000)  # 1982 to 2064
_USUAL_EPOCHS = (6e8, 4e9)  # 1989 to 2096
_ISO_FORMATS = (
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
)


def read_times(table: Table, column: int, choices: FileChoices) -> Floats:
    """NaN where a cell is empty, and infinite where it is no time from 1970 on."""
    cells = table.columns[column]
    if cells.dtype in (pl.Datetime, pl.Date):
        seconds = floats(cells.dt.epoch("us")) / 1e6
    else:
        seconds = _from_numbers(_numbers(cells, choices.decimal), table, column)
        unread = np.isnan(seconds) & cells.is_not_null().to_numpy()
        if cells.dtype == pl.String and unread.any():
            seconds[unread] = _from_text(table, column, np.flatnonzero(unread), choices.date_order)
    bad = (seconds < 0) | (np.isnan(seconds) & cells.is_not_null().to_numpy())
    return np.where(bad, np.inf, seconds)


def time_order(times: Floats) -> NDArray[np.intp]:
    """Ties keep their order, and a NaN stays after all that are above it."""
    if (untimed := np.isnan(times)).any():
        times = np.where(untimed, np.nan_to_num(np.fmax.accumulate(times), nan=-1), times)
    places = pl.DataFrame({"time": times}).with_row_index().sort("time", maintain_order=True)
    return places["index"].to_numpy().astype(np.intp)


def holds_times(sample: pl.Series) -> bool:
    """Whether most of the values are dates, or epoch times of recent decades."""
    if sample.dtype in (pl.Datetime, pl.Date):
        return True
    numbers = _numbers(sample, None)
    seconds = epoch_seconds(numbers)
    timelike = (seconds > _USUAL_EPOCHS[0]) & (seconds < _USUAL_EPOCHS[1])
    timelike |= ~np.isnan(_compact_dates(numbers))
    if sample.dtype == pl.String:
        days = sample.str.replace(CLOCK, " ")
        for order in ("dmy", "mdy"):
            timelike |= np.isnan(numbers) & ~np.isnan(_days(days, order))
    return bool(timelike.sum() > len(sample) / 2)


def _numbers(cells: pl.Series, decimal: str | None) -> Floats:
    numbers = floats(cells)
    if cells.dtype == pl.String and np.isnan(numbers).sum() > cells.null_count():
        # Thousands marks or a decimal comma. A date has a slash, a dash, a colon or short groups.
        marked = (
            np.isnan(numbers) & cells.str.contains(r"^[\d.,'’\s]+$").fill_null(False).to_numpy()
        )
        numbers[marked] = by_distinct(
            cells.filter(marked),
            lambda text: read_number(text, decimal or ",") or read_number(text, "."),
        )
    return numbers


def _from_numbers(numbers: Floats, table: Table, column: int) -> Floats:
    known = numbers[~np.isnan(numbers)]
    sample = known[:: len(known) // 500 + 1]
    if not len(known):
        return numbers
    if np.mean((sample > _SERIALS[0]) & (sample < _SERIALS[1])) > 0.9:
        table.report.note(f"read {table.label(column)} as a spreadsheet's day numbers")
        return np.round((numbers - _SERIAL_OF_1970) * DAY)
    if np.mean(~np.isnan(_compact_dates(sample))) > 0.9:
        return np.where(np.isnan(numbers), np.nan, np.nan_to_num(_compact_dates(numbers), nan=-1))
    return epoch_seconds(numbers)


def _compact_dates(numbers: Floats) -> Floats:
    """20240131, or 20240131235900. NaN for other numbers."""
    digits = pl.Series(np.where((numbers > 1.97e7) & (numbers < 2.1e7), numbers * 1e6, numbers))
    digits = digits.set(~digits.is_between(1.97e13, 2.1e13), None)
    stamps = digits.cast(pl.Int64, strict=False).cast(pl.String)
    return floats(stamps.str.to_datetime("%Y%m%d%H%M%S", strict=False).dt.epoch("s"))


def _from_text(table: Table, column: int, rows: np.ndarray, order: DateOrder | None) -> Floats:
    texts = table.columns[column].gather(rows)
    seconds = np.full(len(texts), np.nan)
    for layout in _ISO_FORMATS:  # the common case, without a regular expression
        if texts.head(1).str.to_datetime(layout, strict=False).null_count() == 0:
            if texts[0][:4].isdigit():
                parsed = texts.str.to_datetime(layout, strict=False, cache=False)
                seconds = floats(parsed.dt.epoch("us")) / 1e6
            break
    rest = np.isnan(seconds)
    texts = texts.filter(rest)
    days = texts.str.replace(CLOCK, " ")
    clocks = texts.str.extract(CLOCK, 0).fill_null("0:00")
    order = order or _date_order(days, table, column, rows[rest])
    seconds[rest] = _days(days, order) + by_distinct(clocks, clock_seconds)
    return seconds


def _days(days: pl.Series, order: DateOrder) -> Floats:
    return by_distinct(days, lambda text: day_seconds(text, order))


def _date_order(days: pl.Series, table: Table, column: int, rows: np.ndarray) -> DateOrder:
    """The order in which most dates exist and are past. A tie between readings is an error."""
    distinct = days.unique(maintain_order=True)
    orders: list[DateOrder] = ["dmy", "mdy", "ymd"]
    readings = {order: _days(distinct, order) for order in orders}
    if distinct.str.contains(r"^\s*\d+\. ?\d+\. ?\d{4}\s*$").all():
        orders = ["dmy", "mdy"] if np.isnan(readings["dmy"]).any() else ["dmy"]  # 31.01.2024
    exist = {order: int((~np.isnan(readings[order])).sum()) for order in orders}
    if exist.get("ymd") and (readings["ymd"] > time.time() + DAY).any():
        exist["ymd"] -= 1  # 31/01/24 is not in 2031
    if "ymd" in exist and any((readings[o] > time.time() + 366 * DAY).any() for o in orders[:2]):
        exist["ymd"] += int((readings["ymd"] <= time.time() + DAY).all())  # nor is 24-01-31
    best, *rivals = [order for order in orders if exist[order] == max(exist.values())]
    for rival in rivals:
        differ = np.nan_to_num(readings[best]) != np.nan_to_num(readings[rival])
        if differ.any():
            row = int(rows[(days == distinct[int(differ.argmax())]).arg_true()[0]])
            raise InvalidInput(
                f"{table.place(row)}: the date {table.columns[column][row]!r} can be read in two "
                f"ways; choose with --date-order {best} or --date-order {rival}"
            )
    return best
