"""A file of items with their titles, tags and attributes, into `item` events."""

from pathlib import Path

import numpy as np

from streamrec.errors import InvalidInput
from streamrec.events.batch import EventBatch
from streamrec.events.columns import batch_from_events
from streamrec.events.fields import check_hidden, check_tags, check_title
from streamrec.events.files import json_records
from streamrec.events.files.attributes import other_columns, read_attributes
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.ids import read_ids
from streamrec.events.files.lists import tag_splitter
from streamrec.events.files.opening import open_file
from streamrec.events.files.report import Notify, reporting
from streamrec.events.files.roles import ITEM_NAMES, Naming
from streamrec.events.files.table import TRUTH, Table
from streamrec.events.reasons import InvalidEvent
from streamrec.events.schema import Event

_TRUTH = TRUTH | {"1": True, "0": False}


def read_items(file: str | Path, choices: FileChoices, notify: Notify) -> EventBatch:
    """One event an item. Its rows' tags add up, so a file may have one row for each tag."""
    with reporting(file, notify) as report:
        naming = Naming(ITEM_NAMES, "--item-columns", choices.item_columns, leading="item")
        table = open_file(file, choices.encoding, naming.score, report)
        if not isinstance(table, Table):
            table = json_records.as_table(table, report)
        if not len(table.numbers):
            report.settle(0, choices.skip_bad_rows)
        roles = _find_roles(table, naming)
        events = _events(table, roles, choices)
        report.settle(int(table.good.sum()), choices.skip_bad_rows)
        return batch_from_events(events)


def _find_roles(table: Table, naming: Naming) -> dict[str, list[int]]:
    """Several columns may hold tags, and each of the `others` an attribute."""
    width = len(table.columns)
    found = dict(given := naming.given(table.names, width))
    tags = []
    if table.names is not None:
        for role in ("item", "title", "hidden", "attributes"):
            if role not in found:
                found[role] = naming.choose(role, table.names, list(found.values()))
        if "tags" not in found:
            tags = [at for at in naming.matches("tags", table.names) if at not in found.values()]
    elif not found:
        if width > 3 or _is_wordier(table, 0, 1):
            raise InvalidInput(
                f"it has no header, and its {width} columns do not look like item, title and tags "
                "in that order; list them with --item-columns, such as item,title,-,tags"
            )
        found = dict(zip(("item", "title", "tags"), range(width), strict=False))
    roles = {role: [at] for role, at in found.items() if at is not None}
    if tags:
        roles["tags"] = tags
    if "item" not in roles:
        raise InvalidInput(naming.missing("item", table.names))
    if "attributes" not in given:
        taken = {at for columns in roles.values() for at in columns}
        roles |= {"others": others} if (others := other_columns(table, taken)) else {}
    if len(roles) == 1:
        raise InvalidInput(f"{naming.missing('title', table.names)}, or tags=NAME")
    if roles.keys() == {"item", "others"}:
        table.report.note(naming.missing("title", None))
    return roles


def _is_wordier(table: Table, first: int, second: int) -> bool:
    """Whether the first column looks less like ids than the second, or than the last."""

    def numeric(column: int) -> bool:
        return bool(table.sample(column).str.contains(r"^\d+$").all())

    return not numeric(first) and (numeric(second) or numeric(len(table.columns) - 1))


def _events(table: Table, roles: dict[str, list[int]], choices: FileChoices) -> list[Event]:
    first = {role: columns[0] for role, columns in roles.items()}
    ids = read_ids(table, first, "item", np.ones_like(table.good)).tolist()
    titles, hidden = (
        table.texts(first.get(role)).str.replace_all("\xa0", " ").to_list()
        for role in ("title", "hidden")
    )
    tag_columns = [
        (table.columns[at].to_list(), tag_splitter(table.columns[at]))
        for at in roles.get("tags", ())
    ]
    events: dict[str, Event] = {}
    for row in np.flatnonzero(table.good).tolist():
        known = events.get(ids[row]) or Event("item", item=ids[row])
        try:
            tags = [tag for cells, split in tag_columns for tag in split(cells[row])]
            flag = check_hidden(_TRUTH.get(str(hidden[row]).lower(), hidden[row]))
            events[ids[row]] = Event(
                "item",
                item=ids[row],
                title=check_title(titles[row]) or known.title,
                tags=check_tags(dict.fromkeys([*(known.tags or ()), *tags]).keys())
                if tag_columns
                else None,
                hidden=known.hidden if flag is None else flag,
            )
        except InvalidEvent as error:
            table.report.bad_row(int(table.numbers[row]), error.detail)
            table.good[row] = False
    others, objects = roles.get("others", []), first.get("attributes")
    for item, attributes in read_attributes(table, ids, others, objects, choices).items():
        events[item].attributes = attributes or None
    return list(events.values())
