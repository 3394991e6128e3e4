"""What every event log does."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamrec.errors import InvalidInput
from streamrec.log.errors import OffsetsGone, TopicMissing, TopicRecreated
from streamrec.log.interface import MAX_RECORD_BYTES
from streamrec.log.offsets import lag
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from tests.log.helpers import CLIENTS, kafka_log, numbered, open_reader, read_numbers, read_values
from tests.services.waiting import wait_for


@pytest.fixture(scope="module", params=["sqlite", *CLIENTS])
def log(request, tmp_path_factory):
    if request.param == "sqlite":
        opened = open_log(LogSettings(data=tmp_path_factory.mktemp("log") / "new folder"))
    else:
        opened = kafka_log(request.getfixturevalue("kafka"), request.param)
    with opened:
        yield opened


def in_order_by_user(numbers):
    return sorted(numbers, key=lambda n: n % 7) == sorted(numbers, key=lambda n: (n % 7, n))


def test_topics_are_created_once_and_empty(log, name):
    with pytest.raises(TopicMissing, match=name):
        log.describe([name])
    log.ensure_topics([name])
    topic = log.describe([name])[name]
    log.ensure_topics([name])
    assert log.describe([name])[name] == topic
    assert topic.id
    assert set(topic.starts) == set(topic.ends) == {0}
    assert not log.is_compacted(name)


def test_append_returns_the_offsets_that_a_reader_reaches(log, name):
    written = log.append(name, *numbered(0, 100))
    with open_reader(log, name) as reader:
        assert lag(reader.offsets(), written) == reader.lag() == 100
        numbers = read_numbers(reader, 100)
        assert lag(reader.offsets(), written) == reader.lag() == 0
        assert reader.offsets() == {name: log.describe([name])[name].ends}
        assert not reader.read(0.05)
    assert sorted(numbers) == list(range(100))
    assert in_order_by_user(numbers)


def test_records_name_their_time_and_source(log, new_name):
    first, second = new_name(), new_name()
    log.ensure_topics([first, second])
    before = time.time()
    log.append(first, [b"k", b"k"], [b"a0", b"a1"])
    log.append(second, [None], [b"b0"])
    seen = {}
    with open_reader(log, first, second) as reader:
        while len(seen) < 3:
            records = wait_for(lambda: reader.read(0.1))
            assert ((before - 0.001 <= records.times) & (records.times <= time.time())).all()
            seen |= {value: records.source(at) for at, value in enumerate(records.values)}
    assert {value: (source.topic, source.offset) for value, source in seen.items()} == {
        b"a0": (first, 0),
        b"a1": (first, 1),
        b"b0": (second, 0),
    }


def test_resuming_anywhere_reads_each_record_once(log, name):
    log.append_chunks(name, (numbered(at, at + 700) for at in range(0, 2100, 700)))
    chance, numbers, offsets = random.Random(1), [], None
    while len(numbers) < 2100:
        limit = chance.choice([1, 333, 900])
        with open_reader(log, name, offsets=offsets) as reader:
            records = wait_for(lambda: reader.read(0.1, limit))  # noqa: B023
            assert len(records) <= limit
            numbers += map(int, records.values)
            offsets = reader.offsets()
    assert sorted(numbers) == list(range(2100))
    assert in_order_by_user(numbers)


def test_bulk_and_single_appends_keep_a_key_together(log, name):
    log.append(name, *numbered(0, 50))
    written = log.append_chunks(name, [numbered(50, 100), ([], [])])
    log.append(name, *numbered(100, 150))
    assert sum(written[name]) == 100
    places = set()
    with open_reader(log, name) as reader:
        while reader.lag():
            records = reader.read(0.1)
            places |= {
                (int(value) % 7, records.source(at).partition)
                for at, value in enumerate(records.values)
            }
    assert len(places) == 7


def test_a_backlog_comes_in_the_order_it_was_written(log, new_name):
    topics = [new_name(), new_name()]
    log.ensure_topics(topics)
    for round_ in range(12):
        keys, _ = numbered(0, 60)
        log.append(topics[round_ % 2], keys, [b"%-9000d" % round_] * 60)  # several fetches' worth
        time.sleep(0.002)
    with open_reader(log, *topics) as reader:
        rounds = read_numbers(reader, 720, limit=100)
    assert rounds == sorted(rounds)


def test_a_waiting_reader_returns_when_a_record_comes(log, name):
    log.ensure_topics([name])
    with open_reader(log, name) as reader:
        threading.Timer(0.2, log.append, (name, [b"k"], [b"new"])).start()
        assert reader.read(timeout=3600).values == [b"new"]


def test_threads_append_at_once(log, name):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: log.append(name, *numbered(at, at + 5)), range(0, 200, 5)))
    with open_reader(log, name) as reader:
        assert sorted(read_numbers(reader, 200)) == list(range(200))


def test_any_bytes_up_to_the_limit_are_kept_and_more_refuses_the_batch(log, name):
    values = [b"", bytes(range(256)), b"x" * (MAX_RECORD_BYTES - 1)]
    log.append(name, [b"k"] * 3, values)
    log.append_chunks(name, [([b"k"] * 3, values)])
    too_large = [b"k", b"k"], [b"fits", b"x" * MAX_RECORD_BYTES]
    with pytest.raises(InvalidInput, match="limit"):
        log.append(name, *too_large)
    with pytest.raises(InvalidInput, match="limit"):
        log.append_chunks(name, [too_large])
    assert sum(log.describe([name])[name].ends) == 6
    with open_reader(log, name) as reader:
        assert read_values(reader, 6) == values * 2


def test_offsets_for_a_time(log, name):
    log.append(name, *numbered(0, 20))
    time.sleep(0.005)
    between = time.time()
    time.sleep(0.005)
    log.append(name, *numbered(20, 22))
    topic = log.describe([name])[name]
    assert log.offsets_at([name], 0) == {name: topic.starts}
    assert log.offsets_at([name], between + 3600) == {name: topic.ends}
    with open_reader(log, name, offsets=log.offsets_at([name], between)) as reader:
        assert sorted(read_numbers(reader, 2)) == [20, 21]


def test_groups_remember_their_offsets(log, name, new_name):
    log.append(name, *numbered(0, 20))
    ends = {name: log.describe([name])[name].ends}
    group = new_name()
    assert log.committed_offsets(group, [name]) == {}
    log.commit_offsets(group, ends)
    assert log.committed_offsets(group, [name, "another"]) == ends
    assert log.committed_offsets(new_name(), [name]) == {}


def test_offsets_of_another_topic_or_past_the_end_are_refused(log, name):
    log.append(name, *numbered(0, 5))
    topic = log.describe([name])[name]
    with pytest.raises(TopicRecreated, match=name):
        log.reader({name: topic.starts}, {name: "an older id"})
    with pytest.raises(TopicRecreated, match="deleted"):
        log.reader({f"{name}-deleted": [0]}, {f"{name}-deleted": topic.id})
    with pytest.raises(OffsetsGone, match="lost its newest"):
        log.reader({name: [end + 1 for end in topic.ends]}, {name: topic.id})
