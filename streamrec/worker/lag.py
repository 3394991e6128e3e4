"""How far a worker's answers are behind the log, whether or not a learner is there to say."""

import threading
import time
from contextlib import suppress

from streamrec.checkpoint.header import Header
from streamrec.errors import StreamrecError
from streamrec.log.interface import EventLog, Topic
from streamrec.log.offsets import lag
from streamrec.worker.replica import Replica

_OLD_SECONDS = 2.0  # a learner that keeps up says so more often


class LagMeter:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._topics: dict[str, Topic] = {}

    def of(self, header: Header) -> int:
        pulse = self._replica.pulse
        told = pulse.lag if pulse is not None and pulse.version == header.version else header.lag
        ends = {
            name: topic.written_ends
            for name, topic in self._topics.items()
            if header.reads(name, topic.id)
        }
        return max((told or 0) + (pulse.held if pulse else 0), lag(header.offsets, ends))

    def watch(self, log: EventLog, stop: threading.Event) -> None:
        """Run on a thread of its own. It asks the log only while the learner's word is old."""
        replica = self._replica
        while not stop.wait(1.0):
            if time.time() - replica.current_as_of > _OLD_SECONDS and replica.header.offsets:
                with suppress(StreamrecError):
                    self._topics = log.describe(replica.header.offsets)
