"""What commands print. Results go to standard output; progress and notices to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from streamrec.escaping import escape_json, escape_text

_NUMBER = re.compile(r"[-+±]?[\d,]*\.?\d+( ?(%|s|ms|×))?|-?")


def print_json(result: Any) -> None:
    """One JSON object on one line, from dicts, lists and msgspec structs. NaN becomes null."""
    import msgspec

    encoded = msgspec.json.encode(result).decode()
    click.echo(escape_json(encoded).encode())


def print_line(text: str = "") -> None:
    click.echo(escape_text(text))


def notice(text: str) -> None:
    """A remark beside the result."""
    # `sys.stderr` is named because a live progress bar redirects it above itself.
    click.echo(escape_text(text), file=sys.stderr)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Aligned columns, never cut short. Floats get three decimals; pass strings for other forms."""
    from rich.cells import cell_len

    body = [[_cell(value) for value in row] for row in rows]
    columns = []
    for at, header in enumerate(headers):
        cells = [row[at] for row in body]
        numeric = all(_NUMBER.fullmatch(cell) for cell in cells)
        cells.insert(0, escape_text(header))
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([g + c if numeric else c + g for c, g in zip(cells, gaps, strict=True)])
    if title:
        click.secho(escape_text(title), bold=True)
    for number, line in enumerate(zip(*columns, strict=True)):
        if any(headers) or number:
            click.secho("  ".join(line).rstrip(), dim=number == 0)


def print_records(records: Sequence[Mapping[str, object]], title: str | None = None) -> None:
    """A table with a column for each key, but for those that have no value in any record."""
    headers = [
        key for key in next(iter(records), ()) if any(one[key] is not None for one in records)
    ]
    print_table(headers, ([one[key] for key in headers] for one in records), title)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.3f}"
    return "-" if value is None else escape_text(str(value))


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, nothing elsewhere. Call what it yields with each amount done.

    With no total it only shows that work goes on, and for how long.
    """
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns: list[bars.ProgressColumn] = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
    ]
    if total is None:
        columns.append(bars.TimeElapsedColumn())
    else:
        counts = bars.TextColumn("{task.completed:,.0f} of {task.total:,.0f}")
        columns += [counts, bars.TimeRemainingColumn()]
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape_text(label), total=total)
        yield lambda amount: bar.advance(task, amount)
