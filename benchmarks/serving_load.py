"""Load for `benchmarks.serving`: requests at full speed or at a pace, and a stream of versions."""

import os
import select
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from streamrec.checkpoint.header import Header
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.writer import ChainWriter
from tests.services import programs

_CONNECTIONS = 800  # `select` takes descriptors below 1,024
_WRK_SCRIPT = """
local requests, at = {}, 0
function init()
    for path in io.lines("%s") do requests[#requests + 1] = wrk.format("GET", path) end
end
function request() at = at %% #requests + 1; return requests[at] end
function done(summary, latency)
    local e = summary.errors
    print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6,
          e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def flat_out(port: int, paths: list[str], seconds: int, folder: Path) -> tuple[float, float]:
    """Requests a second and p99 seconds, from wrk on 32 connections."""
    (folder / "paths").write_text("\n".join(paths))
    (folder / "load.lua").write_text(_WRK_SCRIPT % (folder / "paths"))
    command = [programs.ensure("wrk"), "-t1", "-c32", f"-d{seconds}", "-s", folder / "load.lua"]
    printed = subprocess.check_output([*command, f"http://127.0.0.1:{port}"], text=True)
    rate, p99, errors = map(float, printed.splitlines()[-1].split())
    assert not errors, printed
    return rate, p99


def paced(port: int, paths: list[str], seconds: float, rate: int = 1000) -> np.ndarray:
    """Each request's seconds. As from separate users, none waits for an earlier one's answer."""
    requests = [f"GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode() for path in paths]
    total, sent, latencies, waiting = int(seconds * rate), 0, [], {}
    with ExitStack() as stack:
        address = ("127.0.0.1", port)
        idle = [stack.enter_context(socket.create_connection(address)) for _ in range(_CONNECTIONS)]
        start = time.perf_counter()
        while len(latencies) < total:
            until_due = start + sent / rate - time.perf_counter() if sent < total else 1.0
            if until_due <= 0:
                assert idle, f"{_CONNECTIONS} requests are unanswered"
                connection = idle.pop()
                waiting[connection] = time.perf_counter()
                connection.sendall(requests[sent % len(requests)])
                sent += 1
            for connection in select.select(waiting, [], [], max(until_due, 0))[0]:
                answer = connection.recv(2**16)
                assert answer.startswith(b"HTTP/1.1 200"), answer
                while not answer.endswith(b'"}'):  # every answer ends with its version
                    answer += connection.recv(2**16)
                latencies.append(time.perf_counter() - waiting.pop(connection))
                idle.append(connection)
    return np.array(latencies)


def step_aside(pid: int) -> None:
    """It shares a core with the requests' sender, whose waits would count as the worker's."""
    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))


def commit_at_pace(store_settings, steps, interval: float) -> None:
    """Stand in for a learner on another machine: commit versions that were learned beforehand.

    Each step says whether it is a snapshot, which makes workers reload, or a change.
    """
    step_aside(os.getpid())
    with open_store(store_settings) as store:
        store.acquire("benchmark", 600, seize=True)
        writer, start = ChainWriter(store, "benchmark"), time.perf_counter()
        for number, (is_snapshot, state) in enumerate(steps):
            time.sleep(max(start + number * interval - time.perf_counter(), 0))
            header = Header(lag=0, current_as_of=time.time())
            if is_snapshot:
                writer.replace(header, state)
            else:
                writer.snapshot_bytes = 2**40  # never compact: that is not the worker's work
                writer.commit(header, state, dict)
        writer.close()
