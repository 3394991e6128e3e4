"""Erasure by the clock: the refit that takes erased users out of the factors, and the files."""

import math
import time
from dataclasses import replace

import structlog

from streamrec.errors import StreamrecError
from streamrec.events.columns import batch_from_events
from streamrec.events.encoder import PURGE
from streamrec.events.schema import Event
from streamrec.learner.intake import Intake
from streamrec.learner.kept_erasures import KeptErasures
from streamrec.learner.scrubbing import Scrub
from streamrec.learner.settings import LearnerSettings
from streamrec.learner.takeover import erase_from_stopped
from streamrec.log.interface import EventLog
from streamrec.log.offsets import Offsets
from streamrec.log.settings import GROUP_PREFIX
from streamrec.model.results import Counts

_LOOK_SECONDS = 1.0
_LONGEST_WAIT = 30.0  # for our own purge event to come back

_log = structlog.get_logger()


class Purge:
    """Starts at half the promised time, which leaves the other half for the work and for faults.

    The refit is asked for through the log, so that a replay has it at the same place. Where that
    fails, the promise matters more, and the learner applies the event itself.
    """

    def __init__(self, log: EventLog, settings: LearnerSettings, intake: Intake) -> None:
        self._log = log
        self._settings = settings
        self._intake = intake
        self._wait_until: float | None = None

    def is_complete(self, erased_at: float | None) -> bool:
        """Move the purge on. True once it is due and the model in memory holds no erased data."""
        if erased_at is None or time.time() < erased_at + self._settings.erase_within / 2:
            return False
        with self._intake.model() as model:
            unpurged = model.counts().unpurged_erasures
        if unpurged:
            if self._wait_until is None:
                self._wait_until = self._publish()
            if time.monotonic() < self._wait_until:
                return False
            self._intake.learn(batch_from_events([Event("purge")]))
        self._wait_until = None
        return True

    def _publish(self) -> float:
        try:
            self._log.append(self._settings.log.write_topic, *PURGE)
        except StreamrecError as error:
            _log.info("Could not publish the purge event; applying it directly", cause=str(error))
            return -math.inf
        return time.monotonic() + min(self._settings.erase_within / 4, _LONGEST_WAIT)


class EmbeddedErasure:
    """What an erasure takes beyond the purge, where the log is ours to keep clean."""

    def __init__(self, log: EventLog, settings: LearnerSettings, intake: Intake) -> None:
        self._log = log
        self._settings = settings
        self._intake = intake
        self._kept = KeptErasures(log, settings.log)
        self._next_look = 0.0
        with intake.model() as model:
            self._dropped = model.counts().erased_events

    def adopt_kept(self) -> bool:
        """Apply the erasures whose events another learner has scrubbed. True if there were any."""
        if time.monotonic() < self._next_look:
            return False
        erasures, self._next_look = self._kept.read(), time.monotonic() + _LOOK_SECONDS
        if not erasures.times:
            return False
        with self._intake.model() as model:
            is_news = model.adopt(erasures)
        self._intake.tally.has_erasure |= is_news
        return is_news

    def has_more_to_scrub(self, counts: Counts) -> bool:
        """Whether events of an erased user have been sent again since this was last asked."""
        before, self._dropped = self._dropped, counts.erased_events
        return counts.erased_events > before

    def finish(self, learned: Offsets) -> None:
        """Take the model's erased users out of the log, and out of the stopped models on it."""
        settings = self._settings
        with self._intake.model() as model:
            erasures, is_back = model.erasures(), model.holds_id
        if not erasures.times:
            return
        self._kept.keep(erasures)
        learned = {topic: learned[topic] for topic in settings.log.read_topics}
        Scrub(self._log, self._intake.decoder, erasures, is_back).run(
            learned, settings.log.rejected_topic
        )
        for group in self._log.groups(learned) - {settings.group}:
            if group.startswith(GROUP_PREFIX):
                other = replace(settings.store, model=group.removeprefix(GROUP_PREFIX))
                try:
                    erase_from_stopped(other, erasures)
                except StreamrecError as error:
                    _log.warning(
                        "Could not purge another model", model=other.model, cause=str(error)
                    )
