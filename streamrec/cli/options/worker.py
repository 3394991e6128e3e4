"""The options of a worker, and of the commands that query one.

`worker_options` gives a command `worker: WorkerSettings`; `client_options` gives `client: Client`.
"""

from typing import TYPE_CHECKING

import click

from streamrec.cli.options.declaring import option, option_group
from streamrec.worker.settings import WorkerSettings

if TYPE_CHECKING:
    from streamrec.client import Client


def _worker(
    host: str,
    port: int,
    workers: int,
    api_key: str | None,
    read_key: str | None,
    queue: bool,
    wait_timeout: float,
) -> WorkerSettings:
    return WorkerSettings(host, port, workers, api_key, read_key, queue, wait_timeout)


worker_options = option_group(
    "worker",
    _worker,
    option("--host", default="127.0.0.1", help="Address to listen on. Beyond loopback, set a key."),
    option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free port."),
    option(
        "--workers",
        type=click.IntRange(1, 256),
        default=1,
        help="Processes that answer queries, each with its own copy of the model.",
    ),
    option("--api-key", help="Key for everything. Prefer the variable: arguments show in `ps`."),
    option("--read-key", help="Key for queries only."),
    option("--queue/--no-queue", default=True, help="With --redis, answer its request queue too."),
    option(
        "--wait-timeout",
        type=click.FloatRange(0, 300),
        default=10.0,
        metavar="SECONDS",
        help="The longest that a write with ?wait=true waits to be learned.",
    ),
)


def _client(url: str, api_key: str | None, read_key: str | None, model: str) -> "Client":
    from streamrec.client import Client

    client = Client(url, api_key or read_key, model=model)
    return click.get_current_context().with_resource(client)


client_options = option_group(
    "client",
    _client,
    option(
        "--url",
        default="http://127.0.0.1:8000",
        help="A worker, or a redis:// URL for the request queue.",
    ),
    option("--api-key", help="The worker's key, if it has one."),
    option("--read-key", help="Or its key for queries only."),
    option("--model", default="default", help="The model's name, for the request queue."),
)
