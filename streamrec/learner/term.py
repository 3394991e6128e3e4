"""A term: the time for which one learner holds the lease, the right to write the model.

It reads, learns and commits, until it is stopped or another learner takes over.
"""

import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass

import structlog
from msgspec.structs import replace

from streamrec.checkpoint.errors import Superseded
from streamrec.checkpoint.header import Pulse
from streamrec.checkpoint.store import CheckpointStore
from streamrec.checkpoint.writer import ChainWriter
from streamrec.errors import Unavailable
from streamrec.learner import rejections
from streamrec.learner.erasure import EmbeddedErasure, Purge
from streamrec.learner.evidence import OffsetNotes
from streamrec.learner.intake import Intake, Tally
from streamrec.learner.lease import Lease
from streamrec.learner.patience import Patience
from streamrec.learner.positions import advanced, open_reader
from streamrec.learner.quarantine import Quarantine
from streamrec.learner.recovery import Start
from streamrec.learner.settings import LearnerSettings
from streamrec.learner.takeover import purged
from streamrec.log.errors import EventsGone
from streamrec.log.interface import EventLog, Hold
from streamrec.monitoring.learner_metrics import LearnerMetrics

_READ_SECONDS = 0.2  # that a read waits for events, and so a stop for the read
_CHECK_SECONDS = 1.0  # between checks of the lease on a quiet topic, well within its length
# On a drained log, events that arrive this close together share a commit.
_SHORTEST_GAP = 0.004
# Behind a backlog, commits get a twentieth of the time, within these gaps.
_BACKLOG_GAPS = (0.05, 2.0)
_BACKLOG_RATIO = 20
_LONG_TRANSACTION = 10.0  # seconds; ordinary ones end well within this

_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What lasts from one term to the next."""

    settings: LearnerSettings
    log: EventLog
    store: CheckpointStore
    patience: Patience
    metrics: LearnerMetrics
    quarantine: Quarantine


class Term:
    def __init__(self, around: Surroundings, lease: Lease, start: Start, stack: ExitStack) -> None:
        """`start.header` must have offsets for every topic to read. `stack` gets what to close."""
        self._around, self._lease, self._retry = around, lease, around.patience.retry
        settings, log = around.settings, around.log
        # Describes the model in memory, but for what `intake.tally` counts.
        self.header = header = start.header
        self._reader = stack.enter_context(
            self._retry(lambda: open_reader(log, header, settings.log.read_topics))
        )
        self.intake = stack.enter_context(closing(Intake(start.model, settings.mapping)))
        self._writer = stack.enter_context(
            closing(ChainWriter(around.store, lease.token, self._retry))
        )
        self._notes = stack.enter_context(closing(OffsetNotes(log, settings)))
        self._purge = Purge(log, settings, self.intake)
        self._embedded = None
        if settings.log.kafka is None:
            self._embedded = self._retry(lambda: EmbeddedErasure(log, settings, self.intake))
        self._is_stored = start.stored is not None
        if start.stored is not None:
            self._writer.resume(start.stored.snapshot, start.stored.change_bytes)
        self._lag: int | None = None  # not known before the first read
        self._read_up_to = header.current_as_of  # all that the log held at this time has been read
        self._pulse = Pulse()
        self._committed_at = self._checked_at = time.monotonic()
        self._backlog_gap = _BACKLOG_GAPS[0]
        self._snapshots_counted = 0
        lease.pulse = lambda: self._pulse
        stack.callback(setattr, lease, "pulse", Pulse)  # or a standby would keep our model alive

    def run(self) -> None:
        self._adopts_erasures()
        self._commit(whole=not self._is_stored)
        _log.info("Learning", version=str(self.header.version), events=self.header.events)
        try:
            while not self._around.patience.stop.is_set():
                self._read()
                if self._purge.is_complete(self.header.erased_at):
                    self._commit_purge()
                elif self._adopts_erasures() or self._is_commit_due():
                    self._commit()
                elif not self.intake.tally.records:
                    self._idle()
        except EventsGone:
            self._commit_the_rest()
            raise
        self._commit_the_rest()

    def _read(self) -> None:
        patience, quarantine = self._around.patience, self._around.quarantine
        if self._lag == 0 and (rest := self._committed_at + _SHORTEST_GAP - time.monotonic()) > 0:
            time.sleep(rest)
        began = time.time()
        try:
            records = self._reader.read(_READ_SECONDS, quarantine.limit)
        except Unavailable as error:
            self._lag = None
            patience.back_off(error)
            return
        patience.recovered()
        self._lag = self._reader.lag()
        if quarantine.holds(records):
            self.intake.reject_unlearnable(records)
        elif len(records):
            self.intake.take(records, more_to_come=self._lag > 0)
        newest = self.intake.tally.newest_time or 0
        reached = began if self._lag == 0 else min(newest, began)
        if hold := self._reader.hold():
            reached = min(reached, hold.since)
        self._read_up_to = max(self._read_up_to, reached)

    def _adopts_erasures(self) -> bool:
        return self._embedded is not None and self._retry(self._embedded.adopt_kept)

    def _is_commit_due(self) -> bool:
        if self._lag == 0 and self.header.lag != 0:
            return True  # workers wait to hear that the chain has caught up
        if not self._has_moved():
            return False
        if not self._lag or self._around.quarantine.is_searching:
            return True
        return time.monotonic() >= self._committed_at + self._backlog_gap

    def _has_moved(self) -> bool:
        return advanced(self.header, self._reader) != self.header

    def _commit(self, *, whole: bool = False) -> None:
        """The order is the guarantee. Killed before step 3, the next learner reads the same
        records again into the model without them; killed after it, it reads the ones that follow.
        """
        tally, settings = self.intake.tally, self._around.settings

        # 1. Finish learning, and collect the changed rows. A non-finite model raises here.
        with self.intake.model() as model:
            began = time.monotonic()
            change, counts = model.take_changes(), model.counts()
        tally.has_erasure |= counts.unpurged_erasures > 0
        tally.has_erasure |= self._embedded is not None and self._embedded.has_more_to_scrub(counts)
        header = replace(
            advanced(tally.added_to(self.header), self._reader),
            settings=model.settings,
            events=counts.events,
            lag=self._lag,
            current_as_of=self._read_up_to,
        )

        # 2. Copy the rejected events out first: a kill may then repeat them, but never lose one.
        if tally.rejected:
            topic = settings.log.rejected_topic
            self._retry(lambda: rejections.send(self._around.log, topic, tally.rejected))

        # 3. Store rows and offsets in one step, which needs the lease and the last version.
        self.header = header
        if whole:
            self.header = self._writer.replace(header, self.intake.snapshot())
        else:
            self.header = self._writer.commit(header, change, self.intake.snapshot)

        # 4. Tell the log, Prometheus and the workers. Nothing depends on these for correctness.
        self.intake.tally = Tally()
        self._notes.header = self.header
        self._around.quarantine.committed(tally)
        self._committed_at = time.monotonic()
        duration = self._committed_at - began
        self._backlog_gap = min(max(_BACKLOG_RATIO * duration, _BACKLOG_GAPS[0]), _BACKLOG_GAPS[1])
        self._count(tally, duration)
        self._beat()

    def _commit_purge(self) -> None:
        """Leave a snapshot of the purged model as all that the store holds."""
        self._commit()
        if (embedded := self._embedded) is not None:
            self._retry(lambda: embedded.finish(self.header.offsets))
        self.header = purged(self.header)
        self._commit(whole=True)
        self._writer.compact_files()
        _log.info("Purged erased users and items", version=str(self.header.version))

    def _commit_the_rest(self) -> None:
        if self._has_moved():
            self._commit()

    def _idle(self) -> None:
        """With no commit to fail, this is how a lost lease or a rewound store is noticed."""
        self._beat()
        if time.monotonic() >= self._checked_at + _CHECK_SECONDS:
            self._retry(self._lease.renew)
            if self._retry(self._around.store.head) != self.header.version:
                raise Superseded("the newest version is not the one last written")
            self._checked_at = time.monotonic()

    def _beat(self) -> None:
        hold = self._reader.hold()
        held, problem = (hold.offsets, _problem_of(hold)) if hold else (0, None)
        if problem is not None and problem != self._pulse.problem:
            _log.warning("Waiting for a transaction", cause=problem)
        self._pulse = Pulse(
            version=self.header.version,
            lag=self._lag,
            held=held,
            current_as_of=self._read_up_to,
            problem=problem,
        )
        if self._lag is not None:
            self._around.metrics.lag.set(self._lag + held)

    def _count(self, tally: Tally, duration: float) -> None:
        metrics, writer = self._around.metrics, self._writer
        metrics.commit_duration.observe(duration)
        metrics.events.inc(tally.events)
        metrics.ignored.inc(tally.ignored)
        metrics.ignored_fields.inc(tally.unusable_fields)
        for reason, count in Counter(why.reason for why, _ in tally.rejected).items():
            metrics.rejected.labels(reason).inc(count)
        metrics.snapshots.inc(writer.snapshots - self._snapshots_counted)
        metrics.snapshot_size.set(writer.snapshot_bytes)
        self._snapshots_counted = writer.snapshots


def _problem_of(hold: Hold) -> str | None:
    if time.time() < hold.since + _LONG_TRANSACTION:
        return None
    topic, partition, offset = hold.place
    return (
        f"A producer has left a transaction open at offset {offset} of partition {partition} of "
        f"the topic {topic!r}, and later events wait until it ends. If its producer is gone and "
        "it does not time out, `kafka-transactions.sh find-hanging` shows what to abort."
    )
