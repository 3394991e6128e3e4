"""Where in the log a model goes on from. Nothing here skips an event without being told to."""

from collections.abc import Iterable

import structlog
from msgspec.structs import replace

from streamrec.checkpoint.header import Header
from streamrec.errors import StreamrecError
from streamrec.learner.settings import LearnerSettings, StartFrom
from streamrec.log.errors import EventsGone, OffsetsGone, TopicRecreated
from streamrec.log.interface import EventLog, LogReader, Topic

_log = structlog.get_logger()


class CannotContinue(StreamrecError):
    """Events are gone for good. The message names the cause and the command that continues."""

    @classmethod
    def because(cls, gone: EventsGone) -> "CannotContinue":
        return cls(
            f"{gone} Workers keep the model they have. To go on without the lost events, run "
            "`streamrec learn --accept-loss` once, with your other options."
        )


def place(header: Header, log: EventLog, settings: LearnerSettings, accept_loss: bool) -> Header:
    """The header with offsets for every topic to read, checked against what the log holds."""
    if accept_loss:
        header = replace(header, fresh_start=None)
    for name, topic in log.describe(settings.log.read_topics).items():
        if name not in header.offsets:
            header = start(header, log, name, topic, settings.start_from)
            _log.info(
                "Reading a topic for the first time", topic=name, offsets=header.offsets[name]
            )
        elif gone := _find_gap(header, name, topic):
            if not accept_loss:
                raise gone
            if isinstance(gone, TopicRecreated):
                header = start(header, log, name, topic, settings.start_from)
            else:
                held = zip(header.offsets[name], topic.starts, topic.ends, strict=False)
                offsets = [min(max(offset, first), end) for offset, first, end in held]
                offsets += topic.starts[len(offsets) :]
                header = replace(header, offsets=header.offsets | {name: offsets})
            header = replace(header, replayable=False)
            _log.warning("Accepted a loss", loss=str(gone), offsets=header.offsets[name])
    if unread := sorted(header.offsets.keys() - set(settings.log.read_topics)):
        _log.warning("The model has read topics that no --topic names now", topics=unread)
    return header


def start(header: Header, log: EventLog, name: str, topic: Topic, start_from: StartFrom) -> Header:
    """The header, placed in a topic that it has not read."""
    if isinstance(start_from, str):
        offsets = topic.starts if start_from == "earliest" else topic.ends
    else:
        offsets = log.offsets_at([name], start_from)[name]
    return replace(
        header,
        offsets=header.offsets | {name: offsets},
        topic_ids=header.topic_ids | {name: topic.id},
        newest_times=header.newest_times | {name: []},
        first_offsets=header.first_offsets | {name: offsets},
        replayable=header.replayable and not any(offsets),
    )


def open_reader(log: EventLog, header: Header, topics: Iterable[str]) -> LogReader:
    """A reader that goes on from where the header stands in these topics."""
    reader = log.reader({topic: header.offsets[topic] for topic in topics}, header.topic_ids)
    reader.recall(header.newest_times)
    return reader


def advanced(header: Header, reader: LogReader) -> Header:
    """The header, standing where the reader does."""
    return replace(
        header,
        offsets=header.offsets | reader.offsets(),
        topic_ids=header.topic_ids | reader.topic_ids(),
        newest_times=header.newest_times | reader.newest_times(),
    )


def _find_gap(header: Header, name: str, topic: Topic) -> EventsGone | None:
    offsets = header.offsets[name]
    if not header.reads(name, topic.id) or len(offsets) > len(topic.starts):
        return TopicRecreated(name)
    for partition, (first, end) in enumerate(zip(topic.starts, topic.ends, strict=True)):
        offset = offsets[partition] if partition < len(offsets) else 0
        if not first <= offset <= end:
            return OffsetsGone(name, partition, offset, first)
    return None
