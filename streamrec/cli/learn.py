"""`streamrec learn`."""

import signal
import threading

import click

from streamrec.cli.options.learner import learner_options
from streamrec.cli.options.logging import logging_options
from streamrec.learner.settings import LearnerSettings
from streamrec.monitoring.logs import LoggingSettings, configure_logging


@click.command("learn")
@learner_options
@logging_options
def command(learner: LearnerSettings, logging: LoggingSettings) -> None:
    """Learn from the topics and checkpoint the model.

    One learner writes a model at a time; any others stand by. SIGTERM or Ctrl-C commits and exits.
    """
    stop = threading.Event()

    def on_signal(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once, which is safe too
        # From another thread, since this one may have been interrupted holding the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    configure_logging(logging)

    from streamrec.learner.learner import run

    run(learner, stop)
