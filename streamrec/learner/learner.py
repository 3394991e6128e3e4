"""A learner's life: wait for the lease, serve a term, and wait again if it is lost."""

import gc
from contextlib import ExitStack
from functools import partial

import structlog

from streamrec.checkpoint.errors import Superseded
from streamrec.checkpoint.opening import open_store
from streamrec.compiled.notices import announcing_compiles
from streamrec.errors import StreamrecError
from streamrec.learner.intake import ModelFault
from streamrec.learner.interpreter import tuned_interpreter
from streamrec.learner.lease import Lease
from streamrec.learner.patience import Patience, Stopped, StopSignal
from streamrec.learner.positions import CannotContinue, place
from streamrec.learner.quarantine import Quarantine
from streamrec.learner.recovery import Start, check_settings, recover
from streamrec.learner.rejections import REASONS
from streamrec.learner.settings import LearnerSettings
from streamrec.learner.term import Surroundings, Term
from streamrec.log.errors import EventsGone, LogRefused, TopicMissing
from streamrec.log.opening import open_log
from streamrec.model import warmup
from streamrec.monitoring.learner_metrics import LearnerMetrics

_STANDBY_SECONDS = 0.25

_log = structlog.get_logger()


def run(settings: LearnerSettings, stop: StopSignal) -> None:
    """Learn until `stop` is set, then commit and return.

    It waits out servers that are away, and raises `StreamrecError` for what waiting cannot cure.
    """
    metrics, patience = LearnerMetrics(REASONS), Patience(stop)
    metrics.waiting.set_function(lambda: patience.problem is not None)
    with (
        metrics.served(settings.metrics_host, settings.metrics_port),
        open_store(settings.store) as store,
        open_log(settings.log, settings.store.model) as log,
    ):
        try:
            _Learner(Surroundings(settings, log, store, patience, metrics, Quarantine())).run()
        except EventsGone as gone:
            raise CannotContinue.because(gone) from None
        except Stopped:
            _log.warning("Stopped while waiting; what was not committed will be read again")


class _Learner:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._retry = around.patience.retry
        # Consent covers the loss that the operator has seen, not any that comes later.
        self._accept_loss = around.settings.accept_loss
        self._in_memory: Start | None = None  # from the last term, in case the store has lost it

    def run(self) -> None:
        settings, store = self._around.settings, self._around.store
        self._retry(store.check)
        model_settings = self._retry(partial(check_settings, store, settings))
        self._retry(self._prepare_topics)
        with announcing_compiles(_log.info):
            warmup.warm_up(model_settings)
        with tuned_interpreter():
            while lease := self._wait_for_lease():
                self._hold(lease)

    def _hold(self, lease: Lease) -> None:
        metrics = self._around.metrics
        metrics.active.set(1)
        try:
            with lease.held():
                self._serve(lease)
        except Superseded as cause:
            _log.warning("No longer the model's writer; starting over", cause=str(cause))
        metrics.active.set(0)
        metrics.lag.set(0)

    def _prepare_topics(self) -> None:
        log, topics = self._around.log, self._around.settings.log
        log.ensure_topics(topics.read_topics)
        for topic in topics.read_topics:
            if log.is_compacted(topic):
                raise StreamrecError(
                    f"The topic {topic!r} is compacted, so it keeps only each user's last event. "
                    "Set its cleanup.policy to delete, or use another --topic."
                )
        try:
            log.ensure_topics([topics.rejected_topic])
        except (TopicMissing, LogRefused) as error:
            _log.warning("Rejected events will only be counted", cause=str(error))

    def _wait_for_lease(self) -> Lease | None:
        around, stop, announced = self._around, self._around.patience.stop, False
        lease = Lease(around.store, around.settings.lease_seconds, lambda: around.patience.problem)
        while not stop.is_set():
            if self._retry(lease.acquire):
                return lease
            if not announced:
                _log.info("Another learner holds the lease; standing by")
                announced = True
            if self._in_memory is not None:
                self._drop_unless_needed()
            stop.wait(_STANDBY_SECONDS)
        return None

    def _serve(self, lease: Lease) -> None:
        with ExitStack() as stack:
            start = self._start()
            self._in_memory = Start(start.model, start.header)
            term = Term(self._around, lease, start, stack)
            self._accept_loss = False
            try:
                term.run()
            except ModelFault as fault:
                self._in_memory = None
                self._around.quarantine.failed(fault, term.intake.tally)
            except Superseded:
                self._in_memory = Start(start.model, term.header)
                raise

    def _start(self) -> Start:
        settings, log, store = self._around.settings, self._around.log, self._around.store
        self._retry(store.check)  # after a failover it is another server
        self._drop_unless_needed()
        start = self._retry(
            partial(recover, store, log, settings, self._in_memory, self._accept_loss)
        )
        header = self._retry(partial(place, start.header, log, settings, self._accept_loss))
        return start._replace(header=header)

    def _drop_unless_needed(self) -> None:
        """Free the last term's model if the store has one, so as never to hold two."""
        if self._retry(self._around.store.head) is not None:
            self._in_memory = None
            gc.collect()  # a model has cycles
