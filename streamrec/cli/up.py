"""A learner and a worker together, each in its own process so that learning delays no query."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import click

from streamrec.cli.options.learner import learner_options
from streamrec.cli.options.logging import logging_options
from streamrec.cli.options.worker import worker_options
from streamrec.learner.settings import LearnerSettings
from streamrec.monitoring.logs import LoggingSettings, configure_logging
from streamrec.signals import interrupt_on_sigterm, stop_on_signals
from streamrec.worker.settings import WorkerSettings

if TYPE_CHECKING:
    from streamrec.worker.processes import Children


@dataclass(frozen=True)
class Pipeline:
    url: str
    _children: "Children"

    def check(self) -> None:
        """Raise the error of the learner or a worker, if one has ended."""
        self._children.check()

    def wait(self) -> None:
        """Return on Ctrl-C or SIGTERM; raise if the learner or a worker ends first."""
        with stop_on_signals() as stop:
            self._children.watch(stop)


@contextmanager
def running(
    learner: LearnerSettings, worker: WorkerSettings, logging: LoggingSettings
) -> Iterator[Pipeline]:
    """Start both, yield once the worker answers, and stop both. For the main thread."""
    from streamrec.monitoring.tally import Tally
    from streamrec.worker.launch import is_listening, start_processes
    from streamrec.worker.port import claimed
    from streamrec.worker.processes import Children

    with claimed(worker) as worker, Children(logging) as children:
        tally = Tally(worker.processes)
        children.start("learner", partial(_learn, learner))
        start_processes(children, worker, learner.log, learner.store, tally, await_model=True)
        while not is_listening(worker):
            children.check(0.02)
        yield Pipeline(worker.url, children)


def _learn(settings: LearnerSettings, stop: threading.Event) -> None:
    from streamrec.learner.learner import run

    run(settings, stop)


@click.command("up")
@worker_options
@learner_options
@logging_options
def command(worker: WorkerSettings, learner: LearnerSettings, logging: LoggingSettings) -> None:
    """Run a learner and a worker.

    With no --kafka and --redis, the events and the model are kept in the --data folder.
    """
    configure_logging(logging)
    interrupt_on_sigterm()  # also while they are starting
    with suppress(KeyboardInterrupt), running(learner, worker, logging) as pipeline:
        pipeline.wait()
