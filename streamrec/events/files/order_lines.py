"""What a shop's order lines say beside who bought what: returns, titles and prices."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import Floats, batch_from_events
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.kinds import Kinds
from streamrec.events.files.numbers import read_amounts, read_numbers
from streamrec.events.files.roles import Roles
from streamrec.events.files.table import Mask, Table
from streamrec.events.limits import MAX_ATTRIBUTE_NUMBER, MAX_TITLE_LENGTH
from streamrec.events.reasons import shown
from streamrec.events.schema import CODE_OF, Event

_LATEST_LINES = 25  # of an item: enough to outvote discounts and remarks, and still recent


def mark_returns(table: Table, roles: Roles, kinds: Kinds, choices: FileChoices) -> None:
    """Of a purchase only the sign counts, since one who buys a thousand is still one buyer."""
    lines = kinds.actions == CODE_OF["purchase"]
    if roles.get("weight") == roles.get("quantity"):
        lines |= (kinds.kinds == Kind.INTERACT) & (kinds.actions == 0)
    if (column := roles.get("quantity")) is None or not lines.any():
        return
    cells, quantities = table.columns[column], read_numbers(table, column, choices.decimal)
    table.refuse(
        lines & np.isnan(quantities) & table.is_filled(column),
        lambda row: f"quantity must be a number, not {shown(cells[row])}",
    )
    table.pass_over(lines & (quantities == 0), "with a quantity of 0")
    returned = lines & (quantities < 0) & table.good
    kinds.kinds[returned], kinds.actions[returned] = Kind.RETRACT, 0
    if returned.any():
        table.report.note(f"rows with a negative quantity ({returned.sum():,}) are returns")


def read_prices(table: Table, roles: Roles, is_guest: Mask, choices: FileChoices) -> Floats:
    """NaN where there is none. A line with no customer and no price is a stock correction."""
    if "price" not in roles:
        return np.full(len(is_guest), np.nan)
    prices = read_amounts(table, roles["price"], choices.decimal)
    table.pass_over(is_guest & (prices <= 0), "with neither a customer nor a price")
    return np.where((prices > 0) & (prices <= MAX_ATTRIBUTE_NUMBER), prices, np.nan)


def descriptions(
    table: Table, roles: Roles, items: NDArray[np.object_], prices: Floats, rows: NDArray[np.intp]
) -> EventBatch:
    """Each item's commonest title and price among its latest `rows`, which are in time order."""
    lines = pl.DataFrame({"item": items[rows].tolist()}, {"item": pl.String})
    # In the order of their first lines: to a model, the last that it hears of is the newest.
    found: dict[str, dict[str, Any]] = {
        item: {} for item in lines["item"].unique(maintain_order=True)
    }
    columns = {"price": pl.Series(prices, nan_to_null=True)} if "price" in roles else {}
    if "title" in roles:
        titles = table.texts(roles["title"]).str.replace_all(r"[\s\x00]+", " ")
        columns["title"] = titles.str.head(MAX_TITLE_LENGTH)
    for role, column in columns.items():
        latest = lines.with_columns(value=column.gather(rows)).drop_nulls().reverse()
        latest = latest.group_by("item", maintain_order=True).head(_LATEST_LINES)
        counts = latest.group_by("item", "value", maintain_order=True).len()
        best = counts.sort("len", descending=True, maintain_order=True).unique(
            "item", keep="first", maintain_order=True
        )
        for item, value, _ in best.iter_rows():
            found[item][role] = value
        table.report.note(
            f"took the items' {role}s ({len(best):,}) from {table.label(roles[role])}; "
            f"--columns {role}=- leaves them out"
        )
    return batch_from_events(
        [
            Event("item", item=item, title=said.pop("title", None), attributes=said or None)
            for item, said in found.items()
            if said
        ]
    )
