from concurrent.futures import ThreadPoolExecutor

import pytest

from streamrec.api import MAX_EVENTS
from streamrec.client import NotYetApplied
from streamrec.log.opening import open_log
from streamrec.log.settings import KafkaSettings, LogSettings
from tests.services.waiting import wait_for
from tests.worker.sites import READ_KEY, Site, error_of


def test_a_waited_write_is_in_the_next_answer_of_every_process(shop, name):
    reader = {"authorization": f"Bearer {READ_KEY}"}
    for count in range(1, 16):
        event = {"user": name, "item": f"space{count}", "rating": 5}
        assert shop.http.post("/v1/events?wait=true", json=event).status_code == 200
        answer = shop.anew("GET", "/v1/ratings", params={"user": name}, headers=reader)
        assert len(answer.json()["ratings"]) == count


@pytest.mark.parametrize("site", ["shop", "local"])
def test_writes_at_the_same_time_are_all_learned(request, site, name):
    client = request.getfixturevalue(site).client

    def write(n):
        client.rate(f"{name}-{n}", "love1", 3, wait=True)
        return client.predict(f"{name}-{n}", "love1").known_user

    before = client.status().ratings
    with ThreadPoolExecutor(20) as threads:
        assert all(threads.map(write, range(100)))
    assert client.status().ratings == before + 100


def test_a_new_users_first_rating_changes_the_next_answer(local, name):
    before = local.client.predict(name, "space2")
    local.client.rate(name, "space1", 5, wait=True)
    after = local.client.predict(name, "space2")

    assert (before.known_user, after.known_user) == (False, True)
    assert after.rating > before.rating
    assert local.client.recommend(name).source == "personal"


def test_ignored_fields_are_named_and_the_events_learned(local, name):
    events = [
        {"type": "item", "item": name, "in_stock": False, "attributes": {"price": 3, "size": {}}},
        {"type": "interact", "session": name, "items": ["love1", name], "action": "buy"},
        {"type": "merge", "session": name, "user": name},
    ]
    before = local.client.status().interactions
    answer = local.http.post("/v1/events?wait=true", json=events).json()

    assert answer["ignored_fields"] == ["attributes.size", "in_stock", "action"]
    assert (answer["accepted"], local.client.status().interactions) == (3, before + 2)
    assert local.client.recommend(name).source == "personal"


def test_attributes_that_find_their_item_full_are_named(local, name):
    def ignored(*changes):
        events = [{"type": "item", "item": name, "attributes": some} for some in changes]
        return local.http.post("/v1/events?wait=true", json=events).json().get("ignored_fields", [])

    assert ignored({f"a{n}": n for n in range(256)}, {"a0": 7, "b": 1}) == ["attributes.b"]
    assert ignored({"c": 1}, {"a0": None, "d": 1}) == ["attributes.c"]
    assert local.client.item(name).attributes.keys() & {"a0", "b", "c", "d"} == {"d"}


def test_a_write_is_accepted_once_the_log_holds_it(local):
    response = local.http.post("/v1/events", json={"user": 42, "item": "love1", "rating": "4"})

    assert (response.status_code, response.json()["accepted"]) == (202, 1)
    assert wait_for(lambda: local.client.ratings("42").ratings)[0].rating == 4


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ({"item": "love1", "rating": 6}, "out_of_scale"),
        ({"item": "love1", "rating": True}, "invalid_rating"),
        ({"item": "", "rating": 3}, "invalid_id"),
        ({"rating": 3}, "missing_field"),
        ({"type": "purge"}, "unknown_type"),
    ],
)
def test_a_list_is_written_whole_or_not_at_all(shop, name, bad, code):
    events = [{"user": name, "item": "love2", "rating": 3}, {"user": name} | bad]
    response = shop.http.post("/v1/events", json=events)

    assert error_of(response) == (400, code)
    assert "position 1" in response.json()["error"]["message"]
    shop.client.rate(name, "love3", 3, wait=True)  # follows anything written under this user
    assert [one.item for one in shop.client.ratings(name).ratings] == ["love3"]


def test_too_many_events_are_refused(local):
    events = [{"user": "a", "item": "b", "rating": 1}] * (MAX_EVENTS + 1)
    assert error_of(local.http.post("/v1/events", json=events)) == (413, "too_large")


def test_any_text_is_an_id(local):
    user, item = "zoë & co/+%41 #?", "東京 <b>,=1"
    local.client.rate(user, item, 2, wait=True)

    assert local.client.predict(user, item).known_item
    assert local.http.get("/v1/ratings", params={"user": user}).json()["ratings"][0]["item"] == item


def test_rejections_are_listed_without_their_content(shop, kafka):
    before = shop.client.status().rejected
    with open_log(LogSettings(KafkaSettings(kafka))) as log:
        log.append(shop.model, [b"k"], [b'{"user": "private-id", "item": "a", "rating": 9}'])
    wait_for(lambda: shop.client.status().rejected == before + 1)

    response = shop.http.get("/v1/rejections")
    assert response.json()["rejections"][0]["reason"] == "out_of_scale"
    assert "private-id" not in response.text


def test_a_worker_on_another_log_refuses_writes(shop, streamrec, redis_url):
    """Its operator forgot --kafka, so the events would go to a file that no learner reads."""
    names = ("--model", shop.model, "--topic", shop.model)
    stray = Site.start(streamrec, "serve", "--redis", redis_url, *names, "--no-queue")
    response = stray.http.post("/v1/events", json={"user": "a", "item": "b", "rating": 3})

    assert error_of(response) == (503, "wrong_log")
    assert stray.client.predict("u1", "love1").known_user


def test_writes_pass_the_learners_field_mapping_and_outlast_the_learner(streamrec):
    mapping = ("--field", "user=payload.userId", "--field", "item=item", "--event-type", "*=ignore")
    learner = streamrec.start("learn", *mapping, "--lease", 600)
    site = Site.start(streamrec, "serve", wait_timeout=0.2)
    site.client.rate("ann", "alien", 4)
    wait_for(lambda: site.client.ratings("ann").ratings)

    learner.pause()  # its last word, that nothing is left to read, stays in the store
    site.client.rate("bob", "alien", 4)
    wait_for(lambda: site.client.status().lag == 1)
    assert site.client.status().learner_alive
    learner.resume()
    wait_for(lambda: site.client.ratings("bob").ratings)

    assert learner.stop() == 0
    with pytest.raises(NotYetApplied):
        site.client.rate("ann", "heat", 5, wait=True)
    wait_for(lambda: site.client.status().lag == 1 and site.metric("model_age_seconds") > 2)
    assert site.metric("learner_alive") == 0

    streamrec.start("learn", *mapping)
    wait_for(lambda: len(site.client.ratings("ann").ratings) == 2)
    wait_for(lambda: site.client.status().lag == 0 and site.metric("learner_alive") == 1)
