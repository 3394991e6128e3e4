"""The event log: keyed bytes in partitioned topics. It knows nothing of what they mean.

Any call may raise `Unavailable` (wait and call again), `LogRefused` or `TopicMissing`.
Nothing connects before the first call.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.log.offsets import Offsets

# A key and its value together. Kafka's default limit is 1 MiB, with the record's framing.
MAX_RECORD_BYTES = 1_000_000

Keys = Sequence[bytes | None]
Values = Sequence[bytes]


class Source(NamedTuple):
    topic: str
    partition: int
    offset: int


@dataclass(frozen=True, slots=True)
class Records:
    """Records as columns. Each partition keeps its order; partitions are merged by log time."""

    values: list[bytes | None]  # None is a tombstone
    times: NDArray[np.float64]  # the log's time for each record, in epoch seconds; NaN if none
    offsets: NDArray[np.int64]
    origins: NDArray[np.intp]  # for each record, an index into `partitions`
    partitions: Sequence[tuple[str, int]]  # topic and partition number

    def __len__(self) -> int:
        return len(self.values)

    def source(self, at: int) -> Source:
        topic, partition = self.partitions[self.origins[at]]
        return Source(topic, partition, int(self.offsets[at]))


NO_RECORDS = Records([], np.empty(0), np.empty(0, np.int64), np.empty(0, np.intp), ())


@dataclass(frozen=True, slots=True)
class Topic:
    id: str  # changes when the topic is deleted and created again; empty if the log has none
    starts: list[int]  # each partition's oldest offset still held
    ends: list[int]  # where a reader stands once it has read all that is committed
    uncommitted: Sequence[int] = ()  # how many offsets an open transaction holds beyond each end

    @property
    def written_ends(self) -> list[int]:
        """The ends once every open transaction has finished."""
        return [end + more for end, more in zip_longest(self.ends, self.uncommitted, fillvalue=0)]


class Hold(NamedTuple):
    """Offsets that cannot be read until open transactions end. The place is the oldest one's."""

    offsets: int
    since: float  # when it was first seen, in epoch seconds
    place: Source


class LogReader(AbstractContextManager["LogReader"], ABC):
    """Reads every partition of its topics, those added later too. For one thread."""

    @abstractmethod
    def read(self, timeout: float, limit: int = 20_000) -> Records:
        """Up to `limit` records, as soon as there are any; none after `timeout` seconds.

        Raises `OffsetsGone` or `TopicRecreated` rather than skip anything, and `Unavailable`
        within some seconds of the log going away. After `Unavailable` the reader is still
        good: nothing was consumed, and the next call carries on.
        """

    @abstractmethod
    def offsets(self) -> Offsets:
        """Where to resume after all that `read` has returned: a new copy, with no I/O.

        It can move in a read that returns nothing, past transaction markers, aborted or
        scrubbed records, and it gains entries when a topic gains partitions.
        """

    @abstractmethod
    def newest_times(self) -> dict[str, list[float]]:
        """Each partition's latest log time before `offsets()`, or 0. Keep it with them."""

    @abstractmethod
    def recall(self, newest_times: Mapping[str, list[float]]) -> None:
        """Call before the first read. A record's time can depend on those of earlier records."""

    def topic_ids(self) -> dict[str, str]:
        """Ids to keep with `offsets()`, from a log whose topics can gain one while being read."""
        return {}

    @abstractmethod
    def lag(self) -> int:
        """Offsets between `offsets()` and the ends last seen, with no I/O. 0 means drained."""

    def hold(self) -> Hold | None:
        """What lies beyond those ends, with no I/O."""
        return None

    @abstractmethod
    def close(self) -> None: ...

    def __exit__(self, *_: object) -> None:
        self.close()


class EventLog(AbstractContextManager["EventLog"], ABC):
    """Calls block, and are safe from several threads. Open one in each process."""

    @abstractmethod
    def ensure_topics(self, topics: Iterable[str]) -> None:
        """Create those that are missing; `TopicMissing` if the log does not allow it."""

    @abstractmethod
    def describe(self, topics: Iterable[str]) -> dict[str, Topic]: ...

    @abstractmethod
    def is_compacted(self, topic: str) -> bool:
        """Whether the log keeps only each key's last record. False if we may not ask."""

    def append(self, topic: str, keys: Keys, values: Values) -> Offsets:
        """Store records durably, and return the offsets that a reader has once it is past them.

        Records with one key keep their order. A missing topic is created where allowed.
        A record over `MAX_RECORD_BYTES` raises `InvalidInput` before any is sent.

        The embedded log stores all or none. Kafka stores each record at most once, but when
        this raises, some may have been stored: partitions fail apart from each other, and an
        acknowledgement can be lost. Send them all again.
        """
        return self.append_chunks(topic, [(keys, values)])

    @abstractmethod
    def append_chunks(self, topic: str, chunks: Iterable[tuple[Keys, Values]]) -> Offsets:
        """`append` for bulk: takes the next chunk while earlier ones are still on their way.

        Chunks of some thousands of records are fastest. It returns once all are stored.
        """

    @abstractmethod
    def reader(self, offsets: Offsets, topic_ids: Mapping[str, str]) -> LogReader:
        """Read the topics in `offsets`, from there. `topic_ids` are the ids they must have.

        Take both from `describe` or from a checkpoint. Raises as `LogReader.read` does.
        """

    @abstractmethod
    def offsets_at(self, topics: Iterable[str], time: float) -> Offsets:
        """Each partition's first offset whose log time is `time` or later, or else its end."""

    @abstractmethod
    def commit_offsets(self, group: str, offsets: Offsets) -> None:
        """Note how far a group has read. It costs a round trip, so do it every few seconds."""

    @abstractmethod
    def committed_offsets(self, group: str, topics: Iterable[str]) -> Offsets:
        """What the group last noted. Topics for which it noted nothing are left out."""

    def groups(self, topics: Iterable[str]) -> set[str]:
        """The groups that have noted offsets in these topics of the embedded log."""
        return set()

    def scrub(
        self, topic: str, unwanted: Callable[[Records], Iterable[int]], end: int | None = None
    ) -> int:
        """Remove records from the embedded log's files for good, and return how many.

        `unwanted` is shown the records before the offset `end`, oldest first, and names those to
        go by their place in the batch. They go in that order. The others keep their offsets, so
        checkpoints stay valid and a replay yields all the rest.

        Kafka cannot do this, and removes nothing: its retention is the operator's to set.
        """
        return 0

    @abstractmethod
    def close(self) -> None: ...

    def __exit__(self, *_: object) -> None:
        self.close()


def check_sizes(keys: Keys, values: Values) -> None:
    largest = max(map(len, values), default=0) + max(map(len, filter(None, keys)), default=0)
    if largest > MAX_RECORD_BYTES:
        raise InvalidInput(f"A record takes {largest:,} bytes; the limit is {MAX_RECORD_BYTES:,}.")
