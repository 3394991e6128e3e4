"""Opening a Redis of any topology, and putting its errors in our terms. Does not import numpy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast
from urllib.parse import urlencode

from redis import Redis, RedisCluster, Sentinel, exceptions
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from streamrec.checkpoint.errors import StoreRefused
from streamrec.checkpoint.redis_url import RedisUrl
from streamrec.errors import InvalidInput, Unavailable

_REFUSALS = (
    exceptions.AuthenticationError,
    exceptions.AuthorizationError,
    exceptions.NoPermissionError,
)


def open_redis(url: str, *, timeout: float = 5.0) -> Redis:
    """A thread-safe client that speaks RESP2, returns bytes and never repeats a command.

    `timeout` bounds each reply, so blocking commands must wait for less. A cluster's client is
    typed as `Redis` too; it connects at once, so call this inside `redis_errors`.
    """
    parsed = RedisUrl.parse(url)
    try:
        given: dict[str, Any] = parse_url("redis://?" + urlencode(parsed.options))  # type: ignore[no-untyped-call]
        return _open(parsed, given, timeout)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"The Redis URL has an option that cannot be used: {error}") from None


def _open(url: RedisUrl, given: dict[str, Any], timeout: float) -> Redis:
    of_sentinels = {name: given.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    if not url.tls and any(name.startswith("ssl") for name in given):
        raise ValueError("ssl options need the rediss scheme")
    options: dict[str, Any] = {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        **given,
        "ssl": url.tls,
        "protocol": 2,
        "decode_responses": False,
        # A command whose reply was lost may have run; only its caller knows if it can run twice.
        "retry": Retry(NoBackoff(), 0),
    }
    if url.topology == "sentinel":
        shared = {name: value for name, value in options.items() if name != "db"}
        sentinel = Sentinel(url.nodes, sentinel_kwargs=shared | of_sentinels, **options)
        return cast(Redis, sentinel.master_for(url.name))
    if url.topology == "cluster":
        nodes = [ClusterNode(*node) for node in url.nodes]  # type: ignore[no-untyped-call]
        return cast(
            Redis, RedisCluster(startup_nodes=nodes, dynamic_startup_nodes=False, **options)
        )
    if url.topology == "unix":
        return Redis(unix_socket_path=url.name, **options)
    return Redis(*url.nodes[0], **options)


@contextmanager
def redis_errors(url: str) -> Iterator[None]:
    """Turn redis-py's errors into `StoreRefused` or `Unavailable`, naming the server."""
    try:
        yield
    except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
        location = RedisUrl.parse(url).location
        if isinstance(error, _REFUSALS) or isinstance(error.__cause__, _REFUSALS):
            raise StoreRefused(f"{location} refused access: {error}") from None
        if isinstance(error, exceptions.OutOfMemoryError):
            raise Unavailable(f"{location} is out of memory: raise its maxmemory.") from None
        raise Unavailable(f"{location} is unavailable: {error}") from None


class RedisLink:
    """A client that connects at its first use, and follows its address to another server.

    After a failover behind one address, open connections still lead to the demoted server.
    """

    def __init__(self, url: str) -> None:
        self._url = url

    @cached_property
    def _client(self) -> Redis:
        return open_redis(self._url)

    @contextmanager
    def use(self) -> Iterator[Redis]:
        try:
            with redis_errors(self._url):
                yield self._client
        except Unavailable:
            self.reconnect()
            raise

    def reconnect(self) -> None:
        """Give up every connection, each once its present command is answered."""
        client = vars(self).get("_client")
        if isinstance(client, Redis):  # a cluster's client is told where its keys have gone
            client.connection_pool.update_active_connections_for_reconnect()
            client.connection_pool.disconnect(inuse_connections=False)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()
