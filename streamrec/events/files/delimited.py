"""CSV and its relatives: which separator, where the header is, and the rows with their lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from streamrec.errors import InvalidInput
from streamrec.events.files.report import Report, spans
from streamrec.events.files.table import Table, tidy

MAX_COLUMNS = 2_000

HeaderScore = Callable[[Sequence[str]], int]  # how many column names a row holds
_Row = tuple[int, list[str]]  # a line number and its cells

# A decimal comma, a title or a list of tags may hold a separator from later in this list.
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_UNIT_SEPARATOR = "\x1f"  # stands in for "::", since parsers take one character
_SAMPLE_ROWS = 200
_HEADER_WITHIN = 30
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average):?", re.IGNORECASE)
# The headers of `export`, whose apostrophes keep a spreadsheet from seeing formulas. In any other
# file, an apostrophe may be part of an id.
_EXPORTED = (
    "type,user,session,item,rating,weight,action,timestamp",
    "item,title,tags,hidden,attributes",
)
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*")


class _Layout(NamedTuple):
    separator: str
    header: _Row | None
    width: int
    above: list[int]  # lines of titles and the like
    regularity: float  # the share of the sample's rows that have the usual width
    named: bool  # whether the header holds names that we know


def read_delimited(text: bytes, score: HeaderScore, report: Report) -> Table:
    layout = _find_layout(text, score)
    if layout.width > MAX_COLUMNS:
        raise InvalidInput(f"it has {layout.width:,} columns; the limit is {MAX_COLUMNS:,}")
    if layout.above:
        report.note(f"passed over what stands above the table (line {spans(layout.above)})")
    if layout.header and not layout.named:
        report.note(f"took line {layout.header[0]} for the header")
    skipped = layout.header[0] if layout.header else max(layout.above, default=0)
    body = b"".join(text.split(b"\n", skipped)[skipped:])
    frame = _parse_regular(body, layout)
    if frame is None:
        frame = _parse_irregular(body, layout)

    cells = pl.exclude("line")
    frame = tidy(frame).with_columns(pl.col("line").cast(pl.Int64) + skipped)
    frame = frame.filter(pl.any_horizontal(cells.is_not_null()))
    names = layout.header[1] if layout.header else None
    if names:
        frame = _without_repeated_header(frame, names, report)
    frame = _without_total(frame, report)
    if ",".join(names or ()) in _EXPORTED:
        frame = frame.with_columns(cells.str.replace(r"^'('*\s*[=+\-@＝＋－＠])", "${1}"))

    *columns, beyond = frame.select(cells).get_columns()
    table = Table(names, columns, frame["line"].to_numpy(), report, layout.separator)
    too_many = f"it has more than {layout.width} fields; quote a value that holds the separator"
    table.refuse(beyond.is_not_null().to_numpy(), lambda row: too_many)
    return table


def _find_layout(text: bytes, score: HeaderScore) -> _Layout:
    start = text[: 1 << 18].decode(errors="ignore")
    layouts = [
        layout for separator in _SEPARATORS if (layout := _try_separator(start, separator, score))
    ]
    if not layouts:
        raise InvalidInput(
            "no columns were found: it needs rows of fields with commas, tabs, semicolons, `::`, "
            "`|` or spaces between them, or JSON Lines, or Parquet"
        )
    layouts = [layout for layout in layouts if layout.named] or layouts
    best = max(layout.regularity for layout in layouts)
    return next(layout for layout in layouts if layout.regularity >= 0.6 * best)


def _try_separator(start: str, separator: str, score: HeaderScore) -> _Layout | None:
    rows = [
        (line, _trimmed(cells)) for line, cells in islice(_rows(start, separator), _SAMPLE_ROWS)
    ]
    rows = [row for row in rows if row[1]]
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    regularity = widths[width] / len(rows)

    scores = [score(cells) if len(cells) > 1 else 0 for _, cells in rows[:_HEADER_WITHIN]]
    named = max(scores) >= 2
    # Without a header, only lines of one field can be a title; others are rows, good or bad.
    at = scores.index(max(scores)) if named else _first_row(rows)
    above = [line for line, _ in rows[:at]]
    if named or _heads_numbers(rows[at][1], [cells for _, cells in rows[at + 1 :]]):
        return _Layout(separator, rows[at], len(rows[at][1]), above, regularity, named)
    return _Layout(separator, None, width, above, regularity, False)


def _first_row(rows: list[_Row]) -> int:
    return next(
        (at for at, (_, cells) in enumerate(rows) if len(cells) > 1 and cells[0][:1] != "#"), 0
    )


def _heads_numbers(first: list[str], rest: list[list[str]]) -> bool:
    """Whether a row of words stands over a column of numbers, as a header in any language does."""
    if not rest or any(_NUMBER.match(cell) for cell in first):
        return False
    return any(
        sum(len(row) > at and bool(_NUMBER.fullmatch(row[at])) for row in rest) > 0.9 * len(rest)
        for at in range(len(first))
    )


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _parse_regular(body: bytes, layout: _Layout) -> pl.DataFrame | None:
    """The fast parser, for files that keep to the rules of CSV. None for the others."""
    separator = layout.separator
    quoted = separator != "::" and b'"' in body
    if separator == "::":
        body, separator = body.replace(b"::", _UNIT_SEPARATOR.encode()), _UNIT_SEPARATOR
    if (quoted and not _quotes_whole_cells(body, separator)) or not body.strip():
        return None
    if separator == " " and (body.startswith(b" ") or b"  " in body or b"\n " in body):
        return None
    try:
        frame = pl.read_csv(
            body,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            schema=_schema(layout.width + 1),
            missing_columns="insert",
            row_index_name="line",
            row_index_offset=1,
        )
    except pl.exceptions.PolarsError:
        return None
    lines = body.count(b"\n") + (not body.endswith(b"\n"))
    if quoted and len(frame) < lines:
        breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))
        lines -= frame.select(breaks.sum()).item()
        frame = frame.with_columns(pl.col("line") + breaks.cum_sum() - breaks)
    return frame if len(frame) == lines else None


def _quotes_whole_cells(body: bytes, separator: str) -> bool:
    inside = f"[^{re.escape(separator)}\n]"
    cell = f'(?<!{inside})"[^"]*+(?:""[^"]*+)*+"(?!{inside})'
    return re.fullmatch(f'(?:[^"]*+{cell})*+[^"]*+'.encode(), body) is not None


def _parse_irregular(body: bytes, layout: _Layout) -> pl.DataFrame:
    """The slower parser, for stray quotes, padding and overlong rows."""
    width = layout.width
    schema = _schema(width + 1)
    parts = [pl.DataFrame(schema=schema).with_columns(line=pl.lit(0, pl.Int64))]
    rows = _rows(body.decode(), layout.separator)
    while part := list(islice(rows, 100_000)):
        even = [
            [*cells[:width], *[""] * (width - len(cells)), "".join(cells[width:])]
            for _, cells in part
        ]
        lines = np.array([line for line, _ in part])
        parts.append(pl.DataFrame(even, schema, orient="row").with_columns(line=lines))
    return pl.concat(parts)


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(at): pl.String for at in range(width)}


def _rows(text: str, separator: str) -> Iterator[_Row]:
    if separator == "::":
        yield from enumerate((line.split("::") for line in io.StringIO(text)), start=1)
        return
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    while True:
        start, before = lines.tell(), reader.line_num
        try:
            yield number, next(reader)
            number += reader.line_num - before
        except StopIteration:
            return
        except csv.Error:
            # A stray quote is part of the text, and must not swallow the lines below it.
            lines.seek(start)
            yield number, _split_around_stray_quote(lines.readline(), separator)
            number += 1


def _split_around_stray_quote(line: str, separator: str) -> list[str]:
    unpadded = re.sub(f'" +(?={re.escape(separator)}|$)', '"', line)
    try:
        return next(csv.reader([unpadded], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return line.split(separator)


def _without_repeated_header(frame: pl.DataFrame, names: list[str], report: Report) -> pl.DataFrame:
    repeated = pl.all_horizontal(
        pl.col(str(at)).eq_missing(name or None) for at, name in enumerate(names)
    )
    if lines := frame.filter(repeated)["line"].to_list():
        report.note(f"passed over the repeated header (line {spans(lines)})")
        return frame.filter(~repeated)
    return frame


def _without_total(frame: pl.DataFrame, report: Report) -> pl.DataFrame:
    if len(frame) > 1:
        last = frame.row(-1, named=True)
        if _TOTAL.fullmatch(last["0"] or "") and last["1"] is None:
            report.note(f"passed over the totals (line {last['line']})")
            return frame.head(-1)
    return frame
