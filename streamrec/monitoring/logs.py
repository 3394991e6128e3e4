"""Structured logs on standard error. Modules write them with `structlog.get_logger()`."""

import logging
import re
import sys
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any

from streamrec.escaping import escape_text

_SECRET_FIELD = re.compile(r"password|secret|authorization|(api|read)_key", re.IGNORECASE)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=password=)[^&\s]+")

Fields = MutableMapping[str, Any]


@dataclass(frozen=True, slots=True)
class LoggingSettings:
    level: str = "info"
    format: str = "auto"  # text on a terminal, otherwise json


def configure_logging(settings: LoggingSettings) -> None:
    """Send our logs and the libraries' through one renderer. Call it once in each process."""
    import structlog

    terminal = sys.stderr.isatty()
    as_text = settings.format == "text" or (settings.format == "auto" and terminal)
    stamp = structlog.processors.TimeStamper("%H:%M:%S" if as_text else "iso", utc=not as_text)
    render: list[Any] = (
        [_escape_controls, structlog.dev.ConsoleRenderer(colors=terminal, sort_keys=False)]
        if as_text
        else [structlog.processors.JSONRenderer()]
    )
    handler = _StandardError()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                stamp,
                # Plain tracebacks: richer ones print local variables, and so passwords.
                structlog.processors.format_exc_info,
                _hide_secrets,
                *render,
            ],
        )
    )
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    # Libraries stay at warnings: below that they write out requests, events and credentials.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    # kafka-python logs each retry as an error; the event log reports an outage once, in words.
    logging.getLogger("kafka").propagate = level == logging.DEBUG
    ours = logging.getLogger("streamrec")
    ours.setLevel(level)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: ours,
    )


class _StandardError(logging.Handler):
    """Looks `sys.stderr` up each time, because a progress display replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
        except Exception:
            self.handleError(record)


def _hide_secrets(_logger: object, _method: str, fields: Fields) -> Fields:
    return {name: _hidden(name, value) for name, value in fields.items()}


def _hidden(name: object, value: object) -> object:
    if _SECRET_FIELD.search(str(name)):
        return "***"
    if isinstance(value, dict):
        return {str(key): _hidden(key, inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden(name, inner) for inner in value]
    if value is None or isinstance(value, int | float):
        return value
    return _URL_CREDENTIALS.sub("***", str(value))


def _escape_controls(_logger: object, _method: str, fields: Fields) -> Fields:
    """Fields may hold text from events. Only a traceback keeps its line breaks."""
    for name, value in fields.items():
        if isinstance(value, str):
            lines = value.split("\n") if name == "exception" else [value]
            fields[name] = "\n".join(map(escape_text, lines))
    return fields
