"""What all readers share: records wait by partition and leave in the order of log time.

A backlog arrives one partition's slice at a time. Learned in that order, an hour of one third of
the users would come before the same hour of the others, and trends would jump to and fro.
"""

import math
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from streamrec.log.interface import NO_RECORDS, LogReader, Records
from streamrec.log.offsets import Offsets

Partition = tuple[str, int]
_Value = TypeVar("_Value")

# Seconds that the others wait for a partition that is behind and delivers nothing.
_PATIENCE = 1.0
_BYTES_PER_RECORD = 64  # beside its value


@dataclass(slots=True)
class Backlog:
    """One partition's records that are fetched but not yet read."""

    fetched: int  # the next offset to fetch
    end: int = 0  # as last seen
    values: list[bytes | None] = field(default_factory=list)
    times: NDArray[np.float64] = field(default_factory=lambda: NO_RECORDS.times)
    offsets: NDArray[np.int64] = field(default_factory=lambda: NO_RECORDS.offsets)
    record_bytes: float = 0.0  # the mean, so that taking records need not measure them
    awaited_since: float | None = None
    # The latest log time of all records so far; 0 until one has had a time.
    newest_fetched: float = 0.0
    newest_read: float = 0.0

    @property
    def position(self) -> int:
        return int(self.offsets[0]) if self.values else self.fetched

    @property
    def behind(self) -> bool:
        return self.fetched < self.end

    @property
    def size(self) -> float:
        return len(self.values) * self.record_bytes

    def add(
        self, values: list[bytes | None], times: NDArray[np.float64], offsets: NDArray[np.int64]
    ) -> None:
        if not values:
            return
        size = self.size + sum(map(len, filter(None, values))) + _BYTES_PER_RECORD * len(values)
        self.values += values
        self.times = np.concatenate((self.times, times))
        self.offsets = np.concatenate((self.offsets, offsets))
        self.record_bytes = size / len(self.values)
        self.fetched = int(offsets[-1]) + 1
        self.newest_fetched = float(np.fmax.reduce(times, initial=self.newest_fetched))
        self.awaited_since = None

    def drop(self, count: int) -> None:
        del self.values[:count]
        self.newest_read = float(np.fmax.reduce(self.times[:count], initial=self.newest_read))
        self.times, self.offsets = self.times[count:], self.offsets[count:]


class MergingReader(LogReader):
    def __init__(self, offsets: Offsets) -> None:
        self._backlogs: dict[Partition, Backlog] = {
            (topic, partition): Backlog(int(offset))
            for topic, partitions in offsets.items()
            for partition, offset in enumerate(partitions or [0])
        }

    @abstractmethod
    def _fetch(self, timeout: float) -> None:
        """Add what has arrived to the backlogs, waiting up to `timeout` for anything to."""

    def read(self, timeout: float, limit: int = 20_000) -> Records:
        deadline = time.monotonic() + timeout
        records = self._take(limit)
        while not records:
            holding = any(backlog.values for backlog in self._backlogs.values())
            left = max(deadline - time.monotonic(), 0)
            self._fetch(min(left, 0.1 if holding else 0.5))
            records = self._take(limit)
            if time.monotonic() >= deadline:
                break
        return records

    def offsets(self) -> Offsets:
        return self._by_topic(attrgetter("position"))

    def newest_times(self) -> dict[str, list[float]]:
        return self._by_topic(attrgetter("newest_read"))

    def recall(self, newest_times: Mapping[str, list[float]]) -> None:
        for topic, times in newest_times.items():
            for partition, newest in enumerate(times):
                if backlog := self._backlogs.get((topic, partition)):
                    backlog.newest_fetched = backlog.newest_read = newest

    def lag(self) -> int:
        return sum(max(b.end, b.fetched) - b.position for b in self._backlogs.values())

    def _by_topic(self, value: Callable[[Backlog], _Value]) -> dict[str, list[_Value]]:
        values: dict[str, list[_Value]] = {}
        for (topic, _), backlog in self._backlogs.items():
            values.setdefault(topic, []).append(value(backlog))
        return values

    def _take(self, limit: int) -> Records:
        held = {partition: b for partition, b in self._backlogs.items() if b.values}
        if not held or self._awaits_a_partition():
            return NO_RECORDS
        backlogs = list(held.values())
        # Producers' clocks differ; the running maximum sorts without reordering a partition.
        # A record with no time goes as soon as the one before it has.
        ranks = [np.maximum.accumulate(np.fmax(b.times[:limit], -math.inf)) for b in backlogs]
        # What a partition has yet to deliver may be as early as its last record here.
        horizon = min(
            (rank[-1] for rank, backlog in zip(ranks, backlogs, strict=True) if backlog.behind),
            default=math.inf,
        )
        ranks = [rank[: rank.searchsorted(horizon, "right")] for rank in ranks]
        lengths = [len(rank) for rank in ranks]
        order = np.concatenate(ranks).argsort(kind="stable")[:limit]
        origins = np.repeat(np.arange(len(backlogs)), lengths)[order]

        values: list[bytes | None] = []
        times, offsets = [], []
        for backlog, length in zip(backlogs, lengths, strict=True):
            values += backlog.values[:length]
            times.append(backlog.times[:length])
            offsets.append(backlog.offsets[:length])
        if len(backlogs) > 1:
            values = np.fromiter(values, object, len(values))[order].tolist()
        for backlog, count in zip(backlogs, np.bincount(origins).tolist(), strict=False):
            backlog.drop(count)
        return Records(
            values, np.concatenate(times)[order], np.concatenate(offsets)[order], origins, [*held]
        )

    def _awaits_a_partition(self) -> bool:
        now, awaits = time.monotonic(), False
        for backlog in self._backlogs.values():
            if backlog.values or not backlog.behind:
                backlog.awaited_since = None
                continue
            backlog.awaited_since = backlog.awaited_since or now
            awaits |= now - backlog.awaited_since < _PATIENCE
        return awaits
