"""What only Kafka can do to a reader, with both clients."""

import threading
import time

import pytest
from confluent_kafka import Producer
from kafka import TopicPartition

from streamrec.errors import Unavailable
from streamrec.log.errors import LogRefused, OffsetsGone, TopicRecreated
from streamrec.log.kafka import reader as kafka_reader
from streamrec.log.offsets import lag
from tests.log.helpers import (
    CLIENTS,
    admin,
    kafka_log,
    numbered,
    open_reader,
    read_numbers,
    read_until_it_raises,
    read_values,
)
from tests.services.processes import free_port
from tests.services.servers import console_produce
from tests.services.waiting import wait_for


@pytest.fixture(scope="module", params=CLIENTS)
def log(request, kafka):
    with kafka_log(kafka, request.param, partitions=1) as opened:
        yield opened


def producer(kafka, **config):
    settings = {name.replace("_", "."): value for name, value in config.items()}
    return Producer({"bootstrap.servers": kafka, **settings})


def send(sender, topic, values, **options):
    for value in values:
        sender.produce(topic, value, **options)
    assert sender.flush(60) == 0


def test_every_codec_and_a_tombstone(log, kafka, name):
    log.ensure_topics([name])
    sent = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        values = [codec.encode() * 200, None]  # long enough to be worth compressing
        send(producer(kafka, compression_type=codec), name, values, key=b"k")
        sent += values
    with open_reader(log, name) as reader:
        assert read_values(reader, 8) == sent


def test_the_java_console_producer(kafka, name):
    with kafka_log(kafka) as log:
        log.ensure_topics([name])
        console_produce(kafka, name, ['{"user": "ann"}'])
        with open_reader(log, name) as reader:
            assert read_values(reader, 1) == [b'{"user": "ann"}']


def test_only_committed_transactions_are_read_and_markers_are_passed(log, kafka, name):
    log.ensure_topics([name])
    sender = producer(kafka, transactional_id=name)
    sender.init_transactions(60)

    def transaction(value, finish=None):
        sender.begin_transaction()
        send(sender, name, [value])
        if finish:
            finish(60)

    transaction(b"aborted", sender.abort_transaction)
    transaction(b"committed", sender.commit_transaction)
    transaction(b"open, then aborted")
    with open_reader(log, name) as reader:
        assert read_values(reader, 1) == [b"committed"]

        def reaches(offset):
            assert not reader.read(0.1)
            return reader.offsets() == {name: [offset]} and reader.lag() == 0

        wait_for(lambda: reaches(4))
        sender.abort_transaction(60)
        wait_for(lambda: reaches(6))


def test_new_partitions_are_read_from_their_start(log, kafka, name):
    log.append(name, *numbered(0, 2))
    with open_reader(log, name) as reader, admin(kafka) as client:
        assert read_numbers(reader, 2) == [0, 1]
        client.create_partitions({name: 3})
        wait_for(lambda: len(log.describe([name])[name].ends) == 3)
        send(producer(kafka), name, [b"2"], partition=2)
        assert read_numbers(reader, 1) == [2]
        assert reader.offsets() == {name: [2, 0, 1]}


@pytest.mark.parametrize("noticed_by", ["the check", "the consumer"])
def test_deleted_offsets_are_never_skipped(log, kafka, name, noticed_by, monkeypatch):
    monkeypatch.setattr(kafka_reader, "_CHECK_EVERY", 0 if noticed_by == "the check" else 3600)
    log.append(name, *numbered(0, 10))
    with open_reader(log, name) as reader, admin(kafka) as client:
        client.delete_records({TopicPartition(name, 0): 4})
        for _ in range(2):
            with pytest.raises(OffsetsGone, match=r"Offsets 0 to 3 .* retention"):
                read_until_it_raises(reader)
        assert reader.offsets() == {name: [0]}
    assert log.describe([name])[name].starts == [4]


def test_a_recreated_topic_is_not_read_on_from_the_old_offset(log, kafka, name):
    log.append(name, *numbered(0, 2))
    with open_reader(log, name) as reader, admin(kafka) as client:
        read_values(reader, 2)
        client.delete_topics([name])
        wait_for(lambda: name not in client.list_topics())
        log.append_chunks(name, [numbered(0, 10)])
        time.sleep(kafka_reader._CHECK_EVERY)
        with pytest.raises(TopicRecreated):
            read_until_it_raises(reader)


def test_records_waiting_behind_older_ones_take_bounded_memory(log, kafka, new_name, monkeypatch):
    monkeypatch.setattr(kafka_reader, "HELD_BYTES", 100_000)
    older, newer = new_name(), new_name()
    log.append_chunks(older, [([b"k"] * 3000, [b"%-1000d" % n for n in range(3000)])])
    log.append_chunks(newer, [([b"k"] * 3000, [b"%-1000d" % n for n in range(3000, 6000)])])
    with open_reader(log, newer, older) as reader:
        numbers, paused = [], set()
        while len(numbers) < 6000:
            numbers += read_numbers(reader, 1, limit=200)
            paused |= reader._paused
    assert (newer, 0) in paused
    assert [n for n in numbers if n < 3000] == list(range(3000))
    assert [n for n in numbers if n >= 3000] == list(range(3000, 6000))


def test_a_record_over_the_topics_limit_is_refused_and_the_log_goes_on(log, kafka, name):
    with admin(kafka) as client:
        client.create_topics({name: {"configs": {"max.message.bytes": "1000"}}})
    with pytest.raises(LogRefused, match=r"(?i)large"):
        log.append(name, [b"k"], [b"x" * 2000])
    with pytest.raises(LogRefused, match=r"(?i)large"):
        log.append_chunks(name, [([b"k"], [b"x" * 2000])])
    assert lag({}, log.append(name, [b"k"], [b"small"])) == 1


@pytest.mark.parametrize("limit", [128 << 10, 4096])
def test_batches_fit_a_topic_with_a_small_limit(log, kafka, name, limit):
    with admin(kafka) as client:
        small = {"num_partitions": 1, "configs": {"max.message.bytes": str(limit)}}
        client.create_topics({name: small})
    values = [b"%-200d" % number for number in range(4000)]
    log.append(name, [b"k"] * 2000, values[:2000])
    log.append_chunks(name, [([b"k"] * 2000, values[2000:])])
    with open_reader(log, name) as reader:
        assert read_values(reader, 4000) == values
        assert reader.lag() == 0


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_compaction_is_seen(kafka, name, policy):
    with admin(kafka) as client, kafka_log(kafka) as log:
        client.create_topics({name: {"configs": {"cleanup.policy": policy}}})
        assert log.is_compacted(name)


def test_no_broker_names_the_cause_and_leaks_no_thread():
    threads = set(threading.enumerate())
    with (
        kafka_log(f"127.0.0.1:{free_port()}", timeout=0.3) as log,
        pytest.raises(Unavailable, match=r"(?i)refused"),
    ):
        log.describe(["ratings"])
    assert set(threading.enumerate()) <= threads
