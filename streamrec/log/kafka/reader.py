"""Reads Kafka without a consumer group, and watches for what the clients pass over in silence.

A consumer cannot tell a dead broker from a quiet topic, does not notice new partitions, and reads
a recreated topic on from the old offset. So the topics are described again every second.
"""

import time
from collections.abc import Mapping

from streamrec.errors import StreamrecError
from streamrec.log.errors import EventsGone, OffsetsGone, TopicMissing, TopicRecreated
from streamrec.log.interface import Hold, Records, Source, Topic
from streamrec.log.kafka.admin import Admin
from streamrec.log.kafka.faults import unavailable
from streamrec.log.kafka.transport import Consumer, Transport
from streamrec.log.merging import Backlog, MergingReader, Partition
from streamrec.log.offsets import Offsets
from streamrec.log.settings import KafkaSettings
from streamrec.topic_ids import is_same_topic

_CHECK_EVERY = 1.0  # seconds
HELD_BYTES = 128 << 20  # for records that wait their turn behind older ones elsewhere


class KafkaReader(MergingReader):
    def __init__(
        self,
        settings: KafkaSettings,
        transport: Transport,
        offsets: Offsets,
        topic_ids: Mapping[str, str],
    ) -> None:
        super().__init__(offsets)
        self._settings, self._transport = settings, transport
        self._topic_ids = {topic: topic_ids[topic] for topic in offsets}
        self._admin = Admin(settings)
        self._consumer: Consumer | None = None
        self._paused: set[Partition] = set()
        self._gone: EventsGone | None = None
        self._checked_at = 0.0
        self._holds: dict[Partition, Hold] = {}
        self._stalls: dict[tuple[Partition, int], int] = {}  # checks spent stuck at an offset
        try:
            self._check_topics()
        except BaseException:
            self.close()
            raise

    def read(self, timeout: float, limit: int = 20_000) -> Records:
        if self._gone:
            raise self._gone
        try:
            self._check_when_due()
            return super().read(timeout, limit)
        except StreamrecError as error:
            # After an error kafka-python may spin for ever; a new consumer loses nothing.
            self._drop_consumer()
            if isinstance(error, EventsGone):
                self._gone = self._cause_of(error)
                raise self._gone from None
            raise

    def topic_ids(self) -> dict[str, str]:
        return dict(self._topic_ids)

    def hold(self) -> Hold | None:
        # A transaction that the consumer has passed has ended since the last check.
        holds = [h for at, h in self._holds.items() if self._backlogs[at].fetched <= h.place.offset]
        if not holds:
            return None
        oldest = min(holds, key=lambda hold: hold.since)
        return oldest._replace(offsets=sum(hold.offsets for hold in holds))

    def close(self) -> None:
        self._drop_consumer()
        self._admin.close()

    def _fetch(self, timeout: float) -> None:
        if not self._consumer:
            self._consumer = self._transport.open_consumer(self._settings, self._backlogs)
        self._bound_memory(self._consumer)
        self._consumer.fetch(timeout)
        self._check_when_due()

    def _cause_of(self, gone: EventsGone) -> EventsGone:
        """A consumer knows only that its offset is out of range."""
        try:
            self._check_topics()
        except EventsGone as cause:
            return cause
        return gone

    def _drop_consumer(self) -> None:
        if self._consumer:
            self._consumer.close()
        self._consumer = None
        self._paused.clear()

    def _bound_memory(self, consumer: Consumer) -> None:
        share = HELD_BYTES / len(self._backlogs)
        for partition, backlog in self._backlogs.items():
            if partition in self._paused:
                if backlog.size < share / 2:
                    consumer.resume(partition)
                    self._paused.remove(partition)
            elif backlog.size > share:
                consumer.pause(partition)
                self._paused.add(partition)

    def _check_when_due(self) -> None:
        if time.monotonic() - self._checked_at > _CHECK_EVERY:
            self._check_topics()
            self._check_progress()

    def _check_topics(self) -> None:
        try:
            topics = self._admin.describe(list(self._topic_ids))
        except TopicMissing as missing:
            raise TopicRecreated(missing.topic) from None
        for name, topic in topics.items():
            if not is_same_topic(topic.id, self._topic_ids[name]):
                raise TopicRecreated(name)
            self._check_partitions(name, topic)
            self._topic_ids[name] = self._topic_ids[name] or topic.id
        self._checked_at = time.monotonic()

    def _check_partitions(self, name: str, topic: Topic) -> None:
        marks = zip(topic.starts, topic.ends, topic.written_ends, strict=True)
        for number, (start, end, written) in enumerate(marks):
            if (name, number) not in self._backlogs:
                self._backlogs[name, number] = Backlog(0)
                self._drop_consumer()
            backlog = self._backlogs[name, number]
            if not start <= backlog.fetched <= written:
                raise OffsetsGone(name, number, backlog.position, start)
            backlog.end = end
            self._note_hold(Source(name, number, end), written - end)

    def _note_hold(self, place: Source, offsets: int) -> None:
        partition = place.topic, place.partition
        known = self._holds.pop(partition, None)
        if offsets:
            since = known.since if known and known.place == place else time.time()
            self._holds[partition] = Hold(offsets, since, place)

    def _check_progress(self) -> None:
        """The brokers answer, yet a partition with records to give delivers none."""
        waiting = [
            (partition, backlog.fetched)
            for partition, backlog in self._backlogs.items()
            if backlog.behind and not backlog.values
        ]
        self._stalls = {place: self._stalls.get(place, 0) + 1 for place in waiting}
        for ((topic, number), offset), checks in self._stalls.items():
            if (checks - 1) * _CHECK_EVERY > self._settings.timeout:
                self._stalls = {}
                cause = f"offset {offset} of partition {number} of {topic!r} does not arrive"
                raise unavailable(self._settings, cause)
