"""`streamrec learn`."""

import click

from streamrec.cli.options.learner import learner_options
from streamrec.cli.options.logging import logging_options
from streamrec.learner.settings import LearnerSettings
from streamrec.monitoring.logs import LoggingSettings, configure_logging
from streamrec.signals import stop_on_signals


@click.command("learn")
@learner_options
@logging_options
def command(learner: LearnerSettings, logging: LoggingSettings) -> None:
    """Learn from the topics and checkpoint the model.

    One learner writes a model at a time; any others stand by. SIGTERM or Ctrl-C commits and exits.
    """
    with stop_on_signals(second_kills=True) as stop:  # ending at once is safe too
        configure_logging(logging)

        from streamrec.learner.learner import run

        run(learner, stop)
