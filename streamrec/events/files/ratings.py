"""A file of ratings, or of other events, into a batch in time order."""

import time
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import Floats, within
from streamrec.events.fields import Scale, check_rating, check_weight
from streamrec.events.files import json_records
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.ids import read_ids
from streamrec.events.files.numbers import read_numbers
from streamrec.events.files.opening import open_file
from streamrec.events.files.rating_columns import find_roles
from streamrec.events.files.report import Notify, Report, reporting
from streamrec.events.files.roles import RATING_NAMES, Naming, Roles
from streamrec.events.files.table import Table, as_text, complaint
from streamrec.events.files.times import DAY, holds_times, read_times
from streamrec.events.limits import MAX_WEIGHT
from streamrec.events.ordering import as_history
from streamrec.events.reasons import shown
from streamrec.events.schema import FIELDS, KIND_OF, PUBLIC_TYPES

_ROW_TYPES = ("rate", "unrate", "interact")


def read_events(
    file: str | Path, choices: FileChoices, scale: Scale | None, notify: Notify
) -> EventBatch:
    """Ties keep the file's order, and an event with no time stays after all those above it."""
    with reporting(file, notify) as report:
        naming = Naming(RATING_NAMES, "--columns", choices.columns)
        content = open_file(file, choices.encoding, naming.score, report)
        if not isinstance(content, Table):
            if not (choices.columns or choices.interactions) and _are_events(content, naming):
                batch = json_records.decode_events(content, scale, report)
                report.settle(len(batch), choices.skip_bad_rows)
                batch = batch.take(_time_order(batch.timestamps))
                return as_history(_not_in_the_future(batch, report))
            content = json_records.as_table(content, report)
        if not len(content.numbers):
            report.settle(0, choices.skip_bad_rows)
        roles = find_roles(content, naming, choices.interactions)
        return _not_in_the_future(_from_table(content, roles, choices, scale), report)


def _are_events(records: json_records.Records, naming: Naming) -> bool:
    """Whether the objects are messages as the learner reads them, rather than rows of a table."""
    objects = list(json_records.sample_objects(records))
    kinds = [fields.get("type") for fields in objects]
    if any(kind in PUBLIC_TYPES and kind not in _ROW_TYPES for kind in kinds):
        return True
    keys = {key for fields in objects for key in fields}
    if "timestamp" not in keys:  # the time may stand under another name
        for key in keys - set(FIELDS):
            values = pl.Series([str(fields[key]) for fields in objects if key in fields])
            if naming.matches("timestamp", [key]) or holds_times(values):
                return False
    return not objects or any(json_records.is_event(fields) for fields in objects)


def _from_table(
    table: Table, roles: Roles, choices: FileChoices, scale: Scale | None
) -> EventBatch:
    users = read_ids(table, roles["user"], "user")
    items = read_ids(table, roles["item"], "item")
    kinds = _kinds(table, roles, choices.interactions)
    values = np.zeros(len(kinds))
    if (rated := kinds == Kind.RATE).any():
        values[rated] = _ratings(table, roles, rated, choices, scale)[rated]
    if (weighted := kinds == Kind.INTERACT).any():
        values[weighted] = _weights(table, roles, weighted, choices)[weighted]
    times = _times(table, roles, choices)
    table.report.settle(int(table.good.sum()), choices.skip_bad_rows)

    rows = np.flatnonzero(table.good)
    rows = rows[_time_order(times[rows])]
    return EventBatch(
        kinds[rows], users[rows].tolist(), items[rows].tolist(), values[rows], times[rows]
    )


def _kinds(table: Table, roles: Roles, interactions: bool) -> NDArray[np.uint8]:
    usual = "interact" if interactions or not {"rating", "type"} & roles.keys() else "rate"
    if "type" not in roles:
        return np.full(len(table.numbers), KIND_OF[usual], np.uint8)
    types = as_text(table.columns[roles["type"]]).str.to_lowercase().fill_null(usual)
    table.refuse(
        ~types.is_in(_ROW_TYPES).to_numpy(),
        lambda row: f"in a table, type must be rate, unrate or interact, not {shown(types[row])}",
    )
    kinds = types.replace_strict(
        KIND_OF, default=KIND_OF["rate"]
    )  # the default is for refused rows
    return kinds.to_numpy().astype(np.uint8)


def _ratings(
    table: Table, roles: Roles, rows: NDArray[np.bool_], choices: FileChoices, scale: Scale | None
) -> Floats:
    if "rating" not in roles:
        table.refuse(rows, lambda row: "rating is missing")
        return np.zeros(len(rows))
    cells = table.columns[roles["rating"]]
    ratings = read_numbers(table, roles["rating"], choices.decimal)

    def fault(row: int) -> str:
        value = cells[row] if np.isnan(ratings[row]) else float(ratings[row])
        said = None if value is None else complaint(lambda v: check_rating(v, scale), value)
        return said or "rating is missing"

    table.refuse(rows & ~within(ratings, scale), fault)
    return ratings


def _weights(table: Table, roles: Roles, rows: NDArray[np.bool_], choices: FileChoices) -> Floats:
    if "weight" not in roles:
        return np.ones(len(rows))
    cells = table.columns[roles["weight"]]
    weights = read_numbers(table, roles["weight"], choices.decimal)
    weights[cells.is_null().to_numpy()] = 1
    table.refuse(
        rows & ~((weights > 0) & (weights <= MAX_WEIGHT)),
        lambda row: complaint(check_weight, cells[row]) or "weight is out of range",
    )
    return weights


def _times(table: Table, roles: Roles, choices: FileChoices) -> Floats:
    if "timestamp" not in roles:
        return np.full(len(table.numbers), np.nan)
    column = roles["timestamp"]
    if "clock" in roles:
        clock = as_text(table.columns[roles["clock"]]).fill_null("")
        table.columns[column] = as_text(table.columns[column]) + " " + clock
    cells = table.columns[column]
    times = read_times(table, column, choices)
    table.refuse(
        np.isinf(times),
        lambda row: f"{shown(cells[row])} is not a date or an epoch time from 1970 on",
    )
    if (gaps := np.flatnonzero(np.isnan(times) & table.good)).size:
        table.report.note(
            f"rows with no time ({gaps.size:,}, the first at {table.place(gaps[0])}) "
            "are taken after all the rows above them"
        )
    return times


def _time_order(times: Floats) -> NDArray[np.intp]:
    if (untimed := np.isnan(times)).any():
        times = np.where(untimed, np.nan_to_num(np.fmax.accumulate(times), nan=-1), times)
    places = pl.DataFrame({"time": times}).with_row_index().sort("time", maintain_order=True)
    return places["index"].to_numpy().astype(np.intp)


def _not_in_the_future(batch: EventBatch, report: Report) -> EventBatch:
    """One such time would otherwise become the model's "now", as no log's clock caps it."""
    now = time.time()
    if late := int((batch.timestamps > now + DAY).sum()):
        report.note(f"times in the future ({late:,}) are taken as now")
    np.minimum(batch.timestamps, now, out=batch.timestamps)
    return batch
