"""The learner waits for a Kafka that is away, and never skips what Kafka has lost."""

import json
import threading
import time
from contextlib import contextmanager

import pytest
from kafka import TopicPartition
from redis import Redis

from streamrec.errors import Unavailable
from streamrec.log.kafka import connection
from streamrec.log.kafka.admin import Admin
from tests.learner.commands import command
from tests.learner.metrics import metric
from tests.learner.pipeline import ratings, served_predictions, write_csv
from tests.log.helpers import admin
from tests.log.test_kafka import producer, send
from tests.services.processes import free_port
from tests.services.waiting import wait_for
from tests.worker.sites import Site

EVENTS = ratings(1000)
ACCEPT = "streamrec learn --accept-loss"


def encoded(events):
    return [json.dumps(event).encode() for event in events]


def trim(kafka, topic, offset):
    with admin(kafka) as client:
        client.delete_records({TopicPartition(topic, 0): offset})


def learn_and_stop(pipeline, events):
    pipeline.publish(events)
    learner = pipeline.learner()
    header = pipeline.learned(len(events))
    learner.stop()
    return header


def test_a_change_of_leader_and_an_outage(new_pipeline, private_kafka, redis_url):
    first = private_kafka()
    second, port = private_kafka(join=first), free_port()
    pipeline = new_pipeline(first.address, redis_url, timeout=3)
    with admin(first.address) as client:
        assignments = {"assignments": {0: [second.node_id, first.node_id]}}
        client.create_topics({pipeline.topic: assignments}, wait_for_metadata=True)
    sender = producer(first.address, enable_idempotence=True)

    def learns_up_to(sent):
        send(sender, pipeline.topic, encoded(EVENTS[sent - 100 : sent]))
        pipeline.holds_exactly(EVENTS[:sent])

    pipeline.learner(metrics_port=port)
    learns_up_to(100)
    second.stop()
    learns_up_to(200)
    first.stop()
    pipeline.wait_until(lambda: first.address in (pipeline.store.pulse().problem or ""))
    assert metric(port, "learner_waiting") == 1
    first.start()
    learns_up_to(300)
    pipeline.wait_until(lambda: metric(port, "learner_waiting") == 0)


def test_new_partitions_while_running_and_while_stopped(servers, kafka):
    def grow_and_send(count):
        with admin(kafka) as client:
            client.create_partitions({servers.topic: count})

        def partitions():
            return len(servers.log.describe([servers.topic])[servers.topic].ends)

        wait_for(lambda: partitions() == count, ignoring=Unavailable)
        lot = encoded(EVENTS[100 * (count - 1) : 100 * count])
        send(producer(kafka), servers.topic, lot, partition=count - 1)

    servers.publish(EVENTS[:100])
    learner = servers.learner()
    servers.learned(100)
    grow_and_send(2)
    servers.learned(200)
    learner.stop()
    grow_and_send(3)
    servers.learner()
    servers.holds_exactly(EVENTS[:300])
    assert servers.header().offsets == {servers.topic: [100, 100, 100]}


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_every_codec_is_learned_and_no_aborted_transaction(new_pipeline, kafka, redis_url, client):
    pipeline = new_pipeline(kafka, redis_url, client)
    topic = pipeline.topic
    pipeline.log.ensure_topics([topic])
    pipeline.learner()
    for at, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        send(producer(kafka, compression_type=codec), topic, encoded(EVENTS[100 * at :][:100]))
    sender = producer(kafka, transactional_id=topic)
    sender.init_transactions(60)
    for lot, finish in (
        (EVENTS[600:700], sender.abort_transaction),
        (EVENTS[400:500], sender.commit_transaction),
        (EVENTS[700:800], sender.abort_transaction),
    ):
        sender.begin_transaction()
        send(sender, topic, encoded(lot))
        finish(60)
    pipeline.wait_until(lambda: (held := pipeline.header()) and held.offsets == {topic: [703]})
    pipeline.holds_exactly(EVENTS[:500])


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_an_open_transaction_shows_in_the_status(
    new_pipeline, kafka, redis_url, streamrec, monkeypatch, client
):
    monkeypatch.setattr("streamrec.learner.term._LONG_TRANSACTION", 2.0)
    monkeypatch.setattr("streamrec.log.kafka.reader._CHECK_EVERY", 0.1)
    pipeline = new_pipeline(kafka, redis_url, client)
    topic, learner = pipeline.topic, pipeline.learner()
    site = Site.start(streamrec, "serve", *pipeline.options)
    sender = producer(kafka, transactional_id=topic)
    sender.init_transactions(60)

    for event in EVENTS[:10]:  # one is open nearly all the time, but none for long
        sender.begin_transaction()
        send(sender, topic, encoded([event]))
        time.sleep(0.3)
        assert site.client.status().problem is None
        sender.commit_transaction(60)
    pipeline.learned(10)

    sender.begin_transaction()
    send(sender, topic, encoded(EVENTS[900:901]))
    site.client.send(EVENTS[10:15])
    problem = wait_for(lambda: site.client.status().problem)
    assert f"transaction open at offset 20 of partition 0 of the topic {topic!r}" in problem
    status = site.client.status()
    assert (status.lag, status.events) == (6, 10) and status.model_age_seconds > 1.5

    learner.stop()
    wait_for(lambda: not (status := site.client.status()).learner_alive and status.lag == 6)
    pipeline.learner()
    sender.abort_transaction(60)
    pipeline.holds_exactly(EVENTS[:15])
    wait_for(lambda: ((status := site.client.status()).lag, status.problem) == (0, None))


def test_offsets_past_retention_stop_the_learner_and_not_the_worker(servers, kafka, streamrec):
    header = learn_and_stop(servers, EVENTS[:300])
    site = Site.start(streamrec, "serve", *servers.options)
    before = served_predictions(site.client)
    servers.publish(EVENTS[300:600])
    trim(kafka, servers.topic, 400)

    stopped = streamrec.run("learn", *servers.options, check=False)
    assert stopped.returncode == 1 and "Traceback" not in stopped.stderr
    message = " ".join(stopped.stderr.split())
    assert "Offsets 300 to 399" in message and "retention" in message and ACCEPT in message
    assert servers.header() == header
    assert (served_predictions(site.client) == before).all()

    streamrec.start("learn", *servers.options, "--accept-loss")
    servers.holds_exactly(EVENTS[:300] + EVENTS[400:600])
    wait_for(lambda: site.client.status().events == 500)


def test_a_recreated_topic_stops_the_learner_each_time(servers, kafka):
    def recreate(events):
        with admin(kafka) as client:
            client.delete_topics([servers.topic])
            wait_for(lambda: servers.topic not in client.list_topics())
        servers.log.append_chunks(servers.topic, [([b"k"] * len(events), encoded(events))])

    header = learn_and_stop(servers, EVENTS[:100])
    recreate(EVENTS[100:400])
    message = servers.learner().refusal()
    assert "recreated" in message and ACCEPT in message
    assert servers.header() == header

    learner = servers.learner(accept_loss=True)
    servers.holds_exactly(EVENTS[:400])
    recreate(EVENTS[400:])  # consent to the first loss does not cover this one
    assert "recreated" in learner.refusal()
    servers.holds_exactly(EVENTS[:400])


@contextmanager
def without_topic_ids():
    """Clients made meanwhile speak the protocol of Kafka 2.7, which has no ids."""
    common = connection._common
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "_common", lambda given: common(given) | {"api_version": (2, 7)})
        yield


def test_a_topic_that_gains_an_id_is_the_same_topic(servers, streamrec, tmp_path):
    topic = servers.topic
    servers.publish(EVENTS[:100])
    ids = {topic: servers.log.describe([topic])[topic].id}
    with without_topic_ids():
        learner = servers.learner()
        assert servers.learned(100).topic_ids == {topic: ""}
        learner.stop()
    command("backup", tmp_path / "before", *servers.store_options)

    site = Site.start(streamrec, "serve", *servers.options)
    site.client.send(EVENTS[100:200])
    wait_for(lambda: site.client.status().lag == 100)
    learner = servers.learner()
    servers.holds_exactly(EVENTS[:200])
    assert servers.header().topic_ids == ids
    learner.stop()

    command("rebuild", "--from-backup", tmp_path / "before", *servers.options)
    with without_topic_ids():  # as when a broker that is not yet upgraded answers
        servers.publish(EVENTS[200:300])
        servers.learner()
        servers.holds_exactly(EVENTS[:300])
    assert servers.header().topic_ids == ids


def test_a_running_learner_keeps_the_id_that_its_topic_gains(servers, monkeypatch):
    metadata, upgraded = Admin._metadata, threading.Event()

    def before_the_upgrade(self, topics):
        hidden = {} if upgraded.is_set() else {"topic_id": None}
        return {name: found | hidden for name, found in metadata(self, topics).items()}

    monkeypatch.setattr(Admin, "_metadata", before_the_upgrade)
    servers.publish(EVENTS[:100])
    servers.learner()
    assert servers.learned(100).topic_ids == {servers.topic: ""}
    upgraded.set()
    servers.wait_until(lambda: servers.header().topic_ids[servers.topic])
    servers.holds_exactly(EVENTS[:100])


def test_an_emptied_redis_behind_a_trimmed_topic(new_pipeline, kafka, private_redis, streamrec):
    server = private_redis()
    pipeline, redis = new_pipeline(kafka, server.url), Redis.from_url(server.url)
    pipeline.publish(EVENTS[:500])
    learner = pipeline.learner()
    pipeline.learned(500)
    trim(kafka, pipeline.topic, 400)
    redis.flushall()
    pipeline.holds_exactly(EVENTS[:500])  # a running learner writes its own copy back

    site = Site.start(streamrec, "serve", *pipeline.options)
    before = served_predictions(site.client)
    learner.stop()
    redis.flushall()
    message = pipeline.learner().refusal()
    assert "is gone from Redis" in message and "no longer holds its oldest events" in message
    assert "streamrec backup FILE --url" in message and ACCEPT in message
    assert pipeline.store.head() is None
    assert (served_predictions(site.client) == before).all()

    streamrec.run("backup", "saved", "--url", site.url)
    streamrec.run("restore", "saved", "--force", *pipeline.store_options)
    pipeline.publish(EVENTS[500:600])
    pipeline.learner()
    pipeline.learned(600)
    wait_for(lambda: site.client.status().events == 600)
    assert pipeline.model().counts().ratings == len({(e["user"], e["item"]) for e in EVENTS[:600]})


@pytest.mark.parametrize(("lost", "way_out"), [("trimmed", "restore"), ("imported", "consent")])
def test_a_worker_keeps_the_last_copy_when_kafka_has_forgotten_the_model(
    new_pipeline, kafka, private_redis, streamrec, tmp_path, lost, way_out
):
    server = private_redis()
    pipeline = new_pipeline(kafka, server.url)
    if lost == "imported":
        command("import", write_csv(tmp_path / "old.csv", EVENTS[:400]), *pipeline.options)
    pipeline.publish(EVENTS[400 if lost == "imported" else 0 : 500])
    learner = pipeline.learner()
    pipeline.learned(500)
    site = Site.start(streamrec, "serve", *pipeline.options)
    before = served_predictions(site.client)
    learner.stop()
    if lost == "trimmed":
        trim(kafka, pipeline.topic, 400)
    with admin(kafka) as client:
        model = pipeline.settings.store.model
        client.delete_groups([f"streamrec.{model}", f"streamrec-unreplayable.{model}"])
    Redis.from_url(server.url).flushall()

    learner = pipeline.learner()
    pipeline.learned(100)
    wait_for(lambda: "backup FILE --url" in (site.client.status().problem or ""), timeout=30)
    command("rebuild", *pipeline.options)  # which is no consent
    pipeline.learned(100)
    time.sleep(1)
    assert (served_predictions(site.client) == before).all()

    if way_out == "restore":
        command("backup", tmp_path / "saved", "--url", site.url)
        command("restore", tmp_path / "saved", "--force", *pipeline.store_options)
    else:
        learner.stop()
        pipeline.learner(accept_loss=True)
    pipeline.publish(EVENTS[500:600])
    expected = (600 if way_out == "restore" else 200), None
    wait_for(lambda: ((status := site.client.status()).events, status.problem) == expected)


def test_a_new_model_may_begin_on_a_trimmed_topic(servers, kafka):
    servers.publish(EVENTS[:300])
    trim(kafka, servers.topic, 100)
    servers.learner()
    servers.holds_exactly(EVENTS[100:300])


def test_a_compacted_topic_is_refused(servers, kafka):
    with admin(kafka) as client:
        client.create_topics({servers.topic: {"configs": {"cleanup.policy": "compact"}}})
    assert "cleanup.policy" in servers.learner().refusal()
    assert servers.store.head() is None


def test_a_failed_login_does_not_show_the_password(servers, streamrec):
    login = {"STREAMREC_KAFKA_USERNAME": "ann", "STREAMREC_KAFKA_PASSWORD": "pw-83d0aa"}
    options = *servers.options, "--kafka-timeout", 2, "--log-level", "debug"
    learner = streamrec.start("learn", *options, env=login)  # this broker takes no logins
    wait_for(lambda: "Kafka at" in learner.output())
    learner.stop()
    assert "pw-83d0aa" not in learner.output()
