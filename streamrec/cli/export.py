"""`streamrec export`: tables from the stored model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from streamrec.api import Count, Rules
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.query import QueryCommand, query_options, read_query
from streamrec.cli.options.store import store_options
from streamrec.cli.output import notice, print_json, print_line, progress
from streamrec.signals import interrupt_on_sigterm


class _Lists(Rules):
    n: Count = 10


@click.group("export")
def command() -> None:
    """Write lists, events, items or vectors to a .parquet or .csv file.

    They come from the stored model. Learners and workers carry on.
    """


def _table_file(_: click.Context, __: click.Parameter, file: Path) -> Path:
    if file.suffix.lower() not in (".parquet", ".csv"):
        raise click.BadParameter("its name must end in .parquet or .csv.")
    return file


def _subcommand(function: Callable[..., None]) -> click.Command:
    path = click.Path(dir_okay=False, path_type=Path)
    declared = click.argument("file", type=path, callback=_table_file)
    return command.command(cls=QueryCommand)(declared(store_options(json_option(function))))


@_subcommand
@query_options(_Lists)
def lists(file: Path, store: StoreSettings, as_json: bool, **values: Any) -> None:
    """Every user's best items, under the rules of any list."""
    _export("lists", file, store, as_json, **read_query(_Lists, values))


@_subcommand
def events(file: Path, store: StoreSettings, as_json: bool) -> None:
    """The stored ratings and interactions, in time order, for `import` or analysis."""
    _export("events", file, store, as_json)


@_subcommand
def items(file: Path, store: StoreSettings, as_json: bool) -> None:
    """The items' titles, tags and attributes, for `--items`."""
    _export("items", file, store, as_json)


@_subcommand
def vectors(file: Path, store: StoreSettings, as_json: bool) -> None:
    """The items' vectors."""
    _export("vectors", file, store, as_json)


def _export(table: str, file: Path, store: StoreSettings, as_json: bool, **rules: Any) -> None:
    from streamrec.checkpoint.reader import load_undamaged
    from streamrec.cli.exports import tables
    from streamrec.cli.exports.writing import write_table
    from streamrec.compiled.notices import announcing_compiles
    from streamrec.drafts import draft_of
    from streamrec.model.predictor import Predictor

    interrupt_on_sigterm()  # so that the draft is removed
    with announcing_compiles(notice), draft_of(file) as draft, progress(f"Writing {file}"):
        with open_store(store) as opened:
            loaded = load_undamaged(opened, store, Predictor.restore)
        written = write_table(getattr(tables, table)(loaded.model, **rules), draft)
    if written.marked:
        notice(
            f"Texts that a spreadsheet would take for formulas ({written.marked:,}) have a ' in "
            "front. `import` takes it off again, and Parquet needs none."
        )
    version = str(loaded.header.version)
    if as_json:
        print_json({"file": str(file), "rows": written.rows, "version": version})
    else:
        print_line(f"Wrote {written.rows:,} rows of version {version} to {file}.")
