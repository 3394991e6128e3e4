"""Records into the model, with an account of all that was read since the last commit."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import structlog
from msgspec.structs import replace

from streamrec.checkpoint.header import Header
from streamrec.events.batch import EventBatch
from streamrec.events.decoder import Decoded, Decoder
from streamrec.events.mapping import EventMapping
from streamrec.events.ordering import is_erasure
from streamrec.learner.rejections import UNLEARNABLE, Rejected
from streamrec.log.interface import Records, Source
from streamrec.model.recommender import Recommender
from streamrec.model.state import State

_RECENT_REJECTIONS = 20
_CLOCKS_AGREE_WITHIN = 60.0  # seconds
_BATCHES_AHEAD = 4  # so that reading goes on through a refit

_log = structlog.get_logger()


class ModelFault(Exception):
    """The model failed or became non-finite, so that what it holds in memory is not to be used."""


@dataclass(slots=True)
class Tally:
    records: int = 0
    events: int = 0
    ignored: int = 0
    unusable_fields: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    last: Source | None = None
    oldest_time: float | None = None
    newest_time: float | None = None
    has_erasure: bool = False

    def count(self, records: Records) -> None:
        self.records += len(records)
        self.last = records.source(len(records) - 1)
        if not np.isnan(oldest := float(np.fmin.reduce(records.times))):
            self.oldest_time = min(oldest, self.oldest_time or oldest)
            self.newest_time = max(float(np.fmax.reduce(records.times)), self.newest_time or 0)

    def added_to(self, header: Header) -> Header:
        header = replace(header, oldest_log_time=self.oldest_time, newest_log_time=self.newest_time)
        if self.has_erasure and header.erased_at is None:
            header = replace(header, erased_at=time.time())
        if self.rejected:
            whys = [why for why, _ in reversed(self.rejected)]
            header = replace(
                header,
                rejected=dict(Counter(header.rejected) + Counter(why.reason for why in whys)),
                recent_rejections=(whys + header.recent_rejections)[:_RECENT_REJECTIONS],
            )
        return header


class Intake:
    """Every use of the model goes through here, where it waits for the batches being learned."""

    def __init__(self, model: Recommender, mapping: EventMapping | None) -> None:
        self.decoder = Decoder(model.settings.scale, mapping)
        self.tally = Tally()
        self._model = model
        self._learner = ThreadPoolExecutor(1, "learn")
        self._learning: deque[Future[list[str]]] = deque()
        self._logged_names = self._counted_values = 0  # of the ignored fields

    def take(
        self,
        records: Records,
        *,
        more_to_come: bool,
        sieve: Callable[[Records, Decoded], Decoded] | None = None,
    ) -> None:
        """Decode and learn. With `more_to_come`, learning overlaps the caller's next read."""
        decoded = self.decoder.decode(records.values, records.times)
        self._report_ignored()
        if sieve is not None:
            decoded = sieve(records, decoded)
        batch, tally = decoded.batch, self.tally
        # The log's time is usually the producer's, so it caps nothing if that clock is ahead.
        batch.timestamps[batch.timestamps > time.time() + _CLOCKS_AGREE_WITHIN] = np.nan
        tally.count(records)
        tally.events += len(batch)
        tally.ignored += decoded.ignored
        tally.rejected += [Rejected.of(records, *rejection) for rejection in decoded.rejections]
        tally.has_erasure |= bool(is_erasure(batch).any())
        if len(batch):
            self.learn(batch, in_background=more_to_come)

    def _report_ignored(self, attributes: Iterable[str] = ()) -> None:
        """What the decoder has ignored since the last call, and what the model has left out."""
        ignored = self.decoder.ignored
        for name in attributes:
            ignored.add(f"attributes.{name}", is_known=True)
        self.tally.unusable_fields += ignored.unusable - self._counted_values
        if news := self.decoder.ignored_fields(self._logged_names):
            _log.warning(
                "Events have fields that are unknown or cannot be used", ignored_fields=news
            )
        self._logged_names, self._counted_values = len(ignored.names), ignored.unusable

    def reject_unlearnable(self, records: Records) -> None:
        self.tally.count(records)
        self.tally.rejected.append(Rejected.of(records, 0, UNLEARNABLE, "the model failed on it"))

    def learn(self, batch: EventBatch, *, in_background: bool = False) -> None:
        with self.model(behind=_BATCHES_AHEAD - 1 if in_background else 0) as model:
            if in_background:
                self._learning.append(self._learner.submit(model.learn_batch, batch))
            else:
                self._report_ignored(model.learn_batch(batch))

    def snapshot(self) -> State:
        with self.model() as model:
            return model.snapshot()

    @contextmanager
    def model(self, behind: int = 0) -> Iterator[Recommender]:
        """The model, once only `behind` batches are left to learn. A failure is a `ModelFault`."""
        try:
            while len(self._learning) > behind:
                self._report_ignored(self._learning.popleft().result())
            yield self._model
        except MemoryError:  # no event's fault
            raise
        except Exception as error:
            raise ModelFault(type(error).__name__) from error

    def close(self) -> None:
        self._learner.shutdown()
