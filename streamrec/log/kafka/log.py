"""The event log on Apache Kafka."""

import threading
from collections.abc import Iterable, Iterator, Mapping

from streamrec.errors import InvalidInput, StreamrecError
from streamrec.log.interface import EventLog, Keys, LogReader, Topic, Values, check_sizes
from streamrec.log.kafka import kafka_python
from streamrec.log.kafka.admin import Admin
from streamrec.log.kafka.faults import unavailable
from streamrec.log.kafka.reader import KafkaReader
from streamrec.log.kafka.transport import Transport
from streamrec.log.offsets import Offsets
from streamrec.log.settings import KafkaSettings


class KafkaLog(EventLog):
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._transport = _transport(settings)
        self._admin = Admin(settings)
        self._lock = threading.Lock()
        self._producer: kafka_python.Producer | None = None
        self._topics_seen: set[str] = set()

    def ensure_topics(self, topics: Iterable[str]) -> None:
        self._admin.ensure_topics(list(dict.fromkeys(topics)))

    def describe(self, topics: Iterable[str]) -> dict[str, Topic]:
        return self._admin.describe(list(dict.fromkeys(topics)))

    def is_compacted(self, topic: str) -> bool:
        return self._admin.is_compacted(topic)

    def append(self, topic: str, keys: Keys, values: Values) -> Offsets:
        check_sizes(keys, values)
        if topic not in self._topics_seen:
            self.ensure_topics([topic])
            self._topics_seen.add(topic)
        producer = self._connected_producer()
        try:
            return {topic: producer.confirm(producer.send(topic, keys, values))}
        except StreamrecError:
            # Or it would deliver these records long after the caller was told they failed.
            self._discard(producer)
            raise

    def append_chunks(self, topic: str, chunks: Iterable[tuple[Keys, Values]]) -> Offsets:
        self.ensure_topics([topic])
        largest_batch = self._admin.largest_batch(topic)
        self._transport.send_bulk(self._settings, topic, _checked(chunks), largest_batch)
        return {topic: self.describe([topic])[topic].written_ends}

    def reader(self, offsets: Offsets, topic_ids: Mapping[str, str]) -> LogReader:
        return KafkaReader(self._settings, self._transport, offsets, topic_ids)

    def offsets_at(self, topics: Iterable[str], time: float) -> Offsets:
        return self._admin.offsets_at(list(dict.fromkeys(topics)), time)

    def commit_offsets(self, group: str, offsets: Offsets) -> None:
        self._admin.commit_offsets(group, offsets)

    def committed_offsets(self, group: str, topics: Iterable[str]) -> Offsets:
        return self._admin.committed_offsets(group, topics)

    def close(self) -> None:
        if self._producer:
            self._discard(self._producer)
        self._admin.close()

    def _connected_producer(self) -> kafka_python.Producer:
        if not self._lock.acquire(timeout=self._settings.timeout):
            raise unavailable(self._settings, "still connecting")
        try:
            self._producer = self._producer or kafka_python.Producer(self._settings)
            return self._producer
        finally:
            self._lock.release()

    def _discard(self, producer: kafka_python.Producer) -> None:
        with self._lock:
            if self._producer is not producer:
                return
            self._producer = None
            self._topics_seen.clear()
        producer.close()


def _transport(settings: KafkaSettings) -> Transport:
    if settings.client == "kafka-python":
        return kafka_python
    try:
        from streamrec.log.kafka import confluent
    except ImportError as error:
        raise InvalidInput(
            "--kafka-client confluent needs the `fast` extra: pip install confluent-kafka"
        ) from error
    return confluent


def _checked(chunks: Iterable[tuple[Keys, Values]]) -> Iterator[tuple[Keys, Values]]:
    for keys, values in chunks:
        check_sizes(keys, values)
        yield keys, values
