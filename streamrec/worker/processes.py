"""Child processes that live and die together, and with their parent."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from streamrec.errors import StreamrecError
from streamrec.monitoring.logs import LoggingSettings, configure_logging
from streamrec.signals import ignoring_interrupts, stop_on_signals

Job = Callable[[threading.Event], object]  # runs until the event is set; must pickle

_GRACE = 20.0  # seconds between asking a child to stop and killing it


class Children(AbstractContextManager["Children"]):
    def __init__(self, logging: LoggingSettings) -> None:
        self._logging = logging
        self._reports: dict[BaseProcess, Connection] = {}

    def start(self, name: str, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        report, reporter = context.Pipe(duplex=False)
        child = context.Process(target=_run, args=(job, self._logging, reporter), name=name)
        # The child inherits this. Ctrl-C goes to the whole process group, and is the parent's to
        # act on: a child that stopped by itself would look as if it had failed.
        with ignoring_interrupts():
            child.start()
        reporter.close()
        self._reports[child] = report

    def check(self, timeout: float = 0.0) -> None:
        """Raise the error of a child that has ended, or that ends within `timeout` seconds."""
        ended = wait([child.sentinel for child in self._reports], timeout)
        for child, report in self._reports.items():
            if child.sentinel in ended:
                child.join()
                try:
                    message = report.recv()
                except EOFError:
                    message = f"The {child.name} process ended with status {child.exitcode}."
                raise StreamrecError(message)

    def watch(self, stop: threading.Event) -> None:
        """Return once `stop` is set; raise if a child ends first."""
        while not stop.wait(0.1):
            try:
                self.check()
            except StreamrecError:
                if not stop.wait(0.1):  # a supervisor may signal the whole group at once
                    raise

    def __exit__(self, *_: object) -> None:
        for child in self._reports:
            child.terminate()
        deadline = time.monotonic() + _GRACE
        for child, report in self._reports.items():
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
            child.join()
            report.close()


def _run(job: Job, logging: LoggingSettings, reporter: Connection) -> None:
    configure_logging(logging)
    with stop_on_signals() as stop, ignoring_interrupts():
        threading.Thread(target=_stop_with_parent, args=(stop,), daemon=True).start()
        try:
            job(stop)
        except StreamrecError as error:
            reporter.send(str(error))


def _stop_with_parent(stop: threading.Event) -> None:
    """A killed parent must not leave a learner holding the lease, or a worker the port."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    stop.set()
