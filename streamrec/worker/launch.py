"""Starting a worker's processes. The parent of several stays light: it never loads the model."""

import socket
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from streamrec.checkpoint.settings import StoreSettings
from streamrec.log.settings import LogSettings
from streamrec.monitoring.logs import LoggingSettings
from streamrec.monitoring.tally import Tally
from streamrec.signals import stop_on_signals
from streamrec.worker.port import claimed
from streamrec.worker.processes import Children
from streamrec.worker.settings import WorkerSettings


def serve(
    settings: WorkerSettings, log: LogSettings, store: StoreSettings, logging: LoggingSettings
) -> None:
    """Run a worker until SIGINT or SIGTERM."""
    with claimed(settings) as settings, stop_on_signals() as stop:
        tally = Tally(settings.processes)
        if settings.processes == 1:
            _run_process(settings, log, store, tally, 0, stop)
            return
        with Children(logging) as children:
            start_processes(children, settings, log, store, tally)
            children.watch(stop)


def start_processes(
    children: Children,
    settings: WorkerSettings,
    log: LogSettings,
    store: StoreSettings,
    tally: Tally,
    *,
    await_model: bool = False,
) -> None:
    """Keep `tally` while they run: its memory is given to the next one made once it is dropped."""
    for process in range(settings.processes):
        job = partial(_run_process, settings, log, store, tally, process, await_model=await_model)
        children.start("worker", job)


def is_listening(settings: WorkerSettings) -> bool:
    address = (urlsplit(settings.url).hostname, settings.port)
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False


def _run_process(*arguments: Any, **options: Any) -> None:
    from streamrec.worker.server import run_process

    run_process(*arguments, **options)
