"""One worker process: a replica, and the threads and the HTTP server around it."""

import asyncio
import gc
import sys
import threading
from collections.abc import Callable

import structlog
from granian.constants import HTTPModes
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.server.embed.asyncio import Server

from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings
from streamrec.compiled.notices import announcing_compiles
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from streamrec.model.warmup import warm_up
from streamrec.monitoring.tally import Tally
from streamrec.worker.access import guard_for
from streamrec.worker.http import HttpApp
from streamrec.worker.lag import LagMeter
from streamrec.worker.queries import Queries
from streamrec.worker.queue import RequestQueue
from streamrec.worker.replica import Replica
from streamrec.worker.settings import WorkerSettings
from streamrec.worker.writes import Writes

if sys.platform == "win32":
    from asyncio import run as run_loop
else:
    from uvloop import run as run_loop

# How long a thread keeps the interpreter from a waiting query. Python's default is 5 ms.
_SWITCH_SECONDS = 0.00005
# For the next request's head to arrive whole. A load balancer must be the first to close an idle
# connection, or a request can cross our close and get a 502; most do so after 60 to 90 s.
_IDLE_SECONDS = 120

logger = structlog.get_logger()


def run_process(
    settings: WorkerSettings,
    log_settings: LogSettings,
    store_settings: StoreSettings,
    tally: Tally,
    process: int,
    stop: threading.Event,
    *,
    await_model: bool = False,
) -> None:
    """Serve on a claimed port until `stop`.

    The port opens once the store has been tried, or with `await_model` once it has given a model.
    """
    with announcing_compiles(logger.info):
        warm_up(learning=False)
    gc.freeze()  # a full collection of numba's objects would hold up the queries
    sys.setswitchinterval(_SWITCH_SECONDS)

    with open_store(store_settings) as store, open_log(log_settings) as log:
        replica = Replica(store, tally.gauges()[process])
        lag = LagMeter(replica)
        queries = Queries(replica, lag, store_settings.model)
        writes = Writes(log, log_settings, replica, tally, settings.wait_timeout)
        app = HttpApp(guard_for(settings), replica, queries, writes, tally, process)

        # The replica outlives the HTTP server, whose last writes may be waiting for it.
        done = threading.Event()
        _start(replica.follow, done)
        if log_settings.kafka or log_settings.data.exists():
            _start(lambda done: lag.watch(log, done), done)
        while not (replica.tried.is_set() and (replica.model is not None or not await_model)):
            if stop.wait(0.01):
                done.set()
                return

        def answer_queue(url: str) -> None:
            while replica.model is None:  # leave the requests to workers that can answer
                if stop.wait(0.05):
                    return
            RequestQueue(url, store_settings.model, queries, tally, process).serve(stop)

        queue = None
        if (url := store_settings.redis) and settings.queue:
            queue = _start(lambda _: answer_queue(url), stop)
        try:
            if process == 0:
                logger.info("Listening", url=settings.url, processes=settings.processes)
            run_loop(_serve_http(app, settings, stop))
        finally:
            done.set()
            if queue is not None:
                queue.join(1.0)  # a request that it has taken is nobody else's to answer


def _start(work: Callable[[threading.Event], None], until: threading.Event) -> threading.Thread:
    thread = threading.Thread(target=work, args=(until,), daemon=True)
    thread.start()
    return thread


async def _serve_http(app: HttpApp, settings: WorkerSettings, stop: threading.Event) -> None:
    server = Server(
        app,
        address=settings.host,
        port=settings.port,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(header_read_timeout=int(_IDLE_SECONDS * 1000)),
        websockets=False,
        backlog=4096,
        log_level=LogLevels.error,
        log_dictconfig={"handlers": {}, "loggers": {}},  # its logs join ours
    )
    serving = asyncio.create_task(server.serve())
    while not stop.is_set() and not serving.done():
        await asyncio.wait([serving], timeout=0.1)
    server.stop()  # type: ignore[no-untyped-call]
    await serving
