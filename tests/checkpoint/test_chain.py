"""The writer, the loader and the follower together, on both stores."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from msgspec.structs import replace

from streamrec.checkpoint.errors import DamagedCheckpoint, NewerFormat
from streamrec.checkpoint.follower import Follower
from streamrec.checkpoint.header import Header, Pulse, Version, current_as_of
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import Loaded, load
from streamrec.checkpoint.redis_connection import open_redis
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.writer import ChainWriter
from streamrec.errors import Unavailable
from tests.checkpoint.helpers import Author, Table
from tests.checkpoint.test_format import sealed
from tests.services.waiting import wait_for


class Replica:
    def __init__(self, store):
        self.follower = Follower(store, Table.restore)
        self.table, self.loads = None, 0

    def poll(self, wait=0):
        update = self.follower.poll(wait)
        if isinstance(update, Loaded):
            self.table, self.loads = update.model, self.loads + 1
        else:
            for change in update:
                self.table.apply(change.state)
        return self

    def holds(self, author):
        wait_for(lambda: self.poll().follower.header == author.header, timeout=30, interval=0)
        return np.array_equal(self.table.rows, author.table.rows)


def change_parts(store):
    return [name for name in store.part_names() if name.startswith("change")]


def test_small_and_large_changes_are_followed_without_a_reload(store):
    author, replica = Author(store, rows=8000), Replica(store)
    assert replica.holds(author)
    for rows in (1, 0, 2500, 40):
        author.change(rows)
    assert len(change_parts(store)) == 3
    assert replica.holds(author) and replica.loads == 1
    loaded = load(store, Table.restore, learner=True)
    assert (loaded.header, loaded.damage) == (author.header, None)
    assert np.array_equal(loaded.model.rows, author.table.rows)
    assert np.array_equal(loaded.model.private, author.table.private)


def test_a_worker_does_not_fetch_the_learners_parts(store, monkeypatch):
    Author(store, private=500_000)
    fetched, fetch = [], store.part
    monkeypatch.setattr(store, "part", lambda name: fetched.append(name) or fetch(name))
    assert load(store, Table.restore).model.private is None
    assert (len(fetched), len(store.part_names())) == (1, 4)


def test_commits_go_on_while_a_snapshot_is_written_and_it_shows_only_when_whole(store, monkeypatch):
    author = Author(store, rows=4000)
    first, go_on, put = store.snapshot(), threading.Event(), store.put_part

    def slowly(token, name, data):
        if name.startswith("snapshot") and name.endswith(":2"):
            go_on.wait(60)
        put(token, name, data)

    monkeypatch.setattr(store, "put_part", slowly)
    covered = author.change(2500)
    author.change()
    assert store.snapshot() == first
    assert Replica(store).holds(author)
    go_on.set()
    author.writer.close()
    assert load(store, Table.restore).snapshot.header == covered
    assert len(store.records_after(0)) == 2 and len(store.part_names()) == 4
    assert Replica(store).holds(author)


def test_a_failed_snapshot_leaves_nothing_behind(store, monkeypatch):
    author = Author(store, rows=4000)
    first = store.snapshot()

    def fail(*_):
        raise Unavailable("out of memory")

    monkeypatch.setattr(store, "set_snapshot", fail)
    author.change(2500)
    author.writer.close()
    assert store.snapshot() == first
    assert len(store.part_names()) == 4 + 3
    assert Replica(store).holds(author)


def test_the_next_writer_clears_what_a_killed_one_left(store):
    author = Author(store, rows=8000)
    author.change(1500)
    needed = set(store.part_names())
    for orphan in ("snapshot:2-author:0", "change:3-author:0"):
        store.put_part("author", orphan, b"half")
    store.acquire("next", 60, seize=True)
    ChainWriter(store, "next").close()
    assert set(store.part_names()) == needed


def test_a_reader_in_a_race_with_snapshots_sees_only_whole_versions(store, store_settings):
    author, done = Author(store, rows=1500), threading.Event()
    sums = {author.header.version: author.table.rows.sum()}

    def watch(reloading):
        seen = {}
        with open_store(store_settings) as own:
            replica = Replica(own)
            while not done.is_set() or not seen:
                replica = (Replica(own) if reloading else replica).poll(0.01)
                seen[replica.follower.header.version] = replica.table.rows.sum()
        return seen

    with ThreadPoolExecutor(2) as pool:
        watchers = [pool.submit(watch, reloading) for reloading in (False, True)]
        try:
            for rows in author.random.choice([1, 20, 300, 1400], 80):
                header = author.change(rows)
                sums[header.version] = author.table.rows.sum()
        finally:
            done.set()
        assert author.writer.snapshots > 10
        for watcher in watchers:
            assert watcher.result().items() <= sums.items()
    author.writer.close()


def test_a_follower_keeps_its_model_until_another_chain_has_caught_up(store):
    old, replica = Author(store), Replica(store)
    for _ in range(3):
        old.change()
    assert replica.holds(old)
    new = Author(store, token="new")
    for _ in range(3):
        assert replica.poll().follower.header == old.header and replica.follower.detached
        new.change()
    assert replica.holds(new) and not replica.follower.detached


@pytest.mark.parametrize(
    ("difference", "is_kept"),
    [
        ({}, False),
        ({"first_offsets": {"ratings": [3]}}, True),
        ({"topic_ids": {"ratings": "recreated"}}, True),
        ({"topic_ids": {"ratings": ""}}, False),
        ({"offsets": {"ratings": [9]}}, True),
        ({"offsets": {"other": [10]}, "topic_ids": {"other": "id"}}, True),
        ({"first_offsets": {"ratings": [3]}, "fresh_start": None}, False),
        ({"first_offsets": {"ratings": [3]}, "fresh_start": "first"}, False),
    ],
)
def test_a_fresh_start_replaces_only_a_model_that_it_contains(store, difference, is_kept):
    author, replica = Author(store, offset=10), Replica(store)
    old = replace(author.header, events=10, lag=0, fresh_start="first")
    old = author.header = author.writer.replace(old, author.table.snapshot())
    assert replica.holds(author)
    new = replace(old, **{"fresh_start": "second"} | difference)
    new = author.writer.replace(new, author.table.snapshot())
    follower = replica.poll().follower
    assert (follower.header, follower.has_last_copy) == (old if is_kept else new, is_kept)


def test_a_chain_that_has_drained_the_log_has_caught_up(store):
    old, replica = Author(store, offset=100), Replica(store)
    assert replica.holds(old)
    new = Author(store, token="new")
    new.change(lag=0)
    assert replica.holds(new)


@pytest.mark.parametrize("kind", ["snapshot", "change"])
@pytest.mark.parametrize("lost", [False, True])
def test_a_damaged_part_is_never_served(store, kind, lost):
    author, replica = Author(store, rows=8000), Replica(store)
    whole = author.header
    if kind == "change":
        assert replica.holds(author)
    author.change(1500)
    name = min(name for name in store.part_names() if name.startswith(kind))
    store.put_part("author", name, b"x" + store.part(name)[:-1])
    if lost:
        store.drop_parts("author", [name])
    for _ in range(2):
        with pytest.raises(DamagedCheckpoint, match="stored checkpoint is damaged"):
            replica.poll()
    if kind == "change":
        assert replica.follower.header == Replica(store).poll().follower.header == whole
    author.header = author.writer.replace(author.header, author.table.snapshot())
    assert replica.holds(author)


def test_a_follower_keeps_its_model_before_a_newer_format(store):
    author, replica = Author(store), Replica(store)
    assert replica.holds(author)
    store.commit("author", author.header.version, Version(2, "author"), sealed(b"?", number=3))
    with pytest.raises(NewerFormat):
        replica.poll()
    assert replica.follower.header == author.header


def test_a_pulse_vouches_only_for_the_version_it_names():
    header = Header(version=Version(1, "a"), current_as_of=10)
    assert current_as_of(header, Pulse(version=Version(1, "a"), current_as_of=50)) == 50
    assert current_as_of(header, Pulse(version=Version(2, "a"), current_as_of=50)) == 10
    assert current_as_of(header, None) == 10


def test_redis_stays_within_three_snapshots_over_10_000_commits(private_redis):
    server = private_redis()
    with open_store(StoreSettings(server.url)) as store, open_redis(server.url) as redis:
        redis.ping()
        empty = redis.info("memory")["used_memory"]
        author = Author(store, rows=10_000)
        for number in range(10_000):
            author.change(9_000 if number % 1500 == 0 else 4)  # a refit now and then
        author.writer.close()
        peak = redis.info("memory")["used_memory_peak"] - empty
        assert author.writer.snapshots > 10
        assert peak <= 3 * author.writer.snapshot_bytes + 6 * 2**20
        assert Replica(store).holds(author)
