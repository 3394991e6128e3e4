"""What every checkpoint store does."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from streamrec.checkpoint.errors import Superseded
from streamrec.checkpoint.header import Pulse, Version
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.store import RECORDS_AT_ONCE
from tests.services.waiting import wait_for

V1, V2, V3 = (Version(number, "a") for number in (1, 2, 3))


@pytest.fixture
def begun(store):
    store.acquire("a", 600)
    store.commit("a", None, V1, b"one", snapshot=True)
    return store


def contents(store):
    return store.head(), store.snapshot(), store.records_after(0), sorted(store.part_names())


def test_a_new_store_is_empty(store):
    store.check()
    assert contents(store) == (None, None, [], [])
    assert (store.latest(), store.pulse(), store.part("x")) == (None, None, None)


def test_one_of_many_gets_the_lease(store_settings):
    def acquire(token):
        with open_store(store_settings) as store:
            return store.acquire(token, 600)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(acquire, "abcdefgh")) == 1


def test_a_lease_is_free_once_released_by_its_holder(store):
    assert store.acquire("a", 600) and store.acquire("a", 600)
    store.release("b")
    assert not store.acquire("b", 600)
    store.release("a")
    assert store.acquire("b", 600)


def test_the_pulse_lasts_as_long_as_the_lease(store):
    store.acquire("a", 600)
    store.renew("a", 600, Pulse(version=V1, lag=3))
    assert store.pulse() == Pulse(version=V1, lag=3)
    store.renew("a", 0.05, Pulse())
    wait_for(lambda: store.pulse() is None)
    with pytest.raises(Superseded):
        store.renew("a", 600, Pulse())
    assert store.acquire("b", 600)


@pytest.mark.parametrize(
    "write",
    [
        lambda store: store.commit("a", V2, V3, b"three"),
        lambda store: store.commit("a", V2, V3, b"three", snapshot=True),
        lambda store: store.put_part("a", "new", b"data"),
        lambda store: store.set_snapshot("a", 2, b"other", []),
        lambda store: store.trim("a", 2),
        lambda store: store.drop_parts("a", ["old"]),
        lambda store: store.renew("a", 600, Pulse()),
    ],
)
def test_a_former_holder_can_write_nothing(begun, write):
    begun.put_part("a", "old", b"data")
    begun.commit("a", V1, V2, b"two")
    before = contents(begun)
    assert begun.acquire("b", 600, seize=True)
    with pytest.raises(Superseded):
        write(begun)
    assert contents(begun) == before


def test_a_commit_made_again_applies_once(begun):
    for _ in range(2):
        begun.commit("a", V1, V2, b"two")
    assert contents(begun) == (V2, b"one", [b"one", b"two"], [])
    assert begun.latest() == b"two"


@pytest.mark.parametrize("parent", [None, V2, Version(1, "b")])
def test_a_commit_needs_the_head_as_its_parent(begun, parent):
    with pytest.raises(Superseded):
        begun.commit("a", parent, V3, b"three")
    assert begun.head() == V1


def test_nothing_is_published_without_all_its_parts(begun):
    begun.put_part("a", "first", bytes(range(256)))
    before = contents(begun)
    with pytest.raises(Superseded):
        begun.commit("a", V1, V2, b"two", ["first", "second"])
    with pytest.raises(Superseded):
        begun.set_snapshot("a", 1, b"other", ["first", "second"])
    assert contents(begun) == before
    assert begun.part("first") == bytes(range(256))


def test_a_snapshot_cannot_be_ahead_of_the_chain(begun):
    with pytest.raises(Superseded):
        begun.set_snapshot("a", 2, b"ahead", [])


def test_a_snapshot_commit_starts_the_chain_again(begun):
    begun.commit("a", V1, V2, b"two", snapshot=True)
    assert contents(begun) == (V2, b"two", [b"two"], [])


def test_trimming_and_dropping(begun):
    names = [f"part-{number:03}" for number in range(70)]
    for part in names:
        begun.put_part("a", part, b"data")
    begun.commit("a", V1, V2, b"two", names)
    begun.commit("a", V2, V3, b"three")
    begun.set_snapshot("a", 2, b"at two", names[:1])
    begun.trim("a", 2)
    begun.drop_parts("a", names[1:])
    assert contents(begun) == (V3, b"at two", [b"two", b"three"], names[:1])
    assert begun.part(names[-1]) is None


def test_records_come_in_order_and_in_lots(begun):
    for number in range(2, 50):
        begun.commit("a", Version(number - 1, "a"), Version(number, "a"), b"%d" % number)
    assert begun.records_after(4) == [b"%d" % n for n in range(5, 5 + RECORDS_AT_ONCE)]
    assert begun.records_after(49, wait=0.02) == []


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_waiting_reader_gets_the_next_commit(begun, store_settings, snapshot):
    with open_store(store_settings) as other, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(wait_for, lambda: other.records_after(1, wait=2))
        begun.commit("a", V1, V2, b"two", snapshot=snapshot)
        assert waiting.result() == [b"two"]


def test_models_are_apart(begun, store_settings, new_name):
    begun.put_part("a", "part", b"data")
    with open_store(replace(store_settings, model=new_name())) as other:
        assert contents(other) == (None, None, [], [])
        assert other.acquire("b", 1)
