import click

from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.log import log_options
from streamrec.cli.options.logging import logging_options
from streamrec.cli.options.store import store_options
from streamrec.cli.options.worker import worker_options
from streamrec.log.settings import LogSettings
from streamrec.monitoring.logs import LoggingSettings, configure_logging
from streamrec.worker.settings import WorkerSettings


@click.command("serve")
@worker_options
@store_options
@log_options
@logging_options
def command(
    worker: WorkerSettings, store: StoreSettings, log: LogSettings, logging: LoggingSettings
) -> None:
    """Run a worker, which answers queries from the stored model.

    Events written to it go to the log, so give it the same log options as the learner.
    """
    from streamrec.worker.launch import serve

    configure_logging(logging)
    serve(worker, log, store, logging)
