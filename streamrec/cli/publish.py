"""`streamrec publish`: a file's events into the log."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.file import (
    file_options,
    input_file,
    items_option,
    load_events,
    load_items,
)
from streamrec.cli.options.log import log_options
from streamrec.cli.options.model import parse_scale
from streamrec.cli.output import print_json, print_line, progress
from streamrec.errors import Unavailable
from streamrec.events.files.choices import FileChoices
from streamrec.log.settings import LogSettings

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch
    from streamrec.events.encoder import Messages

CHUNK = 10_000


@click.command("publish")
@click.argument("file", type=input_file, required=False)
@items_option
@option("--scale", metavar="LOW:HIGH", help="Count ratings outside this range as bad rows.")
@file_options
@log_options
@json_option
def command(
    file: str | None,
    items_file: str | None,
    scale: str | None,
    file_choices: FileChoices,
    log: LogSettings,
    as_json: bool,
) -> None:
    """Publish a file's events in time order.

    FILE is CSV or one of its relatives, JSON Lines or Parquet; - is standard input. All of it is
    checked before any is sent.
    """
    from streamrec.events.columns import batch_from_events
    from streamrec.events.ordering import as_history, for_the_log
    from streamrec.log.opening import open_log

    if file is None and items_file is None:
        raise click.UsageError("Give a FILE of events, --items FILE, or both.")
    limits = parse_scale(scale or "any")
    items = load_items(items_file, file_choices) if items_file else batch_from_events([])
    batch = for_the_log(
        as_history(load_events(file, file_choices, limits, items) if file else items)
    )
    total = len(batch)
    with open_log(log) as event_log, progress("Publishing", total) as advance:
        event_log.ensure_topics([log.write_topic])
        try:
            event_log.append_chunks(log.write_topic, encode_chunks([batch], advance))
        except Unavailable as error:
            raise Unavailable(
                f"{error} Some events may have been stored. Publish the file again: an event "
                "that has a timestamp changes nothing the second time."
            ) from error

    described = len(items)
    if as_json:
        counts = {"published": total, "events": total - described, "items": described}
        print_json(counts | {"topic": log.write_topic})
    else:
        parts = [f"{described:,} items"] if items_file else []
        parts += [f"{total - described:,} events"] if file else []
        print_line(f"Published {' and '.join(parts)} to {log.write_topic} ({log.location}).")


def encode_chunks(
    batches: list["EventBatch"], advance: Callable[[int], None]
) -> Iterator["Messages"]:
    """Encoded a little at a time, while the log sends what came before."""
    from streamrec.events.columns import slice_batch
    from streamrec.events.encoder import encode_batch

    for batch in batches:
        for start in range(0, len(batch), CHUNK):
            chunk = slice_batch(batch, start, start + CHUNK)
            yield encode_batch(chunk)
            advance(len(chunk))
