"""Events that arrive over HTTP. A worker never changes the model: it publishes them to the log."""

import math
import time

import numpy as np

from streamrec.api import MAX_EVENTS, WriteAnswer
from streamrec.events.columns import batch_from_events, line_counts
from streamrec.events.encoder import Messages, encode_events
from streamrec.events.fields import Attributes, past_limit
from streamrec.events.limits import MAX_MESSAGE_BYTES
from streamrec.events.ordering import for_the_log
from streamrec.events.parsing import parse_body
from streamrec.events.reasons import InvalidEvent, Reason
from streamrec.events.schema import Event, Ignored
from streamrec.log.errors import TopicMissing
from streamrec.log.interface import EventLog
from streamrec.log.offsets import Offsets
from streamrec.log.settings import LogSettings
from streamrec.monitoring.tally import Gauge, Tally
from streamrec.worker.refusals import Refusal
from streamrec.worker.replica import Replica


class Writes:
    def __init__(
        self, log: EventLog, settings: LogSettings, replica: Replica, tally: Tally, timeout: float
    ) -> None:
        self._log = log
        self._settings = settings
        self._replica = replica
        self._versions = tally.gauges()[:, Gauge.VERSION]  # of all this worker's processes
        self._timeout = timeout
        self._checked_topic_id: str | None = None

    def write(self, body: bytes, wait: bool) -> WriteAnswer:
        """Blocks. Nothing is published unless the learner would accept every event."""
        replica = self._replica
        with replica.lock:
            replica.loaded()  # the scale is the model's
        ignored = Ignored()
        events = parse_body(body, replica.header.settings.scale, MAX_EVENTS, ignored)
        if not events:
            return WriteAnswer(0, wait, replica.version)
        self._check_topic()
        self._note_full_items(events, ignored)
        offsets = self._log.append(self._settings.write_topic, *_messages(events))
        applied = wait and self._reached(offsets)
        return WriteAnswer(len(events), applied, replica.version, [*ignored.names])

    def _note_full_items(self, events: list[Event], ignored: Ignored) -> None:
        """Name the attributes that the learner will leave out, as far as this worker can tell."""
        held: dict[str, Attributes] = {}
        for event in events:
            if event.type == "remove_item" and event.item:
                held[event.item] = {}
            elif event.attributes and event.item:
                if event.item not in held:
                    with self._replica.lock:
                        held[event.item] = self._replica.loaded().item(event.item).attributes
                excess = past_limit(held[event.item], event.attributes)
                merged = held[event.item] | event.attributes | dict.fromkeys(excess)
                held[event.item] = {name: one for name, one in merged.items() if one is not None}
                for name in excess:
                    ignored.add(f"attributes.{name}")

    def _check_topic(self) -> None:
        """Events that we accept into a topic that the learner does not read would be lost."""
        name, header = self._settings.write_topic, self._replica.header
        wanted = header.topic_ids.get(name)
        if not header.topic_ids or (wanted is not None and wanted == self._checked_topic_id):
            return
        try:
            is_read = wanted is not None and header.reads(name, self._log.describe([name])[name].id)
        except TopicMissing:
            is_read = False
        if not is_read:
            raise Refusal(
                503,
                "wrong_log",
                f"The model does not read the topic {name!r} of {self._settings.location}. "
                "Give the worker the same --kafka, --topic and --write-topic as the learner.",
            )
        self._checked_topic_id = wanted

    def _reached(self, offsets: Offsets) -> bool:
        deadline = time.monotonic() + self._timeout
        if not self._replica.wait_for(offsets, self._timeout):
            return False
        # The caller's next query may reach any of this worker's processes.
        number = self._replica.header.version.number
        while self._versions.min(where=self._versions > 0, initial=number) < number:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
        return True


def _messages(events: list[Event]) -> Messages:
    """One for each event, so that an order is learned whole or not at all."""
    times = for_the_log(batch_from_events(events)).timestamps
    starts = np.cumsum([0, *line_counts(events[:-1])])
    for event, dated in zip(events, np.fmax.reduceat(times, starts).tolist(), strict=True):
        event.timestamp = None if math.isnan(dated) else dated
    keys, values = encode_events(events)
    if max(map(len, values)) > MAX_MESSAGE_BYTES:
        raise InvalidEvent(Reason.TOO_LARGE, f"an event may hold {MAX_MESSAGE_BYTES:,} bytes")
    return keys, values
