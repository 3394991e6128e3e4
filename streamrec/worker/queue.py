"""The Redis request queue: the same queries as over HTTP, for callers that only have Redis."""

import threading
import time
from typing import Any

import msgspec
import structlog

from streamrec import api
from streamrec.checkpoint.redis_connection import open_redis, redis_errors
from streamrec.errors import StreamrecError
from streamrec.monitoring.tally import Tally
from streamrec.parameters import QueryDecoder
from streamrec.worker.queries import Queries
from streamrec.worker.refusals import Refusal, explain, too_large

logger = structlog.get_logger()


class _Sender(msgspec.Struct):
    """Read first and alone, so that a request that is wrong in any other way gets its error."""

    id: api.RequestId


_decode_sender = msgspec.json.Decoder(_Sender).decode
_decode_request = msgspec.json.Decoder(api.QueueRequest).decode
_decoders = {name: QueryDecoder(one.query).from_json for name, one in api.QUERIES.items()}


class RequestQueue:
    """A process takes one request at a time, so workers share the load and a kill loses one."""

    def __init__(self, url: str, model: str, queries: Queries, tally: Tally, process: int) -> None:
        self._url = url
        self._model = model
        self._queries = queries
        self._observers = {
            route: tally.observer(process, "queue", route) for route in (*api.QUERIES, "other")
        }
        self._problem: str | None = None

    def serve(self, stop: threading.Event) -> None:
        """Run on a thread of its own."""
        while not stop.is_set():
            try:
                with redis_errors(self._url), open_redis(self._url) as redis:
                    self._drain(redis, stop)
            except StreamrecError as error:
                if self._problem is None:
                    logger.warning("Not answering the request queue", problem=str(error))
                self._problem = str(error)
            except Exception:  # the probes would not show that this thread had ended
                logger.exception("The request queue failed")
            stop.wait(1.0)

    def _drain(self, redis: Any, stop: threading.Event) -> None:
        requests = api.request_key(self._model)
        while not stop.is_set():
            taken = redis.blpop([requests], 0.5)
            if taken is not None and (reply := self._reply(taken[1])) is not None:
                # In one step, so that no reply is ever left without its expiry.
                with redis.pipeline(transaction=True) as step:
                    step.rpush(*reply).expire(reply[0], api.QUEUE_SECONDS).execute()
            self._problem = None

    def _reply(self, message: bytes) -> tuple[str, bytes] | None:
        """The key and the answer; None for a message that gives no id to answer to."""
        began, route = time.perf_counter(), "other"
        try:
            key = api.reply_key(self._model, _decode_sender(message).id)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self._observers[route](time.perf_counter() - began, 400)
            return None
        try:
            if len(message) > api.MAX_BODY_BYTES:
                raise too_large()
            request = _decode_request(message)
            if request.query not in api.QUERIES:
                names = ", ".join(api.QUERIES)
                raise Refusal(404, "not_found", f"The queue takes only these queries: {names}.")
            route = request.query
            query = _decoders[route](request.params)
            status, answer = 200, self._queries.by_name[route](query)
        except Exception as error:
            status, answer = explain(error)
        encoded = msgspec.json.encode(answer)
        self._observers[route](time.perf_counter() - began, status)
        return key, encoded
