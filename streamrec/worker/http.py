"""The HTTP routes, as an RSGI application for Granian.

A query is answered on the event loop itself: it takes microseconds, less than a hand-over to a
thread would. Writes and backups block, and get threads.
"""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

import msgspec
from granian.rsgi import RSGIProtocolClosed, RSGIReadError, Scope
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from streamrec import api
from streamrec.checkpoint.backup import backup_chunks
from streamrec.monitoring.tally import Observe, Tally
from streamrec.monitoring.worker_metrics import WorkerMetrics
from streamrec.parameters import QueryDecoder
from streamrec.worker.access import Guard, Right
from streamrec.worker.pages import JSON, HeaderList, fixed_pages, headers_of
from streamrec.worker.queries import Queries
from streamrec.worker.refusals import Refusal, explain, too_large
from streamrec.worker.replica import Replica
from streamrec.worker.writes import Writes

MAX_PENDING_WRITES = 256  # in each process
BODY_SECONDS = 30  # for a body to arrive

Exchange = Any  # Granian's RSGI protocol object, whose asyncio form has no public type
Handler = Callable[[Scope, Exchange], Awaitable[int]]  # writes the answer, returns its status

_encode = msgspec.json.Encoder().encode


class Route(NamedTuple):
    right: Right
    handle: Handler
    observe: Observe | None = None


class HttpApp:
    def __init__(
        self,
        guard: Guard,
        replica: Replica,
        queries: Queries,
        writes: Writes,
        tally: Tally,
        process: int,
    ) -> None:
        self._admit = guard.admit
        self._replica = replica
        self._writes = writes
        self._metrics = WorkerMetrics(tally, queries.status)
        self._threads = ThreadPoolExecutor(MAX_PENDING_WRITES, "write")
        self._pending_writes = 0
        self._backing_up = asyncio.Lock()  # each backup holds a copy of the model
        self._write_options = QueryDecoder(api.WriteOptions)

        def counted(right: Right, handle: Handler, name: str) -> Route:
            return Route(right, handle, tally.observer(process, "http", name))

        self._no_route = counted(Right.NONE, self._refuse_route, "other")
        self._routes = {
            ("POST", "/v1/events"): counted(Right.FULL, self._events, "events"),
            ("GET", "/v1/backup"): counted(Right.FULL, self._backup, "backup"),
            ("GET", "/healthz"): Route(Right.NONE, _page(JSON, b'{"status":"alive"}')),
            ("GET", "/readyz"): Route(Right.NONE, self._readiness),
            ("GET", "/metrics"): Route(Right.NONE, self._scrape),
        }
        for method, path, name in api.QUERY_ROUTES:
            reading = _query_in_url if method == "GET" else _query_in_body
            handle = reading(api.QUERIES[name].query, queries.by_name[name])
            self._routes[method, path] = counted(Right.READ, handle, name)
        for path, page in fixed_pages().items():
            self._routes["GET", path] = Route(Right.NONE, _page(*page))
        for (method, path), route in list(self._routes.items()):
            if method == "GET" and route.right is Right.NONE:  # load balancers probe with HEAD
                self._routes["HEAD", path] = route

    async def __rsgi__(self, scope: Scope, exchange: Exchange) -> None:
        began = perf_counter()
        right, handle, observe = self._routes.get((scope.method, scope.path), self._no_route)
        try:
            self._admit(scope.headers, right)
            status = await handle(scope, exchange)
        except Exception as error:
            status, answer = explain(error)
            more = error.headers if isinstance(error, Refusal) else []
            exchange.write_bytes(status, JSON + more, _encode(answer))
        if observe is not None:
            observe(perf_counter() - began, status)

    async def _refuse_route(self, scope: Scope, _: Exchange) -> int:
        if methods := ", ".join(method for method, path in self._routes if path == scope.path):
            raise Refusal(405, "method_not_allowed", f"Use {methods}.", [("allow", methods)])
        raise Refusal(404, "not_found", "No such route; /openapi.json lists them.")

    async def _events(self, scope: Scope, exchange: Exchange) -> int:
        wait = self._write_options.from_url(scope.query_string).wait
        if self._pending_writes >= MAX_PENDING_WRITES:
            raise Refusal(429, "busy", "Too many writes are waiting.", [("retry-after", "1")])
        self._pending_writes += 1
        try:
            body = await _read_body(scope, exchange)
            answer = await asyncio.wrap_future(self._threads.submit(self._writes.write, body, wait))
        finally:
            self._pending_writes -= 1
        status = 200 if answer.applied else 202
        exchange.write_bytes(status, JSON, _encode(answer))
        return status

    async def _backup(self, _: Scope, exchange: Exchange) -> int:
        if self._backing_up.locked():
            raise Refusal(429, "busy", "Another backup is under way.", [("retry-after", "5")])
        async with self._backing_up:
            chunks = backup_chunks(*await asyncio.to_thread(self._replica.snapshot))
            chunk = await asyncio.to_thread(next, chunks, b"")
            writer = exchange.writer(200, headers_of("application/octet-stream"))
            with suppress(RSGIProtocolClosed, TimeoutError):  # a cut backup fails its checks
                while chunk:
                    await asyncio.wait_for(writer.write_bytes(chunk), BODY_SECONDS)
                    chunk = await asyncio.to_thread(next, chunks, b"")
        return 200

    async def _readiness(self, _: Scope, exchange: Exchange) -> int:
        """A stale model is still ready: an outage of Redis must not take every worker away."""
        with self._replica.lock:
            is_loaded = self._replica.model is not None
        if not is_loaded:  # the cause names servers, so it is in the status, behind the key
            raise Refusal(503, "not_ready", "No model is loaded yet; /v1/status says why.")
        exchange.write_bytes(200, JSON, b'{"status":"ready"}')
        return 200

    async def _scrape(self, _: Scope, exchange: Exchange) -> int:
        text = await asyncio.to_thread(generate_latest, self._metrics)
        exchange.write_bytes(200, headers_of(CONTENT_TYPE_PLAIN_0_0_4), text)
        return 200


def _page(headers: HeaderList, content: bytes) -> Handler:
    async def handle(_: Scope, exchange: Exchange) -> int:
        exchange.write_bytes(200, headers, content)
        return 200

    return handle


def _query_in_url(query_type: type[api.Query], answer: Callable[[Any], object]) -> Handler:
    decode = QueryDecoder(query_type).from_url

    async def handle(scope: Scope, exchange: Exchange) -> int:
        exchange.write_bytes(200, JSON, _encode(answer(decode(scope.query_string))))
        return 200

    return handle


def _query_in_body(query_type: type[api.Query], answer: Callable[[Any], object]) -> Handler:
    decode = QueryDecoder(query_type).from_json

    async def handle(scope: Scope, exchange: Exchange) -> int:
        if scope.query_string:
            raise Refusal(400, "invalid_request", "A POST takes its parameters in the JSON body.")
        body = await _read_body(scope, exchange)
        query = decode(body.removeprefix(BOM_UTF8))
        exchange.write_bytes(200, JSON, _encode(answer(query)))
        return 200

    return handle


async def _read_body(scope: Scope, exchange: Exchange) -> bytes:
    if int(scope.headers.get("content-length", 0)) > api.MAX_BODY_BYTES:
        raise too_large()
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in exchange.reader():
                if len(body) + len(chunk) > api.MAX_BODY_BYTES:
                    raise too_large()
                body += chunk
    except (TimeoutError, RSGIReadError, RSGIProtocolClosed):
        raise Refusal(408, "incomplete_body", "The request's body did not arrive whole.") from None
    return bytes(body)
