"""How long the HTTP server keeps a connection that brings no request."""

import asyncio
import socket
import threading
import time
from contextlib import suppress

import pytest

from streamrec.worker import server
from streamrec.worker.settings import WorkerSettings
from tests.services.processes import free_port
from tests.services.waiting import wait_for

REQUEST = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


class Empty:
    async def __rsgi__(self, scope, exchange):
        exchange.write_bytes(200, [], b"")


def is_answered(connection):
    with suppress(ConnectionError):
        connection.sendall(REQUEST)
        return connection.recv(1000).startswith(b"HTTP/1.1 200")
    return False


def test_one_limit_ends_idle_connections_and_slow_heads(monkeypatch):
    assert server._IDLE_SECONDS > 90
    monkeypatch.setattr(server, "_IDLE_SECONDS", 1)
    settings, stop = WorkerSettings(port=free_port()), threading.Event()
    serving = server._serve_http(Empty(), settings, stop)
    thread = threading.Thread(target=asyncio.run, args=(serving,))
    thread.start()

    def connect():
        return socket.create_connection(("127.0.0.1", settings.port), 10)

    try:
        with wait_for(connect, ignoring=OSError) as idle, connect() as slow:
            assert is_answered(idle)
            with pytest.raises(ConnectionError):
                for byte in REQUEST:
                    slow.sendall(bytes([byte]))
                    time.sleep(0.2)
            assert not is_answered(idle)
    finally:
        stop.set()
        thread.join()


@pytest.mark.soak
def test_an_idle_connection_outlasts_a_load_balancers(local):
    with socket.create_connection(("127.0.0.1", local.port), 10) as connection:
        assert is_answered(connection)
        time.sleep(95)
        assert is_answered(connection)
