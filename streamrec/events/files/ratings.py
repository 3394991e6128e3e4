"""A file of ratings, or of other events, into a batch in time order."""

import time
from pathlib import Path

import numpy as np
import polars as pl

from streamrec.events.batch import EventBatch
from streamrec.events.columns import concatenate
from streamrec.events.fields import Scale
from streamrec.events.files import json_records
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.opening import open_file
from streamrec.events.files.rating_columns import find_roles
from streamrec.events.files.report import Notify, Report, reporting
from streamrec.events.files.roles import MINOR_ROLES, RATING_NAMES, Naming
from streamrec.events.files.rows import read_rows
from streamrec.events.files.table import Table
from streamrec.events.files.times import DAY, holds_times, time_order
from streamrec.events.mapping import EventMapping
from streamrec.events.ordering import as_history
from streamrec.events.schema import FIELDS, PUBLIC_TYPES

_ROW_TYPES = ("rate", "unrate", "interact")
_COLUMN_FIELDS = ("type", "action", "user", "session", "item", "rating", "weight", "timestamp")


def read_events(
    file: str | Path,
    choices: FileChoices,
    scale: Scale | None,
    notify: Notify,
    catalogue: EventBatch | None = None,
) -> EventBatch:
    """Ties keep the file's order, and an event with no time stays after all those above it.

    The `catalogue` comes before the events, and overrules what order lines say of their items.
    """
    with reporting(file, notify) as report:
        naming = Naming(
            RATING_NAMES, "--columns", choices.columns, choices.mapping.roots, minor=MINOR_ROLES
        )
        content = open_file(file, choices.encoding, naming.score, report)
        if isinstance(content, Table):
            if _needs_messages(content, choices.mapping):
                content = json_records.from_table(content)
        elif not _are_events(content, naming, choices):
            content = json_records.as_table(content, report)

        if isinstance(content, Table):
            if not len(content.numbers):
                report.settle(0, choices.skip_bad_rows)
            described, batch = read_rows(
                content, find_roles(content, naming, choices), choices, scale
            )
        else:
            described, batch = (
                None,
                json_records.decode_events(content, scale, choices.mapping, report),
            )
            report.settle(len(batch), choices.skip_bad_rows)
            batch = batch.take(time_order(batch.timestamps))
        batch = as_history(_not_in_the_future(batch, report))
        before = [part for part in (described, catalogue) if part]
        return concatenate([*before, batch]) if before else batch


def _needs_messages(table: Table, mapping: EventMapping) -> bool:
    """Whether the mapping does more than name columns and the types of rows."""
    names = set(table.names or ())
    return bool(names & mapping.roots) and (
        bool(mapping.paths_by_type)
        or any(meaning.type == "item" for meaning in mapping.types.values())
        or any(
            name not in _COLUMN_FIELDS or (path not in names and path.partition(".")[0] in names)
            for name, path in mapping.paths.items()
        )
    )


def _are_events(records: json_records.Records, naming: Naming, choices: FileChoices) -> bool:
    """Whether the objects are messages as the learner reads them, rather than rows of a table."""
    if choices.columns or choices.interactions:
        return False
    objects = list(json_records.sample_objects(records))
    keys = {key for fields in objects for key in fields}
    if keys & choices.mapping.roots:
        return True
    objects = [fields for one in objects if (fields := choices.mapping.translate(one)) is not None]
    kinds = [fields.get("type") for fields in objects]
    if any(kind in PUBLIC_TYPES and kind not in _ROW_TYPES for kind in kinds):
        return True
    if "timestamp" not in keys:  # the time may stand under another name
        for key in keys - set(FIELDS):
            values = pl.Series(
                [str(fields[key]) for fields in objects if key in fields], dtype=pl.String
            )
            if naming.matches("timestamp", [key]) or holds_times(values):
                return False
    return not objects or any(json_records.is_event(fields) for fields in objects)


def _not_in_the_future(batch: EventBatch, report: Report) -> EventBatch:
    """One such time would otherwise become the model's "now", as no log's clock caps it."""
    now = time.time()
    if late := int((batch.timestamps > now + DAY).sum()):
        report.note(f"times in the future ({late:,}) are taken as now")
    np.minimum(batch.timestamps, now, out=batch.timestamps)
    return batch
