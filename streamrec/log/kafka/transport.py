"""What a Kafka client has to provide: the two paths where its speed matters."""

from collections.abc import Iterable
from typing import Protocol

from streamrec.log.interface import Keys, Values
from streamrec.log.merging import Backlog, Partition
from streamrec.log.settings import KafkaSettings

# A bulk send outlasts this many timeouts, since giving up means sending the whole file again.
BULK_PATIENCE = 6
# A fetch that brings this many records of a partition suggests that more are waiting.
LARGE_FETCH = 500


class Consumer(Protocol):
    """Fetches committed records into the backlogs. After any error it is closed and replaced."""

    def fetch(self, timeout: float) -> None: ...

    def pause(self, partition: Partition) -> None: ...

    def resume(self, partition: Partition) -> None: ...

    def close(self) -> None: ...


class Transport(Protocol):
    """A module with these two functions."""

    def open_consumer(
        self, settings: KafkaSettings, backlogs: dict[Partition, Backlog]
    ) -> Consumer: ...

    def send_bulk(
        self,
        settings: KafkaSettings,
        topic: str,
        chunks: Iterable[tuple[Keys, Values]],
        largest_batch: int | None,
    ) -> None:
        """Return once every record is acknowledged. `largest_batch` is the topic's, if known."""
