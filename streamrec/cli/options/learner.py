"""The options of a learner. `learner_options` gives a command `learner: LearnerSettings`.

It takes in the options of the log, the store, the model and the event mapping.
"""

from typing import TYPE_CHECKING

import click

from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import Decorator, option, option_group
from streamrec.cli.options.event import event_options
from streamrec.cli.options.log import log_options
from streamrec.cli.options.model import GivenSettings, model_options
from streamrec.cli.options.store import store_options
from streamrec.errors import InvalidInput
from streamrec.learner.settings import LearnerSettings, StartFrom
from streamrec.log.settings import LogSettings

if TYPE_CHECKING:
    from streamrec.events.mapping import EventMapping


def parse_time(text: str, flag: str) -> float:
    from streamrec.events.fields import check_timestamp

    try:
        return check_timestamp(text)
    except InvalidInput:
        raise click.BadParameter(
            f"{text!r} is no time: write epoch seconds or ISO 8601, such as 2025-03-01T14:00:00Z.",
            param_hint=flag,
        ) from None


def _start_from(_context: object, _option: object, text: str | None) -> StartFrom | None:
    match text:
        case None | "earliest" | "latest":
            return text
    return parse_time(text, "--start-from")


def start_from_option(default: str | None, help: str) -> Decorator:
    return option(
        "--start-from",
        default=default,
        callback=_start_from,
        metavar="earliest|latest|TIME",
        help=help,
    )


def _settings(
    log: LogSettings,
    store: StoreSettings,
    given_settings: GivenSettings,
    mapping: "EventMapping",
    start_from: StartFrom,
    accept_loss: bool,
    lease: float,
    erase_within: float,
    metrics_host: str,
    metrics_port: int | None,
) -> LearnerSettings:
    return LearnerSettings(
        log=log,
        store=store,
        model=given_settings.values,
        mapping=mapping,
        start_from=start_from,
        accept_loss=accept_loss,
        lease_seconds=lease,
        erase_within=erase_within,
        metrics_host=metrics_host,
        metrics_port=metrics_port,
    )


learner_options = option_group(
    "learner",
    _settings,
    log_options,
    store_options,
    model_options,
    event_options,
    start_from_option("earliest", "Where to begin in a topic that the model has never read."),
    option(
        "--accept-loss",
        is_flag=True,
        help="Go on although events are gone for good. It covers this start only.",
    ),
    option(
        "--lease",
        type=click.FloatRange(1, 3600),
        default=6.0,
        metavar="SECONDS",
        help="How long after a learner's death a standby takes over.",
    ),
    option(
        "--erase-within",
        type=click.FloatRange(min=1),
        default=3600.0,
        metavar="SECONDS",
        help="How soon an erased user is gone from all stored data.",
    ),
    option("--metrics-host", default="127.0.0.1", help="Address for the learner's /metrics."),
    option(
        "--metrics-port",
        type=click.IntRange(1, 65535),
        help="Serve the learner's /metrics on this port.",
    ),
)
