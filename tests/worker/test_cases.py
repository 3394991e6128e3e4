"""Faults that users of other recommenders report, each through a running learner and worker.

The remaining one, a single rating through every route, is in `test_queries`.
"""

import pytest

from streamrec import Client
from streamrec.api import MAX_EVENTS
from tests.worker.sites import ids, own_site, seed_events


@pytest.fixture(scope="module")
def site(tmp_path_factory, redis_url):
    """Its own, since these cases change the catalogue and the trends."""
    with own_site(tmp_path_factory.mktemp("cases"), redis_url, seed_events()) as site:
        yield site


@pytest.fixture(params=["http", "queue"])
def client(request, site, redis_url):
    with Client(site.url if request.param == "http" else redis_url, model=site.model) as client:
        yield client


@pytest.fixture
def send(site):
    """Stamps events with the stream's time, since the log's own would be years later."""
    now = site.client.status().stream_time
    return lambda *events: site.client.send([{"timestamp": now} | e for e in events], wait=True)


def rating(user, item, value):
    return {"user": user, "item": item, "rating": value}


def test_a_number_and_its_text_are_the_same_user(site, client, send):
    send(rating(42, "love1", 5))

    assert ids(client.ratings("42").ratings) == ["love1"]
    assert not client.predict("042", "love2").known_user
    by_number = site.http.post("/v1/predict", json={"pairs": [[42, "love2"]]}).json()
    assert by_number["predictions"][0]["rating"] == client.predict("42", "love2").rating


def test_a_harsh_user_gives_an_unknown_item_less_than_the_mean(client, send, name):
    send(*(rating(name, f"{genre}{n}", 1) for genre in ("love", "space") for n in range(5)))
    values = [event["rating"] for event in seed_events() if "rating" in event]
    prediction = client.predict(name, "nothing")

    assert prediction.rating < sum(values) / len(values) - 0.5
    assert (prediction.known_user, prediction.known_item) == (True, False)


def stored(site, send):
    """The model's counts after one more commit, which would carry whatever a query had added."""
    send({"type": "item", "item": "love1"})
    status = site.client.status()
    return status.users, status.items, status.ratings, status.interactions


def test_an_unknown_user_gets_a_full_trending_list(site, client, send, name):
    before = stored(site, send)
    listed = client.recommend(name)

    assert (len(listed), listed.source) == (10, "trending")
    assert stored(site, send) == before
    assert not client.predict(name, "love1").known_user


@pytest.mark.parametrize(("liked", "disliked"), [("space", "love"), ("love", "space")])
def test_a_visitor_gets_items_like_the_liked_one_first(site, client, send, liked, disliked):
    before, trending = stored(site, send), ids(client.recommend())
    ratings = {f"{liked}7": 5, f"{disliked}7": 1}
    listed = ids(client.recommend(ratings=ratings, n=1000))

    assert all(item.startswith(liked) for item in listed[:10])
    assert f"{disliked}8" in listed
    assert not set(listed) & set(ratings)
    assert (stored(site, send), ids(client.recommend())) == (before, trending)


@pytest.mark.parametrize(
    "ask",
    [
        lambda client: client.recommend("u1"),
        lambda client: client.similar("space1"),
        lambda client: client.recommend(ratings={"love1": 5}),
        lambda client: client.recommend(),
    ],
    ids=["personal", "similar", "anonymous", "trending"],
)
def test_a_hidden_item_leaves_a_full_list_and_comes_back(client, send, ask):
    best = ask(client)[0].item
    send({"type": "item", "item": best, "hidden": True})
    without = ids(ask(client))
    send({"type": "item", "item": best, "hidden": False})

    assert len(without) == 10
    assert best not in without
    assert best in ids(ask(client))


def test_a_rated_item_leaves_the_list(client, send, name):
    best = client.recommend(name)[0].item
    send(rating(name, best, 5))

    assert best not in ids(client.recommend(name, 1000))
    assert best in ids(client.recommend(name, 1000, include_seen=True))


def test_excluding_two_items_leaves_ten_others(client):
    twelve = ids(client.recommend("u1", 12))
    assert ids(client.recommend("u1", 10, exclude=twelve[:2])) == twelve[2:]
    assert len(twelve) == 12


def test_only_three_items_with_one_seen_gives_two(client):
    seen, unseen = client.ratings("u1").ratings[0].item, ids(client.recommend("u1", 2))
    assert ids(client.recommend("u1", 10, only=[unseen[1], seen, unseen[0]])) == unseen


def test_an_older_rating_delivered_again_changes_nothing(client, send, name):
    now = client.status().stream_time
    older = rating(name, "love1", 2) | {"timestamp": now - 10}
    for event in (older, rating(name, "love1", 5), older):
        send(event)

    assert [(one.item, one.rating) for one in client.ratings(name).ratings] == [("love1", 5)]


@pytest.mark.parametrize(("bought", "viewed"), [("space", "love"), ("love", "space")])
def test_a_purchase_moves_the_ranking_more_than_a_view(client, send, name, bought, viewed):
    ratings = client.status().ratings
    send(
        {"type": "interact", "user": name, "item": f"{bought}3", "weight": 5},
        {"type": "interact", "user": name, "item": f"{viewed}3", "weight": 1},
    )

    assert sum(item.startswith(bought) for item in ids(client.recommend(name))) > 5
    assert (client.ratings(name).ratings, client.status().ratings) == ([], ratings)


def test_an_item_ignored_since_long_ago_stops_trending(site, client, send, name):
    send(*(rating(f"{name}-{n}", name, 5) for n in range(500)))
    assert name in ids(client.recommend())

    # Each of the other items has fewer ratings than this one even afterwards.
    later = site.client.status().stream_time + 365 * 86_400
    events = [
        rating(f"{name}-later-{n // 20}", f"{name}-{n % 100}", 3 + n % 3) | {"timestamp": later + n}
        for n in range(30_000)
    ]
    for start in range(0, len(events), MAX_EVENTS):
        send(*events[start : start + MAX_EVENTS])
    assert name not in ids(client.recommend())
