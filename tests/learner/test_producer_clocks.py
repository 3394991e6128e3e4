"""Producers that set no timestamp on their messages, or set it in another unit."""

import json
import time

import numpy as np
import pytest
from kafka import KafkaProducer

from tests.log.helpers import CLIENTS, admin, kafka_log, open_reader

SECOND = int(time.time()) - 60


@pytest.fixture(scope="module")
def send(kafka):
    producer = KafkaProducer(bootstrap_servers=kafka, batch_size=0)

    def send(topic, *stamped):
        for stamp, event in stamped:
            producer.send(topic, json.dumps(event).encode(), timestamp_ms=stamp).get(60)

    yield send
    producer.close()


def create(kafka, topic):
    """Kafka 4 refuses timestamps over an hour ahead, unless told not to. Older ones take them."""
    configs = {"message.timestamp.after.max.ms": str(2**63 - 1), "retention.ms": "-1"}
    with admin(kafka) as client:
        client.create_topics({topic: {"num_partitions": 1, "configs": configs}})


@pytest.mark.parametrize("client", CLIENTS)
def test_timestamps_become_log_times(kafka, send, client, name):
    stamps, expected = zip(
        *((stamp, np.nan) for stamp in (-1, 0, 1, 86_400_000, 10**11)),
        (SECOND, SECOND),
        (SECOND * 1000 + 250, SECOND + 0.25),
        (-1, np.nan),
        (SECOND, SECOND + 0.25),
        (SECOND * 10**6 + 500_000, SECOND + 0.5),
        (SECOND * 10**9 + 750_000_000, SECOND + 0.75),
        (SECOND + 1, SECOND + 1),
        (SECOND, SECOND + 0.999),
        strict=True,
    )
    create(kafka, name)
    send(name, *((stamp, {}) for stamp in stamps))
    times = []
    with kafka_log(kafka, client) as log, open_reader(log, name) as reader:
        while len(times) < len(stamps):
            times += reader.read(1).times.tolist()
    np.testing.assert_allclose(times, expected, rtol=0, atol=1e-5)


def rate(user, item, rating):
    return {"user": user, "item": item, "rating": rating}


def held(pipeline, user):
    return {one.item: one.rating for one in pipeline.model().ratings(user)}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("stamp", [-1, 0, SECOND], ids=["none", "zero", "seconds"])
def test_later_events_win(new_pipeline, kafka, redis_url, send, client, stamp):
    pipeline = new_pipeline(kafka, redis_url, client)
    create(kafka, pipeline.topic)
    first = [rate("ann", "alien", 1), rate("ann", "heat", 2), rate("bob", "alien", 3)]
    send(pipeline.topic, *((SECOND * 1000 + 500, event) for event in first))
    learner = pipeline.learner()
    pipeline.learned(3)
    learner.stop()  # the next one must know how far into the second the partition had come

    later = [
        rate("ann", "alien", 5),
        {"type": "unrate", "user": "ann", "item": "heat"},
        {"type": "erase_user", "user": "bob"},
        "no event",
    ]
    send(pipeline.topic, *((stamp, event) for event in later))
    pipeline.learner()
    pipeline.wait_until(lambda: pipeline.header().offsets == {pipeline.topic: [7]})
    assert (held(pipeline, "ann"), held(pipeline, "bob")) == ({"alien": 5}, {})
    (rejection,) = pipeline.header().recent_rejections
    assert SECOND <= rejection.time == pipeline.rejections(1)[0]["time"] <= time.time()
    assert (pipeline.header().oldest_log_time or SECOND) >= SECOND
