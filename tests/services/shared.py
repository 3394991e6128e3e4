"""An ordinary Kafka or Redis: in a container where a Docker engine answers, else a process."""

import functools
import os
import signal
import subprocess
from contextlib import suppress
from typing import NamedTuple

import docker
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from tests.services.processes import free_port
from tests.services.programs import ensure
from tests.services.servers import SINGLE_BROKER, KafkaServer, RedisServer
from tests.services.waiting import wait_for

KAFKA_IMAGE = "apache/kafka:4.2.1"
REDIS_IMAGE = "redis:7.4.11-alpine"


class Service(NamedTuple):
    """Plain values, so that a later process can stop what this one started."""

    address: str
    container: str | None = None
    pid: int | None = None
    started: str | None = None  # tells our process from a later one with the same id

    @property
    def running(self):
        if not self.container:
            return _start_time(self.pid) == self.started
        with suppress(docker.errors.DockerException):
            return docker.from_env().containers.get(self.container).status == "running"
        return False

    def stop(self):
        if self.container:
            with suppress(docker.errors.NotFound):
                docker.from_env().containers.get(self.container).remove(force=True, v=True)
        elif self.running:
            os.kill(self.pid, signal.SIGKILL)
            wait_for(lambda: not self.running, f"process {self.pid} to end")


def start_kafka(folder):
    if not _docker_answers():
        server = KafkaServer(folder)
        server.java_options = []  # benchmarks use this one, so it gets the optimising compiler
        return _of_process(server.address, server.start().process)
    port = free_port()
    properties = {
        **SINGLE_BROKER,
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": "1@localhost:9093",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://localhost:9093",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
    }
    container = DockerContainer(KAFKA_IMAGE)
    for key, value in properties.items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))
    return Service(f"127.0.0.1:{port}", _run(container, port, "Kafka Server started"))


def start_redis(folder):
    if not _docker_answers():
        server = RedisServer(folder).start()
        return _of_process(server.url, server.process)
    port = free_port()
    container = DockerContainer(REDIS_IMAGE, command=f"redis-server --port {port}")
    return Service(f"redis://127.0.0.1:{port}/0", _run(container, port, "Ready to accept"))


@functools.cache
def _docker_answers():
    with suppress(docker.errors.DockerException, OSError):
        return docker.from_env(timeout=5).ping()
    return False


def _run(container, port, ready):
    container.ports[str(port)] = ("127.0.0.1", port)
    container.waiting_for(LogMessageWaitStrategy(ready).with_startup_timeout(180))
    return container.start().get_wrapped_container().id


def _of_process(address, process):
    return Service(address, pid=process.pid, started=_start_time(process.pid))


def _start_time(pid):
    """None unless the process is alive."""
    asked = subprocess.run(
        [ensure("ps"), "-o", "state=,lstart=", "-p", str(pid)], capture_output=True, text=True
    )
    state, _, started = asked.stdout.strip().partition(" ")
    return started.strip() if state and not state.startswith("Z") else None
