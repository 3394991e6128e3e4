"""`streamrec import`."""

from typing import TYPE_CHECKING

import click

from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.file import (
    file_options,
    input_file,
    items_option,
    load_events,
    load_items,
)
from streamrec.cli.options.learner import start_from_option
from streamrec.cli.options.log import log_options
from streamrec.cli.options.model import GivenSettings, model_options
from streamrec.cli.options.store import force_option, report_model, store_options
from streamrec.cli.output import notice, progress
from streamrec.events.files.choices import FileChoices
from streamrec.learner.settings import StartFrom
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings

if TYPE_CHECKING:
    from streamrec.checkpoint.header import Header

_EVENTS_AT_ONCE = 100_000


@click.command("import")
@click.argument("file", type=input_file)
@items_option
@start_from_option(None, "Where the topics take over. Left out, the learner's setting decides.")
@force_option
@file_options
@model_options
@store_options
@log_options
@json_option
def command(
    file: str,
    items_file: str | None,
    start_from: StartFrom | None,
    force: bool,
    file_choices: FileChoices,
    given_settings: GivenSettings,
    store: StoreSettings,
    log: LogSettings,
    as_json: bool,
) -> None:
    """Start a model from a history file, without writing to the topic."""
    from msgspec.structs import replace

    from streamrec.checkpoint.header import Header
    from streamrec.compiled.notices import announcing_compiles
    from streamrec.events.columns import slice_batch
    from streamrec.events.files.report import listed
    from streamrec.events.limits import MAX_ATTRIBUTES
    from streamrec.learner.takeover import install, refuse_to_overwrite
    from streamrec.model.recommender import Recommender

    with announcing_compiles(notice), open_store(store) as opened:
        opened.check()
        header = (None if force else refuse_to_overwrite(opened, store)) or Header()
        if start_from is not None:  # now, so that `latest` misses nothing sent during the import
            header = _placed(header, log, start_from)
        model = Recommender(given_settings.over(header.settings))
        items = load_items(items_file, file_choices) if items_file else None
        batch = load_events(file, file_choices, model.settings.scale, items)
        left_out: list[str] = []
        with progress("Learning", len(batch)) as advance:
            for start in range(0, len(batch), _EVENTS_AT_ONCE):
                some = slice_batch(batch, start, start + _EVENTS_AT_ONCE)
                left_out += model.learn_batch(some)
                advance(len(some))
        if left_out:
            notice(f"Left out attributes past an item's {MAX_ATTRIBUTES}: {listed(left_out)}.")
        if not force:
            refuse_to_overwrite(opened, store)  # a running learner may have begun meanwhile
        with progress("Storing the model"):
            header = install(opened, replace(header, replayable=False, fresh_start=None), model)
    report_model("Imported", header, model.counts(), as_json)


def _placed(header: "Header", settings: LogSettings, start_from: StartFrom) -> "Header":
    from streamrec.learner.positions import start

    with open_log(settings) as log:
        log.ensure_topics(settings.read_topics)
        for name, topic in log.describe(settings.read_topics).items():
            header = start(header, log, name, topic, start_from)
    return header
