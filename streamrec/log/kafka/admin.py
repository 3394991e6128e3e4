"""Questions about topics and groups. Both clients ask them through kafka-python."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from kafka import KafkaAdminClient, OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from streamrec.errors import Unavailable
from streamrec.log.errors import LogRefused, TopicMissing
from streamrec.log.interface import Topic
from streamrec.log.kafka.connection import connect, explaining
from streamrec.log.kafka.faults import unavailable
from streamrec.log.offsets import Offsets
from streamrec.log.settings import KafkaSettings

_Answer = TypeVar("_Answer")

_NEWS_SPREADS = 1.0  # seconds for every broker to hear of a new topic


class Admin:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._client: Any = None

    def ensure_topics(self, topics: list[str]) -> None:
        def ensure() -> None:
            for found in self._client.describe_topics(topics):
                if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                    self._create(found["name"])
            self._describe(topics)  # fails, and so waits, until each partition has a leader

        if topics:
            self._ask(ensure)

    def describe(self, topics: list[str]) -> dict[str, Topic]:
        return self._ask(lambda: self._describe(topics)) if topics else {}

    def offsets_at(self, topics: list[str], time: float) -> Offsets:
        def look_up() -> Offsets:
            metadata = self._metadata(topics)
            # The ends come first, so that a record written between the two is not passed over.
            ends = self._offsets(metadata, OffsetSpec.LATEST)
            found = self._offsets(metadata, min(max(math.ceil(time * 1000), 0), 2**63 - 1))
            return {
                topic: [end if at < 0 else at for at, end in zip(found[topic], ends, strict=True)]
                for topic, ends in ends.items()
            }

        return self._ask(look_up) if topics else {}

    def is_compacted(self, topic: str) -> bool:
        return "compact" in self._ask(lambda: self._config(topic, "cleanup.policy"))

    def largest_batch(self, topic: str) -> int | None:
        """In bytes; None if we may not ask."""
        limit = self._ask(lambda: self._config(topic, "max.message.bytes"))
        return int(limit) if limit.isdigit() else None

    def commit_offsets(self, group: str, offsets: Offsets) -> None:
        noted = {
            TopicPartition(topic, partition): OffsetAndMetadata(int(offset), "", -1)
            for topic, partitions in offsets.items()
            for partition, offset in enumerate(partitions)
        }

        def commit() -> None:
            for outcome in self._client.alter_group_offsets(group, noted).values():
                if outcome is errors.UnknownMemberIdError:
                    raise LogRefused(f"Other consumers are using the Kafka group {group!r}.")
                if outcome is not errors.NoError:
                    raise outcome(f"group {group!r}")

        self._ask(commit)

    def committed_offsets(self, group: str, topics: Iterable[str]) -> Offsets:
        noted = self._ask(lambda: self._client.list_group_offsets(group)[group])
        offsets = {}
        for topic in topics:
            if own := {at.partition: o.offset for at, o in noted.items() if at.topic == topic}:
                offsets[topic] = [own.get(partition, 0) for partition in range(max(own) + 1)]
        return offsets

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _ask(self, question: Callable[[], _Answer]) -> _Answer:
        """Ask again for up to the timeout, which rides out an election or a new topic."""
        began = time.monotonic()
        if not self._lock.acquire(timeout=self._settings.timeout):
            raise unavailable(self._settings, "an earlier request is still unanswered")
        try:
            while True:
                self._client = self._client or connect(KafkaAdminClient, self._settings)
                try:
                    # The client never forgets a coordinator or a controller, so start afresh.
                    with explaining(self._settings, self._disconnect):
                        return question()
                except (Unavailable, _NotYetKnown) as error:
                    missing = isinstance(error, _NotYetKnown)
                    patience = _NEWS_SPREADS if missing else self._settings.timeout
                    if time.monotonic() - began > patience:
                        raise
                time.sleep(0.05)
        finally:
            self._lock.release()

    def _disconnect(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def _create(self, topic: str) -> None:
        # Stated, because a cluster's default may be compaction, which drops ratings.
        configs = {"cleanup.policy": "delete"}
        wanted = {topic: {"num_partitions": self._settings.partitions, "configs": configs}}
        (outcome,) = self._client.create_topics(wanted, raise_errors=False)["topics"]
        error = errors.for_code(outcome["error_code"])
        if issubclass(error, errors.RetriableError):
            raise error(topic)
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            why = (outcome["error_message"] or error.__name__).rstrip(".")
            raise TopicMissing(topic, f", and Kafka did not let us create it ({why})")

    def _config(self, topic: str, name: str) -> str:
        """Empty if we may not ask."""
        self._metadata([topic])
        resource = ConfigResource("topic", topic, [name])
        found = self._client.describe_configs([resource], config_filter="all")["topic"][topic]
        return str(found[name]["value"]) if name in found else ""

    def _describe(self, topics: list[str]) -> dict[str, Topic]:
        metadata = self._metadata(topics)
        starts = self._offsets(metadata, OffsetSpec.EARLIEST)
        # In this order, so that a record written between the two does not pass for a transaction.
        written = self._offsets(metadata, OffsetSpec.LATEST, "read_uncommitted")
        ends = self._offsets(metadata, OffsetSpec.LATEST)
        return {
            topic: Topic(
                str(metadata[topic].get("topic_id") or ""),  # brokers before 2.8 have none
                starts[topic],
                ends[topic],
                [max(at - end, 0) for at, end in zip(written[topic], ends[topic], strict=True)],
            )
            for topic in topics
        }

    def _metadata(self, topics: list[str]) -> dict[str, Any]:
        metadata = {found["name"]: found for found in self._client.describe_topics(topics)}
        for topic, found in metadata.items():
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                raise _NotYetKnown(topic)
            if found["error_code"]:
                raise errors.for_code(found["error_code"])(f"topic {topic!r}")
            if any(partition["leader_id"] < 0 for partition in found["partitions"]):
                raise unavailable(self._settings, f"a partition of {topic!r} has no leader")
        return metadata

    def _offsets(
        self, metadata: dict[str, Any], wanted: int, isolation: str = "read_committed"
    ) -> Offsets:
        partitions = {
            topic: [TopicPartition(topic, number) for number in range(len(found["partitions"]))]
            for topic, found in metadata.items()
        }
        asked = {partition: wanted for own in partitions.values() for partition in own}
        answers = self._client.list_partition_offsets(asked, isolation)
        return {topic: [answers[at].offset for at in own] for topic, own in partitions.items()}


class _NotYetKnown(TopicMissing):
    """Missing, according to a broker that may be a moment behind."""
