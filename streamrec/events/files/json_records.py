"""JSON Lines, or one JSON array: as events under the standard names, or else as a table."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from types import NoneType
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from streamrec.errors import InvalidInput
from streamrec.events.batch import EventBatch
from streamrec.events.columns import concatenate
from streamrec.events.decoder import Decoder
from streamrec.events.fields import SESSION_MARK, Scale
from streamrec.events.files.delimited import MAX_COLUMNS
from streamrec.events.files.report import Report, listed
from streamrec.events.files.table import Table, complaint, tidy
from streamrec.events.mapping import EventMapping
from streamrec.events.parsing import parse_message
from streamrec.events.reasons import InvalidEvent
from streamrec.events.schema import check_event

_START = re.compile(rb"(?:\s|(?://|#)[^\n]*+)*+(?:(\{)|\[\s*+[{\]])")
_AT_ONCE = 1 << 16
_NESTED_KEYS = 200  # an object with more holds free-form attributes, not columns


class Records(NamedTuple):
    texts: list[bytes]
    numbers: list[int]  # lines, or places in the array


def split_records(text: bytes, report: Report) -> Records | None:
    """None if the text is not JSON."""
    start = _START.match(text)
    if start is None:
        return None
    if not start[1]:
        report.unit = "record"
        try:
            parts = msgspec.json.decode(text, type=list[msgspec.Raw])
        except (msgspec.DecodeError, RecursionError) as error:
            raise InvalidInput(f"the JSON array cannot be read: {error}") from None
        return Records(list(map(bytes, parts)), list(range(1, len(parts) + 1)))
    lines = text.split(b"\n")
    above = start[0].count(b"\n")  # comments and empty lines
    numbers = [at + 1 for at in range(above, len(lines)) if lines[at] and not lines[at].isspace()]
    if lines[numbers[0] - 1].strip() == b"{":  # one object, spread over the lines
        return Records([text[start.start(1) :]], numbers[:1])
    return Records([lines[number - 1] for number in numbers], numbers)


def sample_objects(records: Records) -> Iterator[dict[str, Any]]:
    """Readable objects from the start and from all over."""
    texts = records.texts
    for text in [*islice(texts, 100), *texts[100 :: len(texts) // 200 + 1]]:
        try:
            if isinstance(fields := parse_message(text), dict):
                yield fields
        except InvalidEvent:
            continue  # reported when the file is read


def is_event(fields: dict[str, Any]) -> bool:
    return complaint(check_event, fields) is None


def decode_events(
    records: Records, scale: Scale | None, mapping: EventMapping, report: Report
) -> EventBatch:
    """Just as the learner would read them."""
    decoder = Decoder(scale, mapping)
    parts, ignored = [], 0
    for start in range(0, len(records.texts), _AT_ONCE):
        decoded = decoder.decode(records.texts[start : start + _AT_ONCE], np.nan)
        for rejection in decoded.rejections:
            report.bad_row(records.numbers[start + rejection.position], rejection.detail)
        parts.append(decoded.batch)
        ignored += decoded.ignored
    if ignored:
        report.note(f"rows of a type that is set to be ignored ({ignored:,}) are passed over")
    if names := decoder.ignored_fields():
        report.note(f"ignored these fields: {listed(names)}")
    batch = concatenate(parts)
    if not mapping and {user[:1] for user in batch.users} - {""} == {SESSION_MARK}:
        report.note("it has only sessions; --columns user=session takes them for users")
    return batch


def from_table(table: Table) -> Records:
    """Each row as a message, with the header's names for keys."""
    frame = pl.DataFrame(dict(zip(table.names or (), table.columns, strict=False)))
    frame = frame.filter(table.good).select(pl.exclude(pl.Binary))
    return Records(frame.write_ndjson().encode().splitlines(), table.numbers[table.good].tolist())


def as_table(records: Records, report: Report) -> Table:
    """A column for each key. Nested keys are joined by dots, and lists stay JSON."""
    parts = []
    numbers: list[int] = []
    for start in range(0, len(records.texts), _AT_ONCE):
        rows = []
        for at in range(start, min(start + _AT_ONCE, len(records.texts))):
            try:
                fields = parse_message(records.texts[at])
            except InvalidEvent as error:
                report.bad_row(records.numbers[at], error.detail)
                continue
            if isinstance(fields, dict) and fields:
                rows.append(fields)
                numbers.append(records.numbers[at])
            else:
                report.bad_row(records.numbers[at], "it is not a JSON object with fields")
        parts.append(pl.DataFrame(_columns(rows, "", {})))
    frame = tidy(pl.concat(parts, how="diagonal")) if parts else pl.DataFrame()
    return Table(frame.columns, frame.get_columns(), np.array(numbers, np.int64), report)


def _columns(
    rows: list[dict[str, Any]], prefix: str, columns: dict[str, pl.Series]
) -> dict[str, pl.Series]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    if prefix and len(keys) > _NESTED_KEYS:
        return columns
    if len(columns) + len(keys) > MAX_COLUMNS:
        raise InvalidInput(f"its objects have over {MAX_COLUMNS:,} different keys")
    for key in keys:
        values = [row.get(key) for row in rows]
        types = set(map(type, values)) - {NoneType}
        if dict in types and prefix.count(".") < 3:
            _columns([v if type(v) is dict else {} for v in values], f"{prefix}{key}.", columns)
            if prefix + key != "attributes":  # which are kept whole too, with their types
                if not (types := types - {dict}):
                    continue
                values = [None if type(value) is dict else value for value in values]
        columns[prefix + key] = _texts(values, types)
    return columns


def _texts(values: list[Any], types: set[type]) -> pl.Series:
    """Text as it is, and anything else as JSON."""
    encode = msgspec.json.encode
    if types <= {int, float, bool}:
        return pl.Series(encode(values).decode()[1:-1].split(",")).replace("null", None)
    if types != {str}:
        values = [v if v is None or type(v) is str else encode(v).decode() for v in values]
    return pl.Series(values, dtype=pl.String)
