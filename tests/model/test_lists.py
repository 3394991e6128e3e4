"""What a list owes its reader: repeats, dislikes, new items, reasons, and no takeover."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from benchmarks import data
from streamrec import Recommender
from tests.model.helpers import START

DAY = 86_400


def items(listed):
    return [entry.item for entry in listed]


def three_kinds(seed):
    """A shop whose customers each keep to the items of kind a, b or c."""
    model, random = Recommender(), np.random.default_rng(seed)
    for step, user in enumerate(random.permutation(np.repeat(np.arange(30), 4)).tolist()):
        model.interact(user, f"{'abc'[user % 3]}{random.integers(8)}", 1, START + 600 * step)
    return model


@pytest.mark.parametrize("seed", range(5))
def test_thumbs_down_on_a_site_of_likes_bring_none_of_that_kind(seed):
    model = three_kinds(seed)
    for item in range(3):
        model.learn("hater", f"a{item}", -1, START + DAY + item)
    assert not [item for item in items(model.recommend("hater", 5)) if item.startswith("a")]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("days_later", [None, 1, 7])
def test_what_a_customer_buys_every_week_comes_first(seed, days_later):
    model = three_kinds(seed)
    for week in range(20):
        model.interact("regular", "a1", 1, last := START + DAY + 7 * DAY * week)
        model.interact("regular", f"b{week % 8}", 1, last)
    for asked in (model, Recommender.rebuilt(model, model.settings)):
        time = days_later and last + days_later * DAY
        first = asked.recommend("regular", include_seen=True, timestamp=time, explain=True)[0]
        assert first.item == "a1" and "a1" in items(first.because)
    assert "a1" not in items(model.recommend("regular"))


@pytest.mark.parametrize("timed", [True, False])
def test_having_an_item_more_often_raises_it(timed):
    def score(times):
        model = three_kinds(0)
        for at, item in enumerate(["a1"] * times + ["b1", "b2"]):
            model.interact("ann", item, 1, START + 9 * DAY + (at - times) * DAY if timed else None)
        return model.recommend("ann", include_seen=True, only=["a1"])[0].score

    assert score(5) > score(1)


def test_an_interaction_that_is_sent_again_is_no_repeat():
    once, twice = three_kinds(0), three_kinds(0)
    for model in (once, twice, twice):
        model.interact("ann", "a1", 1, START + DAY)
    assert once.recommend("ann", include_seen=True) == twice.recommend("ann", include_seen=True)


def test_items_with_no_events_are_placed_by_their_tags_in_any_case():
    model, random = Recommender(), np.random.default_rng(0)
    for item in range(400):
        model.describe(f"p{item}", tags=[f"dept{item % 9}", f"maker{random.integers(20)}"])
    for name in ("steam1", "steam2", "knit1", "knit2"):
        model.describe(name, tags=[name[:-1].title()])
    model.describe("bare")
    assert items(model.similar("knit1")) == ["knit2"]
    assert model.similar("bare") == []
    assert items(model.recommend("ann", tags=["KNIT"])) == ["knit1", "knit2"]


def test_a_shorter_list_is_the_start_of_a_longer_one():
    events, model = data.long_tailed(20_000), Recommender()
    model.learn_batch(events)
    for user in events.users[:5]:
        whole = model.recommend(user, 10_000)
        assert len(whole) == model.counts().items - len(model.ratings(user))
        assert [entry.score for entry in whole] == sorted((e.score for e in whole), reverse=True)
        for n in (1, 10, 150, 400):
            assert model.recommend(user, n) == whole[:n]
        rare = items(whole[-12:])
        assert set(items(model.recommend(user, 12, only=rare * 2))) == set(rare)


def test_reasons_are_liked_items_without_which_the_score_is_lower():
    events, model = data.long_tailed(20_000), Recommender()
    model.learn_batch(events)
    reasons = [
        reason
        for user in events.users[:40]
        for entry in model.recommend(user, explain=True)
        for reason in entry.because
    ]
    assert len(reasons) > 400
    assert min(reason.rating for reason in reasons) >= 3
    assert min(reason.contribution for reason in reasons) > 0


def test_the_reason_is_the_item_that_others_went_on_from():
    model = three_kinds(0)
    for user in range(20):
        model.interact(f"reader{user}", "part one", 1, START + DAY + 2 * user)
        model.interact(f"reader{user}", "part two", 1, START + DAY + 2 * user + 1)
    for at, item in enumerate(["part one", "b1"]):
        model.interact("ann", item, 1, START + 2 * DAY + at)
    entry = model.recommend("ann", only=["part two"], explain=True)[0]
    assert entry.because[0].item == "part one"


@cache
def films_snapshot():
    model = Recommender()
    model.learn_batch(data.catalogue(data.MOVIELENS))
    model.learn_batch(data.public(data.MOVIELENS))
    return model.snapshot()


@pytest.fixture
def films(shared_data):
    return Recommender.restore(films_snapshot())


def most_rated(count):
    return [item for item, _ in Counter(data.public(data.MOVIELENS).items).most_common(count)]


def reach(model, item="planted"):
    users = set(data.public(data.MOVIELENS).users)
    return np.mean([item in items(model.recommend(user)) for user in users])


@pytest.mark.parametrize("beside", [0, 4])
def test_five_accounts_reach_few_lists(films, beside):
    popular = most_rated(2 * beside)
    for account in range(5):
        for item in [*popular[:beside], "planted", *popular[beside:]]:
            films.learn(f"account{account}", item, 5)
    assert reach(films) < 0.1


@pytest.mark.parametrize("attempt", ["heavy", "backdated", "between hits", "again and again"])
def test_one_account_reaches_next_to_none(films, attempt):
    now = films.counts().stream_time
    events = {
        "heavy": [("planted", 50, now)],
        "backdated": [("planted", 1, now - day * DAY) for day in range(60, -1, -1)],
        "between hits": [(i, 1, None) for i in [*most_rated(4), "planted", *most_rated(8)[4:]]],
        "again and again": [(i, 50, None) for hit in most_rated(100) * 5 for i in (hit, "planted")],
    }
    for event in events[attempt]:
        films.interact("account", *event)
    assert reach(films) < 0.01


@pytest.mark.parametrize("place", [None, 30, 150])
def test_low_ratings_never_raise_an_item(films, place):
    item = "planted" if place is None else most_rated(place)[-1]
    before = reach(films, item)
    films.learn_many([f"account{n}" for n in range(20)], [item] * 20, [0.5] * 20)
    assert reach(films, item) <= before


@pytest.mark.parametrize(("views", "rating"), [(False, 2.5), (True, 0.5)])
def test_nor_do_lukewarm_ones_or_views_that_end_in_a_low_rating(films, views, rating):
    for account in range(20):
        if views:
            films.interact(f"account{account}", "planted")
        films.learn(f"account{account}", "planted", rating)
    assert reach(films) == 0


def test_a_viewed_film_that_was_rated_low_is_no_reason(films):
    films.interact("ann", "1200")
    films.learn("ann", "1200", 0.5)
    films.interact("ann", "1200")
    assert not any(entry.because for entry in films.recommend("ann", explain=True))


def test_unknown_items_among_a_visitors_ratings_crowd_out_no_known_ones(films):
    for spelling in ("0x", "zx"):
        ratings = {"1": 5, "3114": 5} | {f"{spelling}{n}": 4 for n in range(25)}
        first = films.recommend(ratings=ratings, explain=True)[0]
        assert first.because[0].item in ("1", "3114")


def test_a_real_hit_reaches_most_lists(films):
    events, random = data.public(data.MOVIELENS), np.random.default_rng(0)
    for step, at in enumerate(random.integers(len(events), size=3000)):
        if step % 5:
            films.learn(f"other{step // 20}", events.items[at], events.values[at])
        else:
            films.learn(f"fan{step}", "planted", random.choice([4, 4.5, 5]))
    assert reach(films) > 0.5


def test_similar_films_are_ones_that_a_person_would_name(films):
    assert "Alien (1979)" in [
        e.title for e in films.similar(films.search("Aliens 1986")[0].item, 3)
    ]
    ratings = Counter(data.public(data.MOVIELENS).items)
    nearest = [films.similar(item, 1)[0] for item in most_rated(200)]
    assert max(entry.score for entry in nearest) < 1
    assert np.median([ratings[entry.item] for entry in nearest]) > 50


@pytest.mark.parametrize("tags", [None, ["Adventure", "Animation", "Children", "Comedy"]])
@pytest.mark.parametrize("title", ["Toy Story 5", "Toy Story 5 (2026)"])
def test_a_new_sequel_is_found(films, title, tags):
    earlier = ["1", "3114", "78499"]
    films.describe("new", title, tags)
    assert set(earlier) <= set(items(films.similar("new", 5)))
    assert "new" in items(films.recommend(ratings=dict.fromkeys(earlier, 5), n=20))
