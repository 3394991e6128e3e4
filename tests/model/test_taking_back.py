"""Taking back leaves a model close to one that never had the rating, and buries nothing."""

import numpy as np
import pytest

from benchmarks import data
from streamrec import Recommender
from streamrec.events.batch import Kind
from streamrec.events.columns import slice_batch
from tests.model.helpers import START, two_genres

PAIRS = [
    (f"u{user}", f"{genre}-{n}")
    for user in range(0, 120, 7)
    for genre in ("space", "love")
    for n in range(4)
]


def said(model, pairs=PAIRS):
    return np.array([(p.rating, p.std) for p in model.predict_many(*zip(*pairs, strict=True))])


def held(model, user):
    return {rating.item: rating.rating for rating in model.ratings(user)}


@pytest.mark.parametrize("cycles", [1, 200, 5000])
@pytest.mark.parametrize("own_ratings", [1, 15])
@pytest.mark.parametrize("undo", ["unrate", "remove_item", "rate back"])
def test_rating_and_taking_back_over_and_over_moves_nothing(cycles, own_ratings, undo):
    model, untouched = two_genres(), two_genres()
    item = "passing" if undo == "remove_item" else "space-1"
    for one in (model, untouched):
        for n in range(own_ratings):
            one.learn("ann", f"love-{n}", 4)
        if undo == "rate back":
            one.learn("ann", item, 5)
    for _ in range(cycles):
        model.learn("ann", item, 1)
        if undo == "rate back":
            model.learn("ann", item, 5)
        else:
            model.unrate("ann", item) if undo == "unrate" else model.remove_item(item)
    for one in (model, untouched):
        one.purge()  # so that both have just been refitted
    pairs = [*PAIRS, ("ann", "love-19"), ("ann", "space-2"), ("nobody", "space-1")]
    gaps = np.abs(said(model, pairs) - said(untouched, pairs))
    assert gaps.mean() < 0.04 and gaps.max() < 0.25, (gaps.mean(), gaps.max())
    assert model.drift().alarms == 0


def test_unrating_gives_back_an_items_bias_and_the_scale_exactly():
    model = two_genres()
    before = model.snapshot()
    for fan in range(20):
        model.learn(f"fan{fan}", "space-1", 1)
    for fan in range(20):
        model.unrate(f"fan{fan}", "space-1")
    after = model.snapshot()
    for field in ("centre", "spread", "weight"):
        assert after["scale"][field] == pytest.approx(before["scale"][field])
    now, then = (state["items"][model._items.rows["space-1"]] for state in (after, before))
    mean = then["residual_sum"] / then["precision"]
    assert now["residual_sum"] / now["precision"] == pytest.approx(mean, abs=1e-3)


def test_erasing_a_campaign_gives_its_targets_their_bias_back():
    def biases():
        rows = [model._items.rows[f"space-{n}"] for n in range(10)]
        return model.snapshot()["items"]["features"]["bias"][rows]

    model = two_genres()
    model.purge()
    before = biases()
    for bot in range(4):
        model.learn_many([f"bot{bot}"] * 10, [f"space-{n}" for n in range(10)], [1] * 10)
    harm = np.abs(biases() - before).mean()
    for bot in range(4):
        model.erase_user(f"bot{bot}")
    assert np.abs(biases() - before).mean() < harm / 20


def test_the_first_ratings_leave_no_trace_in_the_scale():
    model = Recommender()
    model.learn("ann", "alien", 4.123)
    model.erase_user("ann")
    assert model.predict("bob", "alien").rating == 0
    assert not model.snapshot()["scale"]["first"].any()


def test_a_catalogue_that_turns_over_keeps_its_accuracy(shared_data):
    """Half of the items just rated are removed, again and again."""
    events, model, errors = data.public(data.MOVIELENS), Recommender(), []
    for start in range(0, 60_000, 500):
        piece = slice_batch(events, start, start + 500)
        errors.append(model.prequential(piece)["rating"] - piece.values)
        for item in sorted(set(piece.items))[::2]:
            model.remove_item(item)
    late = np.concatenate(errors[len(errors) // 2 :])
    assert np.sqrt(np.mean(late**2)) < 0.92
    assert not model.drift().runaway


def test_a_user_left_with_nothing_by_a_removal_is_a_stranger_at_once():
    model = two_genres()
    users = model.counts().users
    model.learn("ann", "passing", 1)
    model.interact("bob", "passing")
    model.remove_item("passing")
    assert model.counts().users == users
    assert model.predict("ann", "space-1") == model.predict("nobody", "space-1")


@pytest.mark.parametrize("burial", ["views", "unratings", "removed items"])
def test_ratings_stay_in_reach_under_thousands_of_other_events(burial):
    model = two_genres()
    for n in range(6):
        model.learn("ann", f"space-{n}", 5)
        model.learn("ann", f"love-{n}", 1)
    for n in range(3000):
        if burial == "unratings":
            model.unrate("ann", f"page-{n}")
        else:
            model.interact("ann", f"page-{n}")
        if burial == "removed items":
            model.remove_item(f"page-{n}")
    liked, disliked = (model.predict("ann", item, explain=True) for item in ("space-9", "love-9"))
    assert liked.rating > disliked.rating + 1.5
    assert len(liked.because) == 5


def test_a_new_view_or_rating_of_a_long_buried_item_counts_as_the_latest():
    model = two_genres()
    model.learn("ann", "love-1", 1, START + 2000)
    model.interact("ann", "space-1", timestamp=START + 2000)
    names = [f"page-{n}" for n in range(1500)]
    model.learn_many(["ann"] * 1500, names, [3] * 1500, [START + 3000] * 1500)
    for name in names:
        model.interact("ann", name, timestamp=START + 3000)
    model.learn("ann", "love-1", 5, START + 4000)
    model.interact("ann", "space-1", timestamp=START + 4000)
    assert model.predict("ann", "love-2", explain=True).because[0].item == "love-1"
    assert model.recommend("ann", only=["space-2"], explain=True)[0].because[0].item == "space-1"


def test_views_change_neither_a_users_predictions_nor_their_mood(shared_data):
    events, model = data.public(data.MOVIELENS), Recommender()
    model.learn_batch(data.first(events, 30_000))
    user, time = events.users[20_000], events.timestamps[30_000]
    pairs = [user] * 200, events.items[:200], [time] * 200
    before = np.array([one.rating for one in model.predict_many(*pairs)])
    for n in range(1030):
        model.interact(user, f"page-{n}", timestamp=time)
    after = np.array([one.rating for one in model.predict_many(*pairs)])
    assert np.abs(after - before).mean() < 0.03


def test_a_removal_spares_the_ratings_that_are_dated_after_it():
    model = two_genres()
    model.describe("space-1", title="Old", hidden=True)
    model.learn("ann", "space-1", 5, START + 6000)
    model.remove_item("space-1", START + 5000)
    assert [entry.title for entry in model.search("space-1")] == [None]
    model.describe("space-1", title="Back again")
    model.remove_item("space-1", START + 5500)
    assert held(model, "ann") == {"space-1": 5}
    assert not any("space-1" in held(model, f"u{n}") for n in range(120))
    assert [entry.title for entry in model.search("space-1")] == ["Back again"]
    assert model.counts().events == 1320 + 5


@pytest.mark.parametrize("kind", [Kind.ERASE_USER, Kind.REMOVE_ITEM])
def test_an_erasure_or_removal_that_is_sent_again_changes_nothing(kind):
    model = two_genres()
    erase = model.erase_user if kind is Kind.ERASE_USER else model.remove_item
    name = "u1" if kind is Kind.ERASE_USER else "space-1"
    erase(name, START + 5000)
    model.learn("u1", "space-1", 5, START + 6000)
    before = said(model)
    erase(name, START + 5000)
    assert (said(model) == before).all() and held(model, "u1")["space-1"] == 5


def test_an_erasure_takes_all_that_is_held_even_if_it_is_dated_earlier():
    model = two_genres()
    model.learn("ann", "space-1", 5, START + 6000)
    model.erase_user("ann", START + 5000)
    model.learn("ann", "space-1", 5, START + 6000)
    assert held(model, "ann") == {}
    assert model.counts().erased_events == 1


def test_a_removal_that_is_sent_again_spares_what_came_in_its_own_second():
    model = two_genres()
    model.remove_item("space-1", START + 5000)
    model.learn("ann", "space-1", 5, START + 5000)
    model.remove_item("space-1", START + 5000)
    assert held(model, "ann") == {"space-1": 5}


@pytest.mark.parametrize("rating", [80, 1.7e9, -1e15, "creeping"])
def test_one_users_outliers_cannot_move_the_scale(rating):
    model, untouched = two_genres(), two_genres()
    for n in range(1000):
        site = model._model.scale
        model.learn(
            "ann", f"x{n}", site.centre + 5 * site.spread if rating == "creeping" else rating
        )
    assert model._model.scale.spread < 1.1 * untouched._model.scale.spread
    assert np.abs(said(model) - said(untouched))[:, 0].mean() < 0.25


def test_being_erased_again_and_again_renews_no_influence():
    model, untouched = two_genres(), two_genres()
    for _ in range(1000):
        model.learn("ann", "space-1", 1)
        model.erase_user("ann")
    for one in (model, untouched):
        one.purge()
    assert np.abs(said(model) - said(untouched)).mean() < 0.05


def test_erased_users_take_their_trend_along():
    model, fans = two_genres(), [f"fan{n}" for n in range(30)]
    last = model.recommend(n=40)[-1].item
    model.learn_many(fans, [last] * 30, [4] * 30)
    assert model.recommend(n=1)[0].item == last
    for fan in fans:
        model.erase_user(fan)
    assert last not in [entry.item for entry in model.recommend(n=20)]


def test_adopted_erasures_apply_under_any_key_and_spare_later_events():
    present, other = two_genres(), two_genres()
    present.erase_user("u1", START + 5000)
    present.erase_user("absent", START + 5000)
    other.erase_user("u2", START + 5000)
    other.learn("u1", "space-1", 5, START + 6000)
    assert other.adopt(present.erasures())
    other = Recommender.restore(other.snapshot())
    for user in ("u1", "u2", "absent"):
        other.learn(user, "love-1", 2, START + 4000)
    assert [held(other, user) for user in ("u1", "u2", "absent")] == [{"space-1": 5}, {}, {}]
    assert not other.adopt(present.erasures())
    assert other.counts().unpurged_erasures == 0
