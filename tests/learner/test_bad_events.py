"""What cannot be learned is rejected with its reason, and the next event is applied."""

import json
from base64 import b64decode
from collections import Counter

import numpy as np
import pytest
from structlog.testing import capture_logs

from streamrec import Recommender
from streamrec.events.columns import batch_from_columns
from tests.learner.metrics import metric
from tests.learner.pipeline import START, assert_same, learned_in_process, ratings
from tests.log.helpers import admin
from tests.log.test_kafka import producer, send
from tests.services.processes import free_port

EVENTS = ratings(3000)
BAD = [
    (b'{"user": "a", "item"', "invalid_json"),
    (b"", "invalid_json"),
    (b'{"user": "\xff", "item": "b", "rating": 3}', "invalid_utf8"),
    (b"[" * 20_000 + b"]" * 20_000, "too_deep"),
    (b'{"user": "a", "item": "b", "rating": NaN}', "invalid_json"),
    (b'{"user": "a", "item": "b", "rating": "NaN"}', "invalid_rating"),
    (b'{"user": "a", "item": "b", "rating": 1e39}', "invalid_rating"),
    (b'{"user": "a", "item": "b", "rating": true}', "invalid_rating"),
    (b'{"user": "a", "rating": 3}', "missing_field"),
    (b'{"user": "", "item": "b", "rating": 3}', "invalid_id"),
    (b'{"user": "%s", "item": "b", "rating": 3}' % (b"x" * 5000), "invalid_id"),
    (b'{"user": "a", "item": "b", "rating": 7}', "out_of_scale"),
    (b'{"type": "sing", "user": "a"}', "unknown_type"),
    (b"[1]", "not_an_object"),
    (b"\0\0\0\0\x2a\x06ann", "schema_registry"),
]


def test_ignored_fields_are_logged_once_and_unusable_ones_counted(embedded):
    port, click = free_port(), {"type": "interact", "user": "a", "item": "b", "action": "click"}
    with capture_logs() as logged:
        embedded.learner(metrics_port=port)
        for count in (2, 4):
            embedded.publish([{"type": "item", "item": "b", "in_stock": False}, click])
            embedded.learned(count)
    assert sorted(name for line in logged for name in line.get("ignored_fields", ())) == [
        "action",
        "in_stock",
    ]
    embedded.wait_until(lambda: metric(port, "ignored_fields_total") == 2)


def test_attributes_that_find_their_item_full_are_logged_and_counted(embedded):
    port, item = free_port(), {"type": "item", "item": "b"}
    with capture_logs() as logged:
        embedded.learner(metrics_port=port)
        embedded.publish([item | {"attributes": {f"a{n}": n for n in range(256)}}])
        embedded.publish([item | {"attributes": {"a0": 7, "more": 1}}] * 2)
        embedded.learned(3)
    assert [name for line in logged for name in line.get("ignored_fields", ())] == [
        "attributes.more"
    ]
    embedded.wait_until(lambda: metric(port, "ignored_fields_total") == 2)
    assert embedded.model().item("b").attributes["a0"] == 7


def test_each_is_rejected_with_its_reason_and_offset(pipeline):
    port = free_port()
    pipeline.learner(model={"scale": (1, 5)}, metrics_port=port)
    pairs = zip(BAD, EVENTS, strict=False)
    pipeline.publish([message for (bad, _), good in pairs for message in (bad, good)])
    pipeline.holds_exactly(EVENTS[: len(BAD)])

    copies = pipeline.rejections(len(BAD))
    assert [(one["reason"], one["topic"], one["partition"], one["offset"]) for one in copies] == [
        (reason, pipeline.topic, 0, 2 * at) for at, (_, reason) in enumerate(BAD)
    ]
    values = [
        one["value"].encode() if "value" in one else b64decode(one["value_base64"])
        for one in copies
    ]
    assert values == [bad for bad, _ in BAD]
    counts = Counter(reason for _, reason in BAD)
    assert pipeline.header().rejected == counts
    pipeline.wait_until(lambda: metric(port, "events_total") == len(BAD))
    pipeline.wait_until(lambda: metric(port, "commit_duration_seconds_count"))
    assert {one: metric(port, "rejected_events_total", reason=one) for one in counts} == counts
    assert metric(port, "consumer_lag") == 0


def test_a_tombstone_and_the_largest_record(servers, kafka):
    servers.publish([b"\x01" * 999_000])  # six times as long once it is escaped
    send(producer(kafka), servers.topic, [None], key=b"ann")
    servers.publish(EVENTS[:1])
    servers.learner()
    servers.learned(1)
    large, tombstone = servers.rejections(2)
    assert large["truncated"] and (tombstone["reason"], tombstone["value"]) == ("tombstone", None)


def test_a_rejected_topic_that_refuses_does_not_stop_the_learner(servers, kafka):
    with admin(kafka) as client:
        small = {"configs": {"max.message.bytes": "100"}}
        client.create_topics({servers.settings.log.rejected_topic: small})
    servers.publish([b"bad" * 100, *EVENTS[:10]])
    servers.learner()
    assert servers.learned(10).rejected == {"invalid_json": 1}


def test_a_timestamp_far_in_the_future_freezes_nothing(embedded):
    rating = {"user": "ann", "item": "alien"}
    embedded.publish([rating | {"rating": 1, "timestamp": "2999-01-01T00:00:00Z"}])
    embedded.publish([rating | {"rating": 5}])
    embedded.publish([{"user": f"u{n}", "item": "new", "rating": 4} for n in range(50)])
    embedded.learner()
    header = embedded.learned(52)
    model = embedded.model()
    assert [one.rating for one in model.ratings("ann")] == [5]
    assert model.counts().stream_time <= header.committed_at
    assert model.recommend(None, 1)[0].item == "new"


@pytest.mark.parametrize("fault", ["an error", "a non-finite model"])
def test_an_event_on_which_the_model_fails_is_found_and_rejected(embedded, monkeypatch, fault):
    learn_batch = Recommender.learn_batch

    def failing(model, batch):
        left_out = learn_batch(model, batch)
        if "poison" in batch.users:
            if fault == "an error":
                raise ZeroDivisionError
            model._model.learned.noise = np.nan
        return left_out

    monkeypatch.setattr(Recommender, "learn_batch", failing)
    poison = EVENTS[0] | {"user": "poison"}
    embedded.publish([*EVENTS[:700], poison, *EVENTS[700:1000], poison])
    embedded.learner()
    embedded.wait_until(lambda: (held := embedded.header()) and held.rejected == {"unlearnable": 2})
    embedded.holds_exactly(EVENTS[:1000])
    copies = embedded.rejections(2)
    assert [(one["offset"], json.loads(one["value"])) for one in copies] == [
        (700, poison),
        (1001, poison),
    ]


def test_a_model_that_fails_on_everything_stops_and_rejects_no_more(embedded, monkeypatch):
    embedded.publish(EVENTS[:100])
    learner = embedded.learner()
    embedded.learned(100)
    with monkeypatch.context() as patch:
        patch.setattr(Recommender, "learn_batch", lambda *_: 1 / 0)
        embedded.publish(EVENTS[100:130])
        assert "streamrec rebuild" in learner.refusal()
    assert embedded.header().rejected["unlearnable"] <= 20
    assert_same(embedded.model(), learned_in_process(EVENTS[:100]))


def test_an_absurd_rating_and_a_million_events_from_one_user_do_no_harm(embedded):
    events = ratings(24_000)
    seen, held_out = events[:20_000], events[20_000:]
    embedded.publish([{"user": "odd", "item": "i1", "rating": 1e9, "timestamp": START}])
    embedded.publish(seen[:10_000])
    draw = np.random.default_rng(0)
    flood = [
        b'{"user":"bot","item":"i%d","rating":%d,"timestamp":%d}' % (item, stars, START + 10_000)
        for item, stars in draw.integers((0, 1), (200, 6), (10_000, 2)).tolist()
    ]
    embedded.log.append_chunks(embedded.topic, [([b"bot"] * len(flood), flood)] * 100)
    embedded.publish(seen[10_000:])
    embedded.learner()
    embedded.learned(1_020_001)

    def rmse(model):
        batch = batch_from_columns(*([e[field] for e in held_out] for field in held_out[0]), None)
        return np.sqrt(np.mean((model.prequential(batch)["rating"] - batch.values) ** 2))

    assert rmse(embedded.model()) == pytest.approx(rmse(learned_in_process(seen)), rel=0.01)
