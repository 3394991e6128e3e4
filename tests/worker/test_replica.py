"""A worker's copy of the model, against a store that is damaged, rewound or ahead of it."""

import threading

import numpy as np
import pytest
from redis import Redis

from streamrec import Recommender
from streamrec.checkpoint import format
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.redis_url import key_prefix
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.writer import ChainWriter
from streamrec.model.predictor import Predictor
from streamrec.monitoring.tally import Gauge
from streamrec.worker import replica as replica_module
from streamrec.worker.replica import Replica
from tests.services.waiting import wait_for


class Author:
    """Stands for a learner: each version adds one rating and reads one offset."""

    def __init__(self, store, token, ratings):
        store.acquire(token, 600, seize=True)
        self.model, self.writer = Recommender(), ChainWriter(store, token)
        for _ in range(ratings):
            self._learn()
        self.model.take_changes()
        self.writer.replace(self._header(), self.model.snapshot())

    def commit(self):
        self._learn()
        self.writer.snapshot_bytes = 2**40  # no new snapshot, which would lead past any damage
        return self.writer.commit(self._header(), self.model.take_changes(), self.model.snapshot)

    def _learn(self):
        n = self.model.counts().events
        self.model.learn(f"u{n % 7}", f"i{n % 11}", 1 + n % 5, n)

    def _header(self):
        offsets = {"ratings": [self.model.counts().events]}
        return Header(offsets=offsets, topic_ids={"ratings": "id"}, lag=1)


@pytest.fixture
def store(redis_url, name):
    with open_store(StoreSettings(redis_url, model=name)) as store:
        yield store


@pytest.fixture
def author(store):
    return Author(store, "first", 40)


@pytest.fixture
def replica(store, author):
    replica, stop = Replica(store, np.zeros(len(Gauge))), threading.Event()
    thread = threading.Thread(target=replica.follow, args=(stop,))
    thread.start()
    wait_for(lambda: replica.problem is None)
    yield replica
    stop.set()
    thread.join()


def answer(replica):
    with replica.lock:
        return replica.loaded().predict("u1", "i3")


def has_followed(replica, author):
    wait_for(lambda: replica.wait_for({"ratings": [author.model.counts().events]}, 1))
    return answer(replica) == author.model.predict("u1", "i3")


def test_a_damaged_version_is_never_served(replica, author, store, redis_url, name):
    author.commit()
    assert has_followed(replica, author)
    before, version = answer(replica), replica.header.version
    record, prefix = bytearray(store.latest()), key_prefix(name)
    record[len(record) // 2] ^= 1
    with Redis.from_url(redis_url) as redis, redis.pipeline() as step:
        step.xadd(f"{prefix}chain", {"record": bytes(record)}, id=f"{version.number + 1}-0")
        step.set(f"{prefix}head", f"{version.number + 1}-first").execute()

    assert "damaged" in wait_for(lambda: replica.problem)
    assert (answer(replica), replica.header.version, replica.reachable) == (before, version, True)
    assert has_followed(replica, Author(store, "second", 45))
    wait_for(lambda: replica.problem is None)


def test_a_newer_format_leaves_the_last_version_serving(replica, author, monkeypatch):
    before, seal = answer(replica), format.seal

    def seal_as_newer(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(format, "FORMAT", format.FORMAT + 1)
            return seal(*arguments)

    monkeypatch.setattr(format, "seal", seal_as_newer)
    author.commit()

    assert f"format {format.FORMAT + 1}" in wait_for(lambda: replica.problem)
    assert answer(replica) == before


def test_answers_never_go_back_with_a_rewound_store(replica, store):
    before = answer(replica)
    successor = Author(store, "second", 30)

    assert "catch up" in wait_for(lambda: replica.problem)
    assert answer(replica) == before
    for _ in range(12):
        successor.commit()
    assert has_followed(replica, successor)


def test_a_large_change_is_applied_beside_the_serving_copy(replica, author, monkeypatch):
    monkeypatch.setattr(replica_module, "_LARGEST_IN_PLACE", 0)
    serving, before = replica.model, answer(replica)
    author.commit()

    assert has_followed(replica, author)
    assert serving.predict("u1", "i3") == before != answer(replica)


def test_a_change_that_fails_halfway_is_followed_by_a_fresh_load(replica, author, monkeypatch):
    spoilt = replica.model

    def fail_halfway(change):
        Predictor.apply(spoilt, {"totals": change["totals"]})
        raise MemoryError

    monkeypatch.setattr(spoilt, "apply", fail_halfway)
    author.commit()

    assert has_followed(replica, author)
    assert replica.model is not spoilt
