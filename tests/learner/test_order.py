"""Removals and erasures keep their place among the events around them, on any partitions."""

import json
import time

import pytest
from kafka import KafkaProducer

from tests.learner.commands import command
from tests.learner.pipeline import START
from tests.worker.sites import Site, ids


@pytest.fixture(params=["three partitions", "embedded"])
def pipeline(request, new_pipeline):
    if request.param == "embedded":
        return new_pipeline()
    kafka, redis = map(request.getfixturevalue, ("kafka", "redis_url"))
    return new_pipeline(kafka, redis, partitions=3)


def rate(user, item, **more):
    return {"user": user, "item": item, "rating": 4, **more}


def remove(item, **more):
    return {"type": "remove_item", "item": item, **more}


def erase(user, **more):
    return {"type": "erase_user", "user": user, **more}


def test_a_request_is_learned_in_its_order(pipeline, streamrec):
    pipeline.learner()
    client = Site.start(streamrec, "serve", *pipeline.options).client
    for n in range(30):
        clock = {"timestamp": time.time() + 2} if n % 2 else {}  # a caller's that is ahead
        client.send([rate(f"u{n}", f"gone{n}"), remove(f"gone{n}")])
        client.send([rate(f"u{n}", f"apart{n}")])
        client.send([remove(f"apart{n}")])
        client.send([rate(f"v{n}", f"back{n}"), remove(f"back{n}"), rate(f"u{n}", f"back{n}")])
        client.send(
            [rate(f"w{n}", "before"), erase(f"w{n}", **clock), rate(f"w{n}", f"back{n}", **clock)]
        )
    pipeline.learned(300)
    model = pipeline.model()
    assert sorted(ids(model.recommend(n=200))) == sorted(f"back{n}" for n in range(30))
    assert (model.counts().ratings, model.counts().users) == (60, 60)


def history(step, dated_erasures):
    """Ten items are each rated, removed and relisted; ten more stay removed; ann starts afresh."""
    events = [{"type": "item", "item": f"gone{n}", "title": "Gone"} for n in range(10)]
    for n in range(10):
        events += [rate(f"old{n}", f"back{n}"), rate(f"old{n}", f"gone{n}"), remove(f"gone{n}")]
        events += [remove(f"back{n}"), *(rate(f"new{k}", f"back{n}") for k in range(5))]
    events += [rate("ann", "before"), erase("ann"), rate("ann", "after")]
    for at, event in enumerate(events):
        if "rating" in event or (dated_erasures and event["type"] != "item"):
            event["timestamp"] = START + at * step
    return events


def contents(model):
    users = ["ann", *(f"{age}{n}" for age in ("old", "new") for n in range(10))]
    return {user: sorted(ids(model.ratings(user))) for user in users}, sorted(
        ids(model.recommend(n=99))
    )


@pytest.mark.parametrize(("step", "dated"), [(10, True), (0, True), (10, False)])
def test_publishing_gives_what_importing_does_and_again_changes_nothing(
    pipeline, tmp_path, step, dated
):
    file = tmp_path / "history.jsonl"
    file.write_text("\n".join(map(json.dumps, history(step, dated))))
    imported = ["--data", tmp_path / "imported"]
    assert command("import", file, *imported)["ratings"] == 51

    pipeline.learner()
    command("publish", file, *pipeline.log_options)
    model = pipeline.drained()
    assert (model.counts().ratings, model.counts().items) == (51, 11)
    pipeline.publish([rate("ann", "back1"), rate("old0", "back2")])
    before = contents(pipeline.drained())
    command("publish", file, *pipeline.log_options)
    assert contents(pipeline.drained()) == before
    assert before[0]["ann"] == ["after", "back1"]


def test_an_erasure_with_a_time_that_cannot_be_read_still_erases(embedded):
    embedded.publish([rate("ann", "alien"), erase("ann", timestamp="last Tuesday")])
    embedded.learner()
    embedded.learned(2)
    assert embedded.model().counts().users == 0


def test_a_producer_whose_clock_is_ahead_freezes_nothing(new_pipeline, kafka, redis_url):
    pipeline = new_pipeline(kafka, redis_url)
    pipeline.log.ensure_topics([pipeline.topic])
    producer, ahead = KafkaProducer(bootstrap_servers=kafka), time.time() + 3000
    for stamp, event in [
        (int(ahead * 1000), rate("ann", "alien")),
        (-1, rate("ann", "heat", timestamp=ahead)),
        (int(ahead * 1000), erase("bob")),
    ]:
        producer.send(pipeline.topic, json.dumps(event).encode(), timestamp_ms=stamp).get(60)
    producer.close()
    pipeline.publish(
        [rate(u, i, rating=1) for u, i in (("ann", "alien"), ("ann", "heat"), ("bob", "up"))]
    )
    pipeline.learner()
    model = pipeline.drained()
    assert [one.rating for user in ("ann", "bob") for one in model.ratings(user)] == [1, 1, 1]
    assert model.counts().stream_time < time.time()
