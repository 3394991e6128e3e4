"""Wrong clocks freeze neither the stream time nor the trends, and a real pause still counts."""

import numpy as np
import pytest

from benchmarks import data
from streamrec import Recommender
from tests.model.helpers import START

DAY, YEAR = 86_400, 365 * 86_400


def traffic(model, start, count, seed, hit=None):
    """Ratings ten seconds apart, of items whose popularity falls with their number."""
    random = np.random.default_rng(seed)
    items = [f"i{n}" for n in (200 * random.random(count) ** 3).astype(int)]
    items[::2] = [hit] * len(items[::2]) if hit else items[::2]
    users = [f"u{seed}-{n}" for n in range(count)]
    model.learn_many(users, items, random.integers(3, 6, count), start + 10 * np.arange(count))
    return start + 10 * (count - 1)


def misdated(model, times):
    count = len(times)
    model.learn_many(
        [f"ahead{n}" for n in range(count)], [f"i{n}" for n in range(count)], [4] * count, times
    )


def top(model, n=10):
    return [entry.item for entry in model.recommend(n=n)]


@pytest.mark.parametrize("before", [0, 100, 5000])
@pytest.mark.parametrize("count", [1, 32, 500])
@pytest.mark.parametrize("ahead", [10 * DAY, YEAR, 900 * YEAR])
def test_trends_go_on_after_ratings_dated_ahead(before, count, ahead):
    model = Recommender()
    now = traffic(model, START, before, 1) if before else START
    misdated(model, now + ahead + np.arange(count))
    now = traffic(model, now + 10, 400, 2, hit="hit")
    assert top(model, 1) == ["hit"]
    assert model.counts().stream_time == now


def test_dates_scattered_over_the_future_are_taken_back_too():
    model = Recommender()
    now = traffic(model, START, 5000, 1)
    misdated(model, now + np.random.default_rng(0).uniform(30 * DAY, 3 * YEAR, 32))
    now = traffic(model, now + 10, 400, 2, hit="hit")
    assert (top(model, 1), model.counts().stream_time) == (["hit"], now)


def test_a_wrong_clock_does_not_fade_the_trends_as_a_real_pause_does():
    scores = {}
    for case in ("right", "wrong", "pause"):
        model = Recommender()
        now = traffic(model, START, 5000, 1)
        misdated(model, now + YEAR * (case != "right") + np.arange(32))
        traffic(model, now + YEAR * (case == "pause") + 40, 50, 2)
        trends = model.snapshot()["items"]["features"]["slow_trend"][1:150]
        scores[case] = trends - model._model.clock.silence
    assert np.quantile(np.abs(scores["wrong"] - scores["right"]), 0.95) < 0.05
    assert np.median(scores["right"] - scores["pause"]) > 3


def test_a_producer_whose_clock_stays_ahead_stops_no_trend():
    model = Recommender()
    now = traffic(model, START, 2000, 1)
    for turn in range(40):
        model.learn_many([f"a{turn}", f"b{turn}"], ["i1", "i2"], [4, 4], [now + YEAR] * 2)
        now = traffic(model, now + 10, 10, 2 + turn, hit="hit")
    assert top(model, 1) == ["hit"]


def test_a_large_backfill_is_no_trend_and_replaces_no_later_rating():
    model = Recommender()
    now = traffic(model, START, 2000, 1)
    model.learn("u2-1", "old", 1, now)
    traffic(model, START - 20 * YEAR, 20_000, 2, hit="old")
    model.learn("u2-1", "old", 5, START - 19 * YEAR)
    assert model.counts().stream_time == now
    assert model.ratings("u2-1")[0].rating == 1
    assert model.counts().outdated_events == 1


def test_a_history_sorted_by_user_ends_near_its_latest_time(shared_data):
    events, model = data.by_user(data.public(data.MOVIELENS)), Recommender()
    model.learn_batch(events)
    assert model.counts().stream_time > events.timestamps.max() - 30 * DAY


def test_one_date_in_the_future_misdates_no_event_that_has_no_time():
    model = Recommender()
    now = traffic(model, START, 2000, 1)
    model.learn("ahead", "i1", 4, now + YEAR)
    model.learn("ann", "i2", 1)
    model.erase_user("ahead")
    model.remove_item("i1")
    model.learn_many(["ann", "ahead", "bob"], ["i2", "i3", "i1"], [5] * 3, [now + 10] * 3)
    assert [r.rating for user in ("ann", "ahead", "bob") for r in model.ratings(user)] == [5] * 3


def test_an_erasure_today_covers_todays_ratings_after_a_history_of_long_ago():
    model = Recommender()
    today = traffic(model, START, 100, 1) + 14 * YEAR
    for _ in range(2):
        model.learn("ann", "i1", 5, today)
        model.erase_user("ann", today + 1)
    assert model.ratings("ann") == [] and model.counts().erased_events == 1
