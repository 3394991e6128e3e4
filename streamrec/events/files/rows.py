"""A table's rows as events."""

import numpy as np

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import DEFAULT_WEIGHTS, Floats, within
from streamrec.events.fields import ANY_SCALE, Scale, check_rating, check_weight, out_of_scale
from streamrec.events.files import order_lines
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.ids import read_ids
from streamrec.events.files.kinds import Kinds, are_order_lines, read_kinds
from streamrec.events.files.numbers import read_numbers
from streamrec.events.files.roles import Roles
from streamrec.events.files.table import Mask, Table, complaint
from streamrec.events.files.times import read_times, time_order
from streamrec.events.files.visitors import find_guests, read_sessions, read_users
from streamrec.events.limits import MAX_WEIGHT
from streamrec.events.reasons import shown


def read_rows(
    table: Table, roles: Roles, choices: FileChoices, scale: Scale | None
) -> tuple[EventBatch | None, EventBatch]:
    """What order lines say of their items, and the events in time order."""
    read = read_kinds(table, roles, choices)
    kinds, is_guest, prices = read.kinds, find_guests(table, roles), None
    if are_order_lines(roles) and (kinds == Kind.INTERACT).all():
        prices = order_lines.read_prices(table, roles, is_guest, choices)
    order_lines.mark_returns(table, roles, read, choices)

    is_merge = kinds == Kind.MERGE
    users = read_users(table, roles, kinds != Kind.REMOVE_ITEM, is_guest & ~is_merge)
    items = read_ids(table, roles, "item", ~is_merge & (kinds != Kind.ERASE_USER))
    if is_merge.any():
        items[is_merge] = read_sessions(table, roles, "session", is_merge)
    values, times = _values(table, roles, read, choices, scale), _times(table, roles, choices)
    table.report.settle(int(table.good.sum()), choices.skip_bad_rows)

    rows = np.flatnonzero(table.good)
    rows = rows[time_order(times[rows])]
    ids = users[rows].tolist(), items[rows].tolist()
    batch = EventBatch(kinds[rows], *ids, values[rows], times[rows], actions=read.actions[rows])
    if prices is None:
        return None, batch
    bought = rows[kinds[rows] == Kind.INTERACT]
    return order_lines.descriptions(table, roles, items, prices, bought), batch


def _values(
    table: Table, roles: Roles, read: Kinds, choices: FileChoices, scale: Scale | None
) -> Floats:
    """What `--event-type` gives, or else the row's own, or else the action's weight."""
    is_rating, is_interaction = read.kinds == Kind.RATE, read.kinds == Kind.INTERACT
    values = np.where(is_rating | is_interaction, read.values, 0)
    table.refuse(
        is_rating & ~np.isnan(values) & ~within(values, scale),
        lambda row: str(out_of_scale(values[row], scale or ANY_SCALE)),
    )
    if (rows := is_rating & np.isnan(values)).any():
        values[rows] = _ratings(table, roles, rows, choices, scale)[rows]
    rows = is_interaction & np.isnan(values) & table.is_filled(roles.get("weight"))
    if roles.get("weight") == roles.get("quantity"):
        rows &= read.actions == 0
    if rows.any():
        values[rows] = _weights(table, roles["weight"], rows, choices)[rows]
    return np.where(is_interaction & np.isnan(values), DEFAULT_WEIGHTS[read.actions], values)


def _ratings(
    table: Table, roles: Roles, rows: Mask, choices: FileChoices, scale: Scale | None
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


def _weights(table: Table, column: int, rows: Mask, choices: FileChoices) -> Floats:
    cells, weights = table.columns[column], read_numbers(table, column, choices.decimal)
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
        clock = table.texts(roles["clock"]).fill_null("")
        table.columns[column] = table.texts(column) + " " + clock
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
