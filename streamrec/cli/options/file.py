"""The options for reading rating and item files, and the reading itself as commands do it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options.declaring import option, option_group
from streamrec.cli.options.event import event_options
from streamrec.cli.output import notice, progress
from streamrec.events.files.choices import FileChoices

if TYPE_CHECKING:
    from pathlib import Path

    from streamrec.events.batch import EventBatch
    from streamrec.events.fields import Scale

# For a FILE argument or option. `-` is standard input.
input_file = click.Path(exists=True, dir_okay=False, allow_dash=True)

# The command receives `items_file: str | None`.
items_option = option(
    "--items",
    "items_file",
    type=input_file,
    help="A file of item ids with titles, tags and attributes.",
)

_reading_options = option_group(
    "file_choices",
    FileChoices,
    option(
        "--columns",
        metavar="SPEC",
        help="Which column is which: in order (user,item,-,rating,timestamp) or by header "
        "(user=Customer,rating=Stars).",
    ),
    option(
        "--item-columns",
        metavar="SPEC",
        help="The same for the item file: item, title, tags, hidden, attributes.",
    ),
    option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="How to read a date such as 01/02/2024.",
    ),
    option("--decimal", type=click.Choice([".", ","]), help="How to read a number such as 1,234."),
    option("--encoding", help="The encoding of a file that is not Unicode, such as cp1252."),
    option("--interactions", is_flag=True, help="The rows are views or purchases, not ratings."),
    option(
        "--skip-bad-rows",
        is_flag=True,
        help="Report rows that cannot be used and go on, instead of stopping.",
    ),
)


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives `file_choices: FileChoices`."""
    return event_options(_reading_options(command))


def load_events(
    file: "str | Path",
    choices: FileChoices,
    scale: "Scale | None" = None,
    catalogue: "EventBatch | None" = None,
) -> "EventBatch":
    """The catalogue, then a file's events in time order, with any remarks on standard error.

    Timestamps are NaN if the file has none, and never later than now.
    """
    from streamrec.events.files.ratings import read_events

    with progress(f"Reading {file}"):
        return read_events(file, choices, scale, notice, catalogue)


def load_items(file: "str | Path", choices: FileChoices) -> "EventBatch":
    """An item file as ITEM events, with any remarks on standard error."""
    from streamrec.events.files.items import read_items

    with progress(f"Reading {file}"):
        return read_items(file, choices, notice)
