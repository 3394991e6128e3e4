"""What each kind of event does."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamrec import InvalidInput, ModelSettings, Recommender
from tests.model.helpers import START, answers, two_genres


def held(model, user):
    return {rating.item: rating.rating for rating in model.ratings(user)}


def test_an_empty_model_answers():
    model = Recommender(ModelSettings(scale=(1, 5)))
    prediction = model.predict("ann", "alien")
    assert (prediction.rating, prediction.known_user, prediction.known_item) == (3, False, False)
    assert model.recommend("ann") == model.similar("alien") == model.ratings("ann") == []
    assert model.concepts() == []
    assert model.drift().rmse is None


def test_the_number_42_is_the_id_42_and_042_is_another():
    model = Recommender()
    model.learn(42, 7, 4)
    assert held(model, "42") == {"7": 4}
    assert held(model, "042") == {}


def test_the_latest_rating_wins_and_a_repeat_changes_nothing():
    model = two_genres()
    model.learn("ann", "space-1", 2, START + 5000)
    model.learn("ann", "space-1", 5, START + 6000)
    before = model.predict("ann", "space-2"), model.recommend("ann")
    model.learn("ann", "space-1", 2, START + 5000)
    model.learn("ann", "space-1", 5, START + 6000)
    assert held(model, "ann") == {"space-1": 5}
    assert (model.predict("ann", "space-2"), model.recommend("ann")) == before


@given(
    st.lists(
        st.tuples(*[st.integers(0, 2)] * 2, st.none() | st.integers(1, 5), st.integers(0, 4)),
        max_size=40,
    )
)
def test_the_ratings_held_are_those_of_a_plain_dictionary(events):
    model, expected = Recommender(), {}
    for user, item, rating, time in events:
        if rating is None:
            model.unrate(user, item, START + time)
        else:
            model.learn(user, item, rating, START + time)
        if time >= expected.get((user, item), (0, None))[0]:
            expected[user, item] = time, rating
    rated = {pair: rating for pair, (_, rating) in expected.items() if rating}
    assert {(u, int(i)): r for u in range(3) for i, r in held(model, u).items()} == rated
    counts = model.counts()
    assert (counts.events, counts.ratings) == (len(events), len(rated))
    assert counts.users == len({user for user, _ in rated})
    assert counts.items == len({item for _, item in rated})


def test_rerating_comes_close_to_having_rated_so_at_once():
    twice, once, low = two_genres(), two_genres(), two_genres()
    for model, ratings in ((twice, (1, 5)), (once, (5,)), (low, (1,))):
        for rating in ratings:
            model.learn("ann", "space-1", rating)
    for pair in (("ann", "space-2"), ("u2", "space-1")):
        after, wanted, before = (model.predict(*pair).rating for model in (twice, once, low))
        assert abs(after - wanted) < 0.35 * abs(before - wanted)


def test_unrating_the_only_rating_makes_the_user_a_stranger_again():
    model = two_genres()
    model.learn("ann", "space-1", 1)
    model.unrate("ann", "space-1")
    assert model.predict("ann", "space-2") == model.predict("nobody", "space-2")
    assert model.recommend("ann").source == "trending"


def test_a_timestamp_far_in_the_future_freezes_neither_the_rating_nor_the_time():
    model = two_genres()
    model.learn("ann", "space-1", 1, "2999-01-01")
    model.learn("ann", "space-1", 5, START + 5000)
    assert held(model, "ann") == {"space-1": 5}
    assert model.counts().stream_time == START + 5000


def test_an_interaction_is_no_rating_and_its_repeat_changes_nothing():
    model = two_genres()
    model.interact("ann", "space-1", timestamp=START + 5000)
    before = model.recommend("ann")
    model.interact("ann", "space-1", timestamp=START + 5000)
    assert model.recommend("ann") == before
    assert (held(model, "ann"), model.counts().interactions) == ({}, 1)


def test_an_erased_user_is_unknown_at_once_and_earlier_events_stay_out():
    model = two_genres()
    before = model.counts()
    model.erase_user("u1", START + 5000)
    model.learn("u1", "space-1", 5, START + 4000)
    assert not model.predict("u1", "space-1").known_user
    assert (model.counts().users, model.counts().ratings) == (before.users - 1, before.ratings - 11)
    model.learn("u1", "space-2", 4, START + 6000)
    model.learn("u1", "space-3", 4, START + 4000)
    assert held(model, "u1") == {"space-2": 4}


def test_a_purge_leaves_no_trace_of_the_id_the_ratings_or_the_factors():
    model, marker = two_genres(), 4.123456789
    for item in range(12):
        model.learn("someone-private", f"space-{item}", marker)
    row = model._users.rows["someone-private"]
    model.erase_user("someone-private")
    assert model.counts().unpurged_erasures == 1
    model.purge()
    snapshot = model.snapshot()
    stored = b"".join(array.tobytes() for array in snapshot.values())
    assert b"someone-private" not in stored
    assert np.float64(marker).tobytes() not in stored
    assert not snapshot["learner.activity.P"]["vector"][row].any()
    assert not snapshot["learner.taste.P"]["vector"][row].any()
    assert model.counts().unpurged_erasures == 0


def test_a_removed_item_takes_its_ratings_along():
    model = two_genres()
    model.describe("space-1", title="Gone")
    raters = [f"u{n}" for n in range(120) if "space-1" in held(model, f"u{n}")]
    ratings = model.counts().ratings
    model.remove_item("space-1")
    for _ in range(2):
        assert (model.counts().ratings, model.counts().items) == (ratings - len(raters), 39)
        assert "space-1" not in held(model, raters[0])
        assert "space-1" not in [entry.item for entry in model.recommend(n=40)]
        assert model.search("Gone") == []
        model.purge()


def test_columns_of_any_kind_equal_single_events():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "user": [f"u{n}" for n in random.integers(40, size=400)],
            "item": [f"i{n}" for n in random.integers(60, size=400)],
            "rating": random.integers(1, 6, 400),
            "time": pd.to_datetime(START + np.arange(400), unit="s"),
        }
    )
    many, single = Recommender(), Recommender()
    many.learn_many(frame.user, frame.item, frame.rating, frame.time)
    for row in frame.itertuples(index=False):
        single.learn(*row)
    assert answers(many) == answers(single)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.learn("ann", "alien", math.nan),
        lambda model: model.learn("ann", "alien", 6),
        lambda model: model.learn("", "alien", 3),
        lambda model: model.learn("ann", "alien", 3, "yesterday"),
        lambda model: model.learn_many(["ann", "bob"], ["alien", "heat"], [3, True]),
        lambda model: model.learn_many(["ann"], ["alien", "heat"], [3]),
        lambda model: model.interact("ann", "alien", -1),
        lambda model: model.recommend("ann", -1),
        lambda model: model.recommend(ratings={"alien": "good"}),
        lambda model: model.recommend("ann", only="alien"),
        lambda model: model.concepts("neither"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call):
    model = Recommender(ModelSettings(scale=(1, 5)))
    before = model.snapshot()
    with pytest.raises(InvalidInput):
        call(model)
    assert all(
        array.tobytes() == before[name].tobytes() for name, array in model.snapshot().items()
    )


_ANY_RATING = st.sampled_from([0.0, 1.0, 5.0, -1e15, 1e15, 1e-300]) | st.floats(-1e15, 1e15)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), _ANY_RATING), max_size=120))
def test_no_ratings_make_the_model_or_its_answers_non_finite(events):
    model = Recommender()
    for event in events:
        model.learn(*event)
    model.snapshot()
    prediction = model.predict(0, 0)
    assert math.isfinite(prediction.rating + prediction.std + prediction.baseline)
    assert len(model.recommend(0, include_seen=True)) == model.counts().items
