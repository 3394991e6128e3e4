"""The `fast` extra's client, which wraps librdkafka."""

import logging
from collections.abc import Iterable
from itertools import pairwise
from operator import itemgetter
from typing import Any

import confluent_kafka
import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from streamrec.errors import StreamrecError
from streamrec.log.errors import LogRefused, OffsetsGone
from streamrec.log.interface import Keys, Values
from streamrec.log.kafka.faults import refused_login, refused_rights, unavailable
from streamrec.log.kafka.times import log_times
from streamrec.log.kafka.transport import BULK_PATIENCE, LARGE_FETCH
from streamrec.log.merging import Backlog, Partition
from streamrec.log.settings import KafkaSettings

_FETCH_RECORDS = 20_000
_CAUTIOUS_BATCH = 16 << 10  # bytes, for a topic whose limit we may not ask for
_BATCH_FRAMING = 128
_OFFSET_GONE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)
_REFUSALS = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
)


class Consumer:
    def __init__(self, settings: KafkaSettings, backlogs: dict[Partition, Backlog]) -> None:
        self._settings = settings
        self._backlogs = dict(backlogs)
        self._topics = {topic: at for at, topic in enumerate({t for t, _ in backlogs})}
        config = {
            "group.id": settings.group,  # required, though we neither join it nor commit to it
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 5,  # the default idles for a second when the queue is full
            "fetch.error.backoff.ms": 50,
        }
        self._client = confluent_kafka.Consumer(_common(settings) | config)
        self._client.assign([TopicPartition(*at, b.fetched) for at, b in backlogs.items()])

    def fetch(self, timeout: float) -> None:
        try:
            # `consume` would wait to fill its count, so the waiting is done for one record.
            messages = self._client.consume(_FETCH_RECORDS, 0)
            if not messages and (first := self._client.poll(timeout)) is not None:
                messages = [first, *self._client.consume(_FETCH_RECORDS, 0)]
            if any(map(Message.error, messages)):
                messages = self._without_errors(messages)
            if messages:
                self._file(messages)
            self._pass_markers()
        except KafkaException as error:
            raise _explained(error.args[0], self._settings) from error

    def pause(self, partition: Partition) -> None:
        self._client.pause([TopicPartition(*partition)])

    def resume(self, partition: Partition) -> None:
        self._client.resume([TopicPartition(*partition)])

    def close(self) -> None:
        self._client.close()

    def _file(self, messages: list[Any]) -> None:
        def column(values: Iterable[Any]) -> Any:
            return np.fromiter(values, np.int64, len(messages))

        values = list(map(Message.value, messages))
        stamps = column(map(itemgetter(1), map(Message.timestamp, messages)))
        offsets = column(map(Message.offset, messages))
        origins = column(map(Message.partition, messages))
        if len(self._topics) > 1:
            names: Iterable[Any] = map(Message.topic, messages)
            origins |= column(map(self._topics.__getitem__, names)) << 32
        # Records come in runs from one partition.
        edges = [0, *(np.flatnonzero(origins[1:] != origins[:-1]) + 1).tolist(), len(messages)]
        for start, end in pairwise(edges):
            partition = (messages[start].topic(), messages[start].partition())
            backlog = self._backlogs[partition]
            times = log_times(stamps[start:end], backlog.newest_fetched)
            backlog.add(values[start:end], times, offsets[start:end])
            if end - start >= LARGE_FETCH:
                marks = self._client.get_watermark_offsets(TopicPartition(*partition), cached=True)
                backlog.end = marks[1]

    def _pass_markers(self) -> None:
        """Transaction markers and aborted records use up offsets too."""
        if behind := [TopicPartition(*at) for at, b in self._backlogs.items() if b.behind]:
            for position in self._client.position(behind):
                backlog = self._backlogs[position.topic, position.partition]
                backlog.fetched = max(backlog.fetched, position.offset)

    def _without_errors(self, messages: list[Any]) -> list[Any]:
        for message in filter(Message.error, messages):
            # librdkafka looks up the group's coordinator, though reading does not need it.
            if message.error().code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise self._fault(message)
        return [message for message in messages if not message.error()]

    def _fault(self, message: Any) -> StreamrecError:
        if message.error().code() in _OFFSET_GONE:
            partition = (message.topic(), message.partition())
            return OffsetsGone(*partition, self._backlogs[partition].position)
        return _explained(message.error(), self._settings)


def open_consumer(settings: KafkaSettings, backlogs: dict[Partition, Backlog]) -> Consumer:
    return Consumer(settings, backlogs)


def send_bulk(
    settings: KafkaSettings,
    topic: str,
    chunks: Iterable[tuple[Keys, Values]],
    largest_batch: int | None,
) -> None:
    failures: list[KafkaError] = []
    config = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",  # as Java and kafka-python, so a user has one partition
        "linger.ms": 20,
        "message.max.bytes": 1 << 20,
        # librdkafka fails a batch that is too large for the topic, where other clients split it.
        "batch.size": max((largest_batch or _CAUTIOUS_BATCH) - _BATCH_FRAMING, 1),
        "queue.buffering.max.kbytes": 64 << 10,
        "delivery.timeout.ms": int(settings.timeout * BULK_PATIENCE * 1000),
        "delivery.report.only.error": True,  # a callback for each record would halve the rate
        "on_delivery": lambda error, _: failures.append(error),
    }
    producer = confluent_kafka.Producer(_common(settings) | config)
    produce = producer.produce

    def wait(timeout: float) -> int:
        unsent = producer.flush(timeout)
        if failures:
            raise KafkaException(failures[0])
        return unsent

    try:
        for keys, values in chunks:
            for key, value in zip(keys, values, strict=True):
                while True:
                    try:
                        produce(topic, value, key)
                        break
                    except BufferError:
                        wait(0.01)
            wait(0)
        while wait(0.1):
            pass
    except KafkaException as error:
        fault = _explained(error.args[0], settings)
        if largest_batch is None and error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
            fault = LogRefused(
                f"{fault}. If the max.message.bytes of {topic!r} is under {_CAUTIOUS_BATCH}, grant "
                "DescribeConfigs on it, or use --kafka-client kafka-python."
            )
        raise fault from error
    finally:
        producer.purge()


def _common(settings: KafkaSettings) -> dict[str, Any]:
    config = {
        "bootstrap.servers": ",".join(settings.server_list),
        "client.id": "streamrec",
        "security.protocol": settings.security_protocol,
        "sasl.mechanism": settings.sasl_mechanism if settings.username else None,
        "sasl.username": settings.username,
        "sasl.password": settings.password,
        "ssl.ca.location": settings.ca_file and str(settings.ca_file),
        "ssl.certificate.location": settings.cert_file and str(settings.cert_file),
        "ssl.key.location": settings.cert_file and str(settings.key_file or settings.cert_file),
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 1000,
        "socket.nagle.disable": True,
        "logger": logging.getLogger("kafka.confluent"),
    }
    return {name: value for name, value in config.items() if value is not None}


def _explained(error: KafkaError, settings: KafkaSettings) -> StreamrecError:
    if error.code() in (KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED):
        return refused_login(settings)
    if error.name().endswith("AUTHORIZATION_FAILED"):
        return refused_rights(settings, error.str())
    if error.code() in _REFUSALS:
        return LogRefused(f"Kafka at {settings.servers} refused: {error.str()}")
    return unavailable(settings, error.str())
