"""A worker's own copy of the model, kept up to date from the checkpoint store."""

import threading
import time
from contextlib import suppress

import numpy as np
import structlog
from numpy.typing import NDArray

from streamrec.checkpoint.follower import Follower
from streamrec.checkpoint.header import Header, Pulse, current_as_of
from streamrec.checkpoint.reader import Change, Loaded
from streamrec.checkpoint.store import CheckpointStore
from streamrec.errors import StreamrecError, Unavailable
from streamrec.log.offsets import Offsets, lag
from streamrec.model.predictor import Predictor
from streamrec.model.state import State
from streamrec.monitoring.tally import Gauge
from streamrec.worker.refusals import Refusal

_POLL_SECONDS = 0.5
_SILENCE_SECONDS = 3.0  # without a learner; a hand-over between two takes less
_NO_MODEL = "The store holds no model yet; a learner creates it."
_NO_LEARNER = "Events wait for a learner: none is running, or it cannot write to the store."
_LAST_COPY = (
    "The store has lost the model, and a learner has begun a new one that cannot hold all of it. "
    "This worker keeps its copy. To put that back, run `streamrec backup FILE --url WORKER` and "
    "`streamrec restore FILE --force`. To serve the new model instead, restart the worker."
)
# A change of more bytes would hold up the queries for tens of ms: it is applied to a copy instead.
_LARGEST_IN_PLACE = 128 * 2**20

logger = structlog.get_logger()


class Replica:
    """Hold `lock` to use the model: it and `header` and `version` then belong together."""

    def __init__(self, store: CheckpointStore, gauges: NDArray[np.float64]) -> None:
        self.lock = threading.Lock()
        self.model: Predictor | None = None
        self.header = Header()
        self.version = str(self.header.version)

        self.pulse: Pulse | None = None  # None with no learner, and while the store is away
        self.reachable = False
        self.problem: str | None = "The model is loading."
        self.freshness: float | None = None
        self.current_as_of = time.time()
        self.tried = threading.Event()  # set once the first load has succeeded or failed

        self._store = store
        self._gauges = gauges  # this process's row of the tally
        self._follower = Follower(store, Predictor.restore)
        self._advancing = threading.Condition()  # held while the model changes
        self._pulse_due = self._reconnect_due = 0.0

    def loaded(self) -> Predictor:
        if self.model is None:
            raise Refusal(503, "not_ready", self.problem or "The model is loading.")
        return self.model

    def learner_problem(self, waiting: int) -> str | None:
        if (pulse := self.pulse) is not None:
            return pulse.problem
        is_overdue = waiting > 0 and time.time() - self.current_as_of > _SILENCE_SECONDS
        return _NO_LEARNER if is_overdue else None

    def wait_for(self, offsets: Offsets, timeout: float) -> bool:
        """Whether the answers came to reflect the log up to `offsets` in time."""
        with self._advancing:
            return self._advancing.wait_for(lambda: not lag(self.header.offsets, offsets), timeout)

    def snapshot(self) -> tuple[Header, State]:
        """A copy of the present version. Queries go on meanwhile."""
        with self._advancing:
            return self.header, self.loaded().snapshot()

    def follow(self, stop: threading.Event) -> None:
        """Run on a thread of its own. Whatever the store does, the last whole version stays."""
        while not stop.is_set():
            try:
                self._step()
            except StreamrecError as error:
                self.reachable = not isinstance(error, Unavailable)
                self.pulse = None
                if self.reachable:  # a damaged or newer checkpoint may still have its learner
                    with suppress(StreamrecError):
                        self.pulse = self._store.pulse()
                self._report(str(error))
            except Exception:
                if stop.is_set():  # the store was closed under us
                    return
                logger.exception("Following the store failed; loading the model afresh")
                self._follower = Follower(self._store, Predictor.restore)
                self._report("The worker failed to follow the store; its log has the cause.")
            else:
                self.tried.set()
                continue
            self.tried.set()
            stop.wait(_POLL_SECONDS)

    def _step(self) -> None:
        update = self._follower.poll(_POLL_SECONDS if self.tried.is_set() else 0)
        self.reachable = True
        if isinstance(update, Loaded):
            self._advance(_primed(update.model), update.header)
            self._gauges[Gauge.RELOADS] += 1
            logger.info("Loaded the model", version=self.version)
        else:
            for change in update:
                self._apply(change)
        if not update or time.monotonic() > self._pulse_due:
            self._pulse_due = time.monotonic() + _POLL_SECONDS
            self.pulse = self._store.pulse()
            self._note_currency()
            self._look_for_the_learner()

        if self.model is None:
            self._report(_NO_MODEL)
        elif self._follower.has_last_copy:
            self._report(_LAST_COPY)
        elif self._follower.detached:
            self._report("The store has lost this version; waiting for its model to catch up.")
        else:
            self._report(None)

    def _look_for_the_learner(self) -> None:
        """A server that a failover has left behind answers reads, but hears from no learner."""
        if self.pulse is None and time.monotonic() > self._reconnect_due:
            self._reconnect_due = time.monotonic() + _SILENCE_SECONDS
            self._store.reconnect()

    def _apply(self, change: Change) -> None:
        model = self.loaded()
        if sum(array.nbytes for array in change.state.values()) > _LARGEST_IN_PLACE:
            model = Predictor.restore(model.snapshot())
            model.apply(change.state)
            self._advance(_primed(model), change.header)
        else:
            self._advance(model, change.header, change.state)
        if (log_time := change.header.oldest_log_time) is not None:
            self.freshness = max(time.time() - log_time, 0.0)

    def _advance(self, model: Predictor, header: Header, change: State | None = None) -> None:
        version, retired = str(header.version), self.model
        with self._advancing:
            with self.lock:
                self.model = None  # if `apply` fails halfway, nothing may answer from it
                if change is not None:
                    model.apply(change)
                self.model, self.header, self.version = model, header, version
            self._gauges[Gauge.VERSION] = header.version.number
            self._note_currency()
            self._advancing.notify_all()
        del retired  # freed here, where no query waits for it

    def _note_currency(self) -> None:
        if self.model is not None:
            known = current_as_of(self.header, self.pulse) or self.header.committed_at
            # A pulse that is gone does not make the model older than we have known it to be.
            self.current_as_of = max(known, self._gauges[Gauge.CURRENT_AS_OF].item())
            self._gauges[Gauge.CURRENT_AS_OF] = self.current_as_of

    def _report(self, problem: str | None) -> None:
        if problem is not None and problem != self.problem:
            write = logger.info if problem == _NO_MODEL else logger.warning
            write("Waiting for the store", problem=problem)
        elif problem is None and self.problem is not None and self.tried.is_set():
            logger.info("Following the store", version=self.version)
        self.problem = problem


def _primed(model: Predictor) -> Predictor:
    """A model's first list builds its index, which no query should wait for."""
    model.recommend()
    return model
