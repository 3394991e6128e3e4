"""What a learner exports to Prometheus. Counters count what this process has committed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)

from streamrec.errors import InvalidInput

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class LearnerMetrics:
    def __init__(self, reasons: Iterable[str]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "streamrec", registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(name, meaning, (), "streamrec", registry=registry)

        self.events = counter("events", "Valid events learned and committed.")
        self.rejected = counter("rejected_events", "Events that could not be used.", "reason")
        self.ignored = counter("ignored_events", "Events of a type that is set to be ignored.")
        self.ignored_fields = counter(
            "ignored_fields", "Values of learned events that could not be used."
        )
        self.snapshots = counter("snapshots", "Snapshots written.")
        self.lag = gauge("consumer_lag", "Offsets in the log that are not yet committed.")
        self.active = gauge("learner_active", "1 while holding the model's lease, 0 on standby.")
        self.waiting = gauge("learner_waiting", "1 while the log or the store is unavailable.")
        self.snapshot_size = gauge("snapshot_size_bytes", "The size of the newest snapshot.")
        self.commit_duration = Histogram(
            "streamrec_commit_duration_seconds",
            "Time to collect, encode and store one version.",
            buckets=_SECONDS,
            registry=registry,
        )
        for reason in reasons:  # a series must exist at 0 for its first increase to be seen
            self.rejected.labels(reason)

    @contextmanager
    def served(self, host: str, port: int | None) -> Iterator[None]:
        if port is None:
            yield
            return
        try:
            server, _ = start_http_server(port, host, self.registry)
        except OSError as error:
            raise InvalidInput(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
                "Choose another --metrics-port."
            ) from None
        with server:
            try:
                yield
            finally:
                server.shutdown()
