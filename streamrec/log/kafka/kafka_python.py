"""The default client, in pure Python."""

import functools
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.partitioner import murmur2

from streamrec.log.errors import OffsetsGone
from streamrec.log.interface import Keys, Values
from streamrec.log.kafka.connection import connect, explained
from streamrec.log.kafka.times import log_times
from streamrec.log.kafka.transport import BULK_PATIENCE, LARGE_FETCH
from streamrec.log.merging import Backlog, Partition
from streamrec.log.settings import KafkaSettings

_VALUE, _TIMESTAMP, _OFFSET = map(attrgetter, ("value", "timestamp", "offset"))

_hash_key = functools.lru_cache(1 << 16)(murmur2)


class Consumer:
    def __init__(self, settings: KafkaSettings, backlogs: dict[Partition, Backlog]) -> None:
        self._settings = settings
        self._backlogs = {TopicPartition(*partition): b for partition, b in backlogs.items()}
        self._client = connect(
            KafkaConsumer,
            settings,
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            auto_offset_reset="none",  # any other value skips lost events silently
            isolation_level="read_committed",
            metrics_enabled=False,
            # A partition with records left over is missing from the next fetch, which then waits
            # on the quiet ones. So a poll takes all there is, and fetches are small and short.
            max_poll_records=sys.maxsize,
            max_partition_fetch_bytes=512 << 10,
            fetch_max_bytes=4 << 20,
            fetch_max_wait_ms=50,
            retry_backoff_ms=20,
        )
        self._client.assign(list(self._backlogs))
        for partition, backlog in self._backlogs.items():
            self._client.seek(partition, backlog.fetched)

    def fetch(self, timeout: float) -> None:
        try:
            self._file(self._client.poll(timeout * 1000))
        except errors.OffsetOutOfRangeError as error:
            raise self._gone(error.args[0]) from error
        except errors.LogTruncationError as error:
            raise self._gone(error.divergent_offsets) from error
        except Exception as error:  # a damaged batch raises whatever its codec likes
            raise explained(error, self._settings) from error

    def pause(self, partition: Partition) -> None:
        self._client.pause(TopicPartition(*partition))

    def resume(self, partition: Partition) -> None:
        self._client.resume(TopicPartition(*partition))

    def close(self) -> None:
        self._client.close(autocommit=False)

    def _file(self, fetched: dict[Any, list[Any]]) -> None:
        for partition, backlog in self._backlogs.items():
            if records := fetched.get(partition):
                count = len(records)
                stamps = np.fromiter(map(_TIMESTAMP, records), np.int64, count)
                backlog.add(
                    list(map(_VALUE, records)),
                    log_times(stamps, backlog.newest_fetched),
                    np.fromiter(map(_OFFSET, records), np.int64, count),
                )
                if count >= LARGE_FETCH:
                    backlog.end = self._client.highwater(partition) or 0
            if backlog.behind:  # transaction markers and aborted records use up offsets too
                backlog.fetched = max(backlog.fetched, self._client.position(partition, 0) or 0)

    def _gone(self, partitions: Iterable[Any]) -> OffsetsGone:
        partition = next(iter(partitions))
        return OffsetsGone(partition.topic, partition.partition, self._backlogs[partition].position)


class Producer:
    """Safe from several threads. After any error it is closed and replaced."""

    def __init__(self, settings: KafkaSettings, *, bulk: bool = False) -> None:
        self._settings = settings
        self._patience = settings.timeout * (BULK_PATIENCE if bulk else 1)
        self._client = connect(
            KafkaProducer,
            settings,
            enable_idempotence=True,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            batch_size=256 << 10,
            linger_ms=20 if bulk else 0,
            max_block_ms=int(settings.timeout * 1000),
            request_timeout_ms=int(self._patience * 500),
            delivery_timeout_ms=int(self._patience * 1000),
            metadata_max_age_ms=30_000,
        )

    def send(self, topic: str, keys: Keys, values: Values) -> list[Any]:
        """Start sending, and return what `confirm` takes."""
        send = self._client.send
        try:
            count = len(self._client.partitions_for(topic))
            # Java's choice of partition, with the hash remembered: it is slow in Python.
            return [
                send(topic, value, key, None, (_hash_key(key) & 0x7FFFFFFF) % count)
                if key is not None
                else send(topic, value)
                for key, value in zip(keys, values, strict=True)
            ]
        except errors.KafkaError as error:
            raise explained(error, self._settings) from error

    def confirm(self, sent: list[Any]) -> list[int]:
        """Wait for the acknowledgements, and return each partition's offset after them."""
        ends: dict[int, int] = {}
        try:
            for future in sent:
                stored = future.value or future.get(self._patience + 1)
                ends[stored.partition] = stored.offset + 1
        except errors.KafkaError as error:
            raise explained(error, self._settings) from error
        return [ends.get(partition, 0) for partition in range(max(ends, default=0) + 1)]

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._client.close(timeout=0.5)


def open_consumer(settings: KafkaSettings, backlogs: dict[Partition, Backlog]) -> Consumer:
    return Consumer(settings, backlogs)


def send_bulk(
    settings: KafkaSettings,
    topic: str,
    chunks: Iterable[tuple[Keys, Values]],
    largest_batch: int | None,
) -> None:
    """This client needs no `largest_batch`: it halves a batch that is refused as too large."""
    with closing(Producer(settings, bulk=True)) as producer:
        earlier: list[Any] = []
        for keys, values in chunks:
            sent = producer.send(topic, keys, values)
            producer.confirm(earlier)  # the client's own buffer has no bound
            earlier = sent
        producer.confirm(earlier)
