"""Opens the event log that the settings name. Only the backend in use is imported."""

from dataclasses import replace
from typing import TYPE_CHECKING

from streamrec.log.settings import LogSettings, group_of

if TYPE_CHECKING:
    from streamrec.log.interface import EventLog


def open_log(settings: LogSettings, model: str | None = None) -> "EventLog":
    """Name the `model` to read for, so that Kafka is asked about no group but that model's."""
    if settings.kafka is None:
        from streamrec.log.sqlite.log import SqliteLog

        return SqliteLog(settings.data / "log.sqlite")

    from streamrec.log.kafka.log import KafkaLog

    return KafkaLog(replace(settings.kafka, group=group_of(model)) if model else settings.kafka)
