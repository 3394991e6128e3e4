"""A large model: publish to answer through a refit and a snapshot, restore times, worker memory.

The refit is brought forward to the run's fifth second, and the run lasts until it is swapped in.
Every tenth event is a new user's, and its time ends when a worker's prediction knows that user.
Linux only.
"""

import argparse
import gc
import threading
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
from confluent_kafka import Producer
from msgspec.structs import replace

from benchmarks.data import first, long_tailed
from benchmarks.pipeline import servers
from benchmarks.table import print_table, verdict
from streamrec import Client, Recommender
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import latest_header
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.writer import ChainWriter
from streamrec.errors import Unavailable
from streamrec.events.columns import slice_batch
from streamrec.events.encoder import encode_batch
from streamrec.learner.takeover import install, load_whole
from streamrec.log.opening import open_log
from streamrec.log.settings import KafkaSettings, LogSettings
from streamrec.model.learning import upkeep
from tests.services.processes import free_port

RATE = 1000  # events a second
PROBE_EVERY = 10
EVENTS_A_COMMIT = 5  # about what a learner commits at that rate
SPARE = 300_000  # ratings beyond the model's, for the chain and the run
TOPIC = "ratings"


class Deployment:
    def __init__(self, kafka, redis, commands, store):
        self.kafka, self.store, self._commands = kafka, store, commands
        self._options = "--kafka", kafka, "--redis", redis
        self._log = open_log(LogSettings(KafkaSettings(kafka, timeout=60)))
        self._log.ensure_topics([TOPIC, "warm-up"])

    def start_worker(self):
        """The seconds until it answers."""
        port, began = free_port(), time.perf_counter()
        self.worker = self._commands.start("serve", *self._options, "--port", port)
        self.client = Client(f"http://127.0.0.1:{port}")
        self.worker.wait_until(lambda: self.client.status().ready, ignoring=Unavailable)
        return time.perf_counter() - began

    def start_learner(self):
        """The seconds until it has committed an event."""
        self._log.append(TOPIC, [b"first"], [b'{"user": "first", "item": "item-0", "rating": 3}'])
        before, began = latest_header(self.store).events, time.perf_counter()
        self.learner = self._commands.start("learn", *self._options)
        self.learner.wait_until(lambda: latest_header(self.store).events > before)
        return time.perf_counter() - began

    def restart_times(self):
        """Of a worker and a learner, then the worker's bytes. Neither is left running."""
        worker_seconds, memory = self.start_worker(), self.worker_bytes()
        self.worker.stop()
        learner_seconds = self.start_learner()
        self.learner.stop()
        return worker_seconds, learner_seconds, memory

    def worker_bytes(self):
        self.client.recommend("user-0")  # builds the top-N index
        return _resident_bytes(self.worker.pid)

    def close(self):
        self._log.close()


def _resident_bytes(pid):
    process = Path(f"/proc/{pid}")
    children = [c for task in process.glob("task/*/children") for c in task.read_text().split()]
    kilobytes = (process / "status").read_text().partition("VmRSS:")[2].split()[0]
    return 1024 * int(kilobytes) + sum(map(_resident_bytes, children))


def lengthen_the_chain(store, settings, events):
    """Commit a few events at a time until a snapshot is all but due. Returns the commits made."""
    loaded = load_whole(store, settings)
    model, header = loaded.model, loaded.header
    model.take_changes()
    store.acquire("benchmark", 3600, seize=True)
    with closing(ChainWriter(store, "benchmark")) as writer:
        writer.resume(loaded.snapshot, loaded.change_bytes)
        for commits in count(1):
            start = EVENTS_A_COMMIT * (commits - 1)
            model.learn_batch(slice_batch(events, start, start + EVENTS_A_COMMIT))
            if is_last := writer.fullness > 0.95:  # the refit comes five seconds into the run
                schedule = model._learner.matrices.schedule
                schedule.due = schedule.revisions + 5 * RATE
            header = replace(header, events=model.counts().events)
            header = writer.commit(header, model.take_changes(), model.snapshot)
            if is_last:
                break
    store.release("benchmark")
    return commits


def warm_producer(kafka):
    """A new broker is slow until Java has compiled it, which no running one is."""
    producer = Producer({"bootstrap.servers": kafka, "linger.ms": 0, "enable.idempotence": True})
    for number in range(3000):
        producer.produce("warm-up", b"value", b"%d" % number)
        producer.flush()
    producer.list_topics(TOPIC)
    return producer


def publish_to_answer(deployment, events, seconds):
    """Milliseconds from when each probe was due to its answer, and those that Kafka took."""
    for at in range(0, len(events), PROBE_EVERY):
        events.users[at] = f"probe-{at}"
    messages = list(zip(*encode_batch(events), strict=True))[: seconds * RATE]
    producer, acknowledged = warm_producer(deployment.kafka), []
    gc.freeze()
    began = time.perf_counter() + 0.5

    def note(_error, message):
        acknowledged.append(message.latency())

    def publish():
        for at, (key, value) in enumerate(messages):
            time.sleep(max(began + at / RATE - time.perf_counter(), 0))
            producer.produce(TOPIC, value, key, on_delivery=note)
            producer.poll(0)
        producer.flush()

    threading.Thread(target=publish, daemon=True).start()
    taken, waiting, upcoming = [], [], list(range(0, len(messages), PROBE_EVERY))[::-1]
    while waiting or upcoming:
        time.sleep(0.002)
        while upcoming and began + upcoming[-1] / RATE <= time.perf_counter():
            waiting.append(upcoming.pop())
        if waiting:
            pairs = [(f"probe-{at}", "item-0") for at in waiting]
            answers = deployment.client.predict_many(pairs).predictions
            now = time.perf_counter()
            known = {at for at, one in zip(waiting, answers, strict=True) if one.known_user}
            taken += [now - began - at / RATE for at in known]
            waiting = [at for at in waiting if at not in known]
            assert deployment.learner.running, deployment.learner.output()
    return np.array(taken) * 1e3, np.array(acknowledged) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--ratings", type=int, default=10_000_000)
    arguments = parser.parse_args()
    held = 250_000 if arguments.quick else arguments.ratings

    events, model = long_tailed(held + SPARE), Recommender()
    model.learn_batch(first(events, held))
    while model._learner.matrices.schedule.frozen_slots:  # let a running refit end
        model.learn_batch(slice_batch(events, held, (held := held + 1000)))
    counts, events = model.counts(), slice_batch(events, held, len(events))
    seconds = 10 + min(held // 32, upkeep._LONGEST_LAG) // RATE

    with (
        servers() as (kafka, redis, commands),
        open_store(settings := StoreSettings(redis)) as store,
        closing(Deployment(kafka, redis, commands, store)) as deployment,
    ):
        install(store, Header(), Recommender())
        *empty, fixed_bytes = deployment.restart_times()
        install(store, latest_header(store), model)
        del model
        *from_snapshot, loaded_bytes = deployment.restart_times()
        commits = lengthen_the_chain(store, settings, events)
        from_chain = deployment.start_worker(), deployment.start_learner()

        snapshot = store.snapshot()
        rest = slice_batch(events, commits * EVENTS_A_COMMIT, len(events))
        taken, in_kafka = publish_to_answer(deployment, rest, seconds)
        final_bytes = deployment.worker_bytes()
        assert store.snapshot() != snapshot, "no snapshot was written"
        assert load_whole(store, settings).model.counts().refits > counts.refits, "no refit"

    size = f"{counts.ratings:,} ratings, {counts.users:,} users, {counts.items:,} items"
    rows = []
    for name, rank, limit in (("p50", 50, 25), ("p99", 99, 100), ("Worst", 100, None)):
        ours, kafkas = (np.percentile(times, rank) for times in (taken, in_kafka))
        rows.append((name, ours, kafkas, limit, limit and verdict(ours < limit)))
    title = f"Publish to answer at {RATE:,} events/s for {seconds} s; {size}"
    print_table(
        ["", "To the answer, ms", "To Kafka's acknowledgement, ms", "Limit", "Target"], rows, title
    )

    rows = [
        (name, *times, verdict(max(times) < 5))
        for name, times in (
            ("An empty model", empty),
            ("A snapshot", from_snapshot),
            (f"A snapshot and {commits:,} changes, just before the next", from_chain),
        )
    ]
    header = ["From", "`serve`, to its first answer", "`learn`, to its first event", "Under 5 s"]
    print_table(header, rows, "Seconds from the command's start")

    allowed = 32 * counts.ratings + 400 * (counts.users + counts.items)
    rows = [
        (name, (used - fixed_bytes) / 1e6, allowed / 1e6, verdict(used - fixed_bytes <= allowed))
        for name, used in (("After loading", loaded_bytes), ("After the run", final_bytes))
    ]
    title = f"A worker's resident memory above its fixed {fixed_bytes / 1e6:.0f} MB"
    print_table(["", "MB", "Limit", "Target"], rows, title)


if __name__ == "__main__":
    main()
