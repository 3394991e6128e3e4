"""The demo's course: start the pipeline, stream, show results, and serve on."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.output import notice, print_json, progress
from streamrec.cli.publish import encode_chunks
from streamrec.cli.tour.material import Material
from streamrec.cli.tour.results import gather_results
from streamrec.cli.tour.shop import visit_shop
from streamrec.cli.up import Pipeline, running
from streamrec.client import Client
from streamrec.errors import StreamrecError, Unavailable
from streamrec.events.batch import EventBatch
from streamrec.events.columns import slice_batch
from streamrec.events.encoder import encode_batch
from streamrec.learner.settings import LearnerSettings
from streamrec.log.interface import EventLog
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from streamrec.monitoring.logs import LoggingSettings, configure_logging
from streamrec.worker.settings import WorkerSettings

_LOGGING = LoggingSettings(level="warning", format="text")
_PATIENCE = 300.0  # seconds without progress
_TRICKLE_EVENTS, _TRICKLE_SECONDS = 3, 0.25


class Tour(Protocol):
    """What the demo has asked of the worker."""

    def summary(self) -> dict[str, Any]: ...
    def show(self) -> None: ...
    def invite(self, url: str) -> None: ...


def run_demo(
    material: Material,
    log: LogSettings,
    store: StoreSettings,
    worker: WorkerSettings,
    *,
    as_json: bool,
    serve_on: bool,
) -> None:
    configure_logging(_LOGGING)
    if log.kafka or store.redis:
        notice(
            f"Using topic {log.write_topic} of {log.location} and model {store.model} of "
            f"{store.location}. What is on a server stays there afterwards."
        )
    with open_log(log) as event_log:
        event_log.ensure_topics([log.write_topic])  # an unreachable server shows before the wait
        _compile(material.settings)
        learner = LearnerSettings(log, store, material.settings)
        with (
            running(learner, worker, _LOGGING) as pipeline,
            Client(pipeline.url, worker.api_key or worker.read_key) as client,
        ):
            seconds = _stream(material, event_log, log.write_topic, pipeline, client)

            def send(batch: EventBatch) -> None:
                before = _read_so_far(client)
                event_log.append(log.write_topic, *encode_batch(batch))
                _await(before + len(batch), pipeline, client, lambda amount: None, pause=0.001)

            place = {"topic": log.write_topic, "model": store.model, "url": pipeline.url}
            tour: Tour = (
                visit_shop(client, seconds, pipeline.url)
                if material.is_shop
                else gather_results(material, seconds, client, send)
            )
            if as_json:
                print_json(tour.summary() | place)
            else:
                tour.show()
            if serve_on:
                tour.invite(pipeline.url)
                _serve_on(material.later, event_log, log.write_topic, pipeline)


def _compile(settings: dict[str, Any]) -> None:
    """Once here, rather than in the learner and the worker at the same time."""
    from streamrec.compiled.notices import announcing_compiles
    from streamrec.model.settings import ModelSettings
    from streamrec.model.warmup import is_compiled, warm_up

    if not is_compiled() or settings.keys() - {"scale"}:  # another rank may need its own kernels
        with announcing_compiles(notice), progress("Compiling"):
            warm_up(ModelSettings(**settings))


def _stream(
    material: Material, log: EventLog, topic: str, pipeline: Pipeline, client: Client
) -> float:
    """Publish everything, and return the seconds until the worker's answers reflect it."""
    total = len(material.catalogue) + len(material.events)
    before = shown = _read_so_far(client)
    started = time.perf_counter()
    with progress("Publishing and learning", total) as advance:

        def show(read: int) -> None:
            nonlocal shown
            advance(read - shown)
            shown = read

        batches = [material.catalogue, material.events]
        log.append_chunks(topic, encode_chunks(batches, lambda sent: show(_read_so_far(client))))
        _await(before + total, pipeline, client, show, pause=0.02)
    return time.perf_counter() - started


def _read_so_far(client: Client) -> int:
    status = client.status()
    return status.events + status.rejected


def _await(
    count: int, pipeline: Pipeline, client: Client, show: Callable[[int], None], pause: float
) -> None:
    last, moved = -1, time.monotonic()
    while (read := _read_so_far(client)) < count:
        pipeline.check()
        if read != last:
            last, moved = read, time.monotonic()
            show(read)
        elif time.monotonic() - moved > _PATIENCE:
            raise Unavailable(f"The learner has stood still for {_PATIENCE:.0f} seconds.")
        time.sleep(pause)


def _serve_on(later: EventBatch, log: EventLog, topic: str, pipeline: Pipeline) -> None:
    done = threading.Event()

    def trickle() -> None:
        for start in range(0, len(later), _TRICKLE_EVENTS):
            if done.wait(_TRICKLE_SECONDS):
                return
            with suppress(StreamrecError):  # the learner reports an outage; these are decoration
                log.append(topic, *encode_batch(slice_batch(later, start, start + _TRICKLE_EVENTS)))

    trickler = threading.Thread(target=trickle)
    trickler.start()
    try:
        pipeline.wait()
    finally:
        done.set()
        trickler.join()
