"""Requests to whichever worker is free, through the Redis request queue."""

import secrets
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from streamrec import api
from streamrec.checkpoint.redis_connection import RedisLink
from streamrec.checkpoint.settings import StoreSettings
from streamrec.client.answers import encode
from streamrec.errors import InvalidInput, Unavailable

_LONGEST_BLOCK = 2.0  # seconds; below the connection's own timeout


class QueueTransport:
    def __init__(self, url: str, model: str, timeout: float) -> None:
        self.location = StoreSettings(url, model=model).location
        self._link = RedisLink(url)
        self._model = model
        self._timeout = timeout

    def ask(self, name: str, params: Mapping[str, Any]) -> bytes:
        request = api.QueueRequest(secrets.token_hex(16), name, msgspec.Raw(encode(params)))
        message = encode(request)
        if len(message) > api.MAX_BODY_BYTES:
            raise InvalidInput(f"A request may hold {api.MAX_BODY_BYTES:,} bytes.")
        requests, replies = api.request_key(self._model), api.reply_key(self._model, request.id)
        deadline = time.monotonic() + self._timeout
        redis: Any
        with self._link.use() as redis:
            with redis.pipeline(transaction=True) as step:
                step.rpush(requests, message).expire(requests, api.QUEUE_SECONDS).execute()
            # To Redis, a wait that rounds to 0 ms is for ever.
            while (left := deadline - time.monotonic()) > 0.001:
                if taken := redis.blpop([replies], min(left, _LONGEST_BLOCK)):
                    return bytes(taken[1])
            redis.lrem(requests, 1, message)
        raise Unavailable(
            f"No worker of the model {self._model!r} answered through {self.location} "
            f"within {self._timeout:g} s."
        )

    def close(self) -> None:
        self._link.close()
