"""The options of a long-running command's logs.

`logging_options` gives a command `logging: LoggingSettings`; pass it to `configure_logging`.
"""

import click

from streamrec.cli.options.declaring import option, option_group
from streamrec.monitoring.logs import LoggingSettings


def _settings(log_level: str, log_format: str) -> LoggingSettings:
    return LoggingSettings(log_level, log_format)


logging_options = option_group(
    "logging",
    _settings,
    option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
        help="The least severe messages to write.",
    ),
    option(
        "--log-format",
        type=click.Choice(["auto", "text", "json"]),
        default="auto",
        help="auto is text on a terminal, and otherwise one JSON object a line.",
    ),
)
