"""Draining a backlog from Kafka into Redis, against loops that do less.

Every contender is a new process that may use all the cores, timed from before it connects its
consumer. streamrec's time ends when the last event is seen in Redis.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from functools import partial

from benchmarks import drain_peers
from benchmarks.data import long_tailed
from benchmarks.pipeline import servers
from benchmarks.table import print_table, ratio, verdict
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import latest_header
from streamrec.checkpoint.redis_connection import open_redis
from streamrec.checkpoint.settings import StoreSettings
from streamrec.events.columns import slice_batch
from streamrec.events.encoder import encode_batch
from streamrec.log.opening import open_log
from streamrec.log.settings import KafkaSettings, LogSettings

OURS, OURS_FAST = "streamrec, kafka-python", "streamrec, `fast` extra"
BARE = "kafka-python, polling only"
RIVER, WABBIT = "confluent-kafka, msgspec, River", "confluent-kafka, msgspec, Vowpal Wabbit"
_CHUNK = 10_000


def publish(kafka, count):
    events = long_tailed(count)
    chunks = (encode_batch(slice_batch(events, at, at + _CHUNK)) for at in range(0, count, _CHUNK))
    with open_log(LogSettings(KafkaSettings(kafka, "confluent", timeout=60))) as log:
        log.append_chunks(drain_peers.TOPIC, chunks)


def learner_seconds(commands, redis, client, kafka, count):
    with open_redis(redis) as connection:
        connection.flushall()
    learner = commands.start("learn", "--kafka", kafka, "--redis", redis, "--kafka-client", client)
    with open_store(StoreSettings(redis)) as store:
        learner.wait_until(lambda: (last := latest_header(store)) and last.events == count)
        ended = time.time()
    learner.stop()
    began = next(line for line in learner.output().splitlines() if '"Learning"' in line)
    return ended - datetime.fromisoformat(json.loads(began)["timestamp"]).timestamp()


def peer_seconds(peer, kafka, count):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(drain_peers.run, peer, kafka, count).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--events", type=int, default=1_000_000)
    arguments = parser.parse_args()
    count, rounds = (100_000, 1) if arguments.quick else (arguments.events, 3)

    with servers() as (kafka, redis, commands):
        publish(kafka, count)
        contenders = {
            BARE: partial(peer_seconds, drain_peers.poll_only),
            OURS: partial(learner_seconds, commands, redis, "kafka-python"),
            RIVER: partial(peer_seconds, drain_peers.river),
            WABBIT: partial(peer_seconds, drain_peers.vowpal_wabbit),
            OURS_FAST: partial(learner_seconds, commands, redis, "confluent"),
        }
        runs = [
            {name: run(kafka, count) for name, run in contenders.items()} for _ in range(rounds)
        ]
    rates = {name: count / statistics.median(run[name] for run in runs) for name in contenders}

    targets = {OURS: (rates[BARE], 0.7), OURS_FAST: (max(rates[RIVER], rates[WABBIT]), 2.0)}
    rows = []
    for name, rate in rates.items():
        judged = [None] * 3
        if name in targets:
            peer, target = targets[name]
            judged = [ratio(rate / peer), ratio(target), verdict(rate / peer >= target)]
        rows.append((name, rate, *judged))
    title = f"A backlog of {count:,} ratings in 3 partitions, median of {rounds}"
    print_table(["", "Events/s", "To the best peer above", "Target", ""], rows, title)


if __name__ == "__main__":
    main()
