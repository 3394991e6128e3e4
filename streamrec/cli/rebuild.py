"""`streamrec rebuild`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.event import event_options
from streamrec.cli.options.learner import parse_time
from streamrec.cli.options.log import log_options
from streamrec.cli.options.model import GivenSettings, model_options
from streamrec.cli.options.store import report_model, store_options
from streamrec.cli.output import notice, progress
from streamrec.learner.spans import OffsetSpan, Spans
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings

if TYPE_CHECKING:
    from streamrec.events.mapping import EventMapping

_OFFSET_SPAN = re.compile(r"(?:([^:]+):)?(\d{1,9}):(\d{1,18})\.\.(\d{1,18})")


@click.command("rebuild")
@option(
    "--from-backup",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start from this backup, and replay the topics from its offsets.",
)
@option(
    "--replay",
    is_flag=True,
    help="Start from nothing, and replay the topics. A skip implies it, unless there is a backup.",
)
@option(
    "--skip-time",
    multiple=True,
    metavar="FROM..TO",
    help="Leave out what was published between these times. Repeatable.",
)
@option(
    "--skip-offsets",
    multiple=True,
    metavar="[TOPIC:]PARTITION:FIRST..LAST",
    help="Leave out these offsets. Repeatable.",
)
@model_options
@store_options
@log_options
@event_options
@json_option
def command(
    from_backup: Path | None,
    replay: bool,
    skip_time: Sequence[str],
    skip_offsets: Sequence[str],
    given_settings: GivenSettings,
    store: StoreSettings,
    log: LogSettings,
    mapping: "EventMapping",
    as_json: bool,
) -> None:
    """Build the model again, with new settings or without a span of bad events.

    By default it learns the stored ratings again. Learners and workers carry on meanwhile, and
    move to the new model when it is ready. To replay, give the learner's topics and mapping.
    """
    spans = Spans(
        tuple(map(_time_span, skip_time)),
        tuple(_offset_span(text, log.topics[0]) for text in skip_offsets),
    )

    from streamrec.compiled.notices import announcing_compiles
    from streamrec.learner import rebuild
    from streamrec.learner.takeover import install

    skipped = None
    with announcing_compiles(notice), open_store(store) as opened:
        opened.check()
        if from_backup or replay or any(spans):
            with progress("Preparing"):
                model, header = rebuild.base(opened, store, from_backup, given_settings.values)
            with open_log(log, store.model) as events:
                again = rebuild.Replay(events, log, mapping, spans, header)
                with progress("Replaying", again.length) as advance:
                    header = again.into(model, advance)
            skipped = again.skipped
        else:
            with progress("Learning the stored ratings"):
                model, header = rebuild.from_stored(opened, store, given_settings.values)
        with progress("Storing the model"):
            header = install(opened, header, model)
    report_model("Rebuilt", header, model.counts(), as_json, skipped=skipped)


def _time_span(text: str) -> tuple[float, float]:
    ends = [parse_time(end, "--skip-time") for end in text.split("..")] if ".." in text else []
    if len(ends) != 2 or ends[0] > ends[1]:
        raise click.BadParameter(
            "write the earlier and the later time, such as 2025-03-01T14:00Z..2025-03-01T15:00Z.",
            param_hint="--skip-time",
        )
    return ends[0], ends[1]


def _offset_span(text: str, first_topic: str) -> OffsetSpan:
    found = _OFFSET_SPAN.fullmatch(text)
    if not found or int(found[3]) > int(found[4]):
        raise click.BadParameter(
            "write a partition with its first and last offset, such as ratings:0:1200..1800.",
            param_hint="--skip-offsets",
        )
    return OffsetSpan(found[1] or first_topic, int(found[2]), int(found[3]), int(found[4]))
