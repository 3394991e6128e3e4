"""Lists: personal, anonymous, trending and similar."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured

from benchmarks import data
from streamrec import Recommender
from streamrec.events.columns import slice_batch
from streamrec.model.storage.weights import CONTENT_WIDTH
from tests.model.helpers import START, two_genres


@pytest.fixture
def model():
    return two_genres()


def items(listed):
    return [entry.item for entry in listed]


def genres(listed):
    return {item.split("-")[0] for item in items(listed)}


def test_a_new_users_first_rating_changes_the_next_answer(model):
    stranger = model.predict("ann", "space-2").rating
    model.learn("ann", "space-1", 5)
    assert model.predict("ann", "space-2").rating > stranger
    assert model.recommend("ann").source == "personal"
    assert genres(model.recommend("ann", 5)) == {"space"}


def test_rating_a_kind_of_item_badly_brings_less_of_it(model):
    for item in range(3):
        model.learn("ann", f"space-{item}", 1)
    assert genres(model.recommend("ann")) == {"love"}


def test_a_harsh_user_rates_an_unknown_item_below_the_mean(model):
    for item in range(6):
        model.learn("ann", f"space-{item}", 1)
    prediction = model.predict("ann", "unheard-of")
    assert prediction.rating < model.predict("nobody", "unheard-of").rating - 1
    assert (prediction.known_user, prediction.known_item) == (True, False)


def test_strangers_and_visitors_get_full_lists_and_leave_nothing(model):
    before = model.snapshot()
    trending = model.recommend("nobody")
    assert (len(trending), trending.source) == (10, "trending")
    for ratings in ({"space-1": 5, "love-1": 1}, {"love-1": 1, "space-1": 5}):
        listed = model.recommend(ratings=ratings, n=40)
        assert genres(listed[:15]) == {"space"}
        assert (len(listed), listed.source) == (38, "personal")
        liked, disliked = (model.predict(None, i, ratings=ratings) for i in ("space-2", "love-2"))
        assert liked.rating > disliked.rating
    assert model.recommend("nobody") == trending
    assert all(
        array.tobytes() == before[name].tobytes() for name, array in model.snapshot().items()
    )


def test_a_hidden_item_leaves_every_list_until_it_is_unhidden(model):
    for ask in (
        lambda: model.recommend("u1"),
        lambda: model.recommend(),
        lambda: model.recommend(ratings={"space-1": 5}),
        lambda: model.similar("space-1"),
    ):
        before = items(ask())
        model.describe(before[0], hidden=True)
        assert len(ask()) == 10
        assert items(ask())[:9] == before[1:]
        model.describe(before[0], hidden=False)
        assert items(ask()) == before


def test_a_rated_item_leaves_the_list_unless_seen_ones_are_included(model):
    best = model.recommend("u1")[0].item
    model.learn("u1", best, 5)
    assert best not in items(model.recommend("u1", 40))
    assert best in items(model.recommend("u1", 40, include_seen=True))


def test_filters_combine(model):
    ranked, seen = items(model.recommend("u1", 40)), model.ratings("u1")[0].item
    assert items(model.recommend("u1", exclude=ranked[:2])) == ranked[2:12]
    assert items(model.recommend("u1", only=[ranked[7], seen, ranked[3]])) == [ranked[3], ranked[7]]
    assert model.recommend("u1", only=[]) == []
    for item, tag in zip(ranked, ["red", "blue", "green"] * 2, strict=False):
        model.describe(item, tags=[tag])
    listed = model.recommend("u1", tags=["red", "blue"], only=ranked[:4], exclude={ranked[0]})
    assert set(items(listed)) == {ranked[1], ranked[3]}
    assert model.recommend("u1", tags=["no such tag"]) == []


@pytest.mark.parametrize("weights", [(1, 5), (5, 1)])
def test_a_purchase_moves_the_ranking_more_than_a_view(model, weights):
    model.interact("ann", "space-1", weights[0])
    model.interact("ann", "love-1", weights[1])
    assert genres(model.recommend("ann", 5)) == {"space" if weights[0] == 5 else "love"}


def test_every_route_gives_one_pair_the_same_rating(model):
    listed = model.recommend("u1", explain=True)
    many = model.predict_many(["u1"] * 10, items(listed))
    for entry, prediction in zip(listed, many, strict=True):
        assert prediction.rating == model.predict("u1", entry.item).rating
        assert entry.rating == pytest.approx(prediction.rating)  # another kernel rounds its way


@pytest.mark.parametrize("later", [300, 3000, 20_000])
def test_an_item_much_rated_long_ago_stops_trending(later):
    model, random = Recommender(), np.random.default_rng(0)
    model.learn_many([f"fan{n}" for n in range(1000)], ["old"] * 1000, [5] * 1000, [START] * 1000)
    assert items(model.recommend()) == ["old"]
    users, others = random.integers(later, size=later), random.integers(100, size=later)
    model.learn_many(users, others, random.integers(2, 6, later), START + 3e7 + np.arange(later))
    assert "old" not in items(model.recommend())


def test_withdrawn_and_toggled_ratings_make_no_trend(model):
    for _ in range(300):
        model.learn("ann", "toggled", 4)
        model.unrate("ann", "toggled")
    model.learn("ann", "toggled", 4)
    fans = [f"fan{n}" for n in range(60)]
    model.describe("withdrawn", title="Stays listed with no ratings")
    model.learn_many(fans, ["withdrawn"] * 60, [4] * 60)
    for fan in fans:
        model.unrate(fan, "withdrawn")
    assert not {"toggled", "withdrawn"} & set(items(model.recommend(n=5)))


@pytest.mark.parametrize("stars", [None, (1,), (4, 5, 5)])
def test_a_visitors_ratings_are_understood_on_a_site_with_no_low_ones(stars):
    model, random = Recommender(), np.random.default_rng(0)
    for _ in range(5):
        for user in random.permutation(200).tolist():
            item = f"{('space', 'love')[user % 2]}-{random.integers(10)}"
            model.learn(user, item, random.choice(stars)) if stars else model.interact(user, item)
    assert genres(model.recommend(ratings={"space-0": 5, "love-0": 1}, n=5)) == {"space"}
    assert genres(model.recommend(ratings={"space-0": 4}, n=5)) == {"space"}


def test_the_order_of_a_visitors_ratings_does_not_matter(model):
    ratings = {"space-1": 5, "love-1": 1, "space-4": 3}
    backwards = dict(reversed(ratings.items()))
    assert model.recommend(ratings=ratings) == model.recommend(ratings=backwards)


def test_a_backfill_of_old_ratings_is_no_trend(model):
    users = [f"fan{n}" for n in range(300)]
    model.learn_many(users, ["old"] * 300, [4] * 300, [START - 1e8] * 300)
    assert "old" not in items(model.recommend())


def test_explanations_name_the_users_own_ratings(model):
    model.describe("space-1", title="Orbital Drift")
    model.learn("ann", "love-1", 1)
    model.learn("ann", "space-1", 5)
    reason = model.recommend("ann", explain=True)[0].because[0]
    assert (reason.item, reason.rating, reason.title) == ("space-1", 5, "Orbital Drift")
    reason = model.predict("ann", "love-2", explain=True).because[0]
    assert (reason.item, reason.contribution < 0) == ("love-1", True)
    because = model.predict(None, "love-2", ratings={"unheard-of": 1}, explain=True).because
    assert items(because) == ["unheard-of"]


def test_similar_items_share_an_audience(model):
    listed = model.similar("space-1")
    assert genres(listed) == {"space"}
    assert "space-1" not in items(listed)
    assert all(0 < entry.score <= 1 for entry in listed)
    assert model.similar("unheard-of") == []


def test_content_places_an_item_that_nobody_has_rated(model):
    for genre, tag in (("space", "Science fiction"), ("love", "Romance")):
        for item in [*range(20), "new"]:
            model.describe(f"{genre}-{item}", title=f"A {genre} story", tags=[tag])
    assert model.predict("u1", "space-new").rating > model.predict("u1", "love-new").rating + 0.3
    assert genres(model.similar("space-new")) == {"space"}
    assert "space-new" in items(model.similar("space-1", 20))
    assert "space-new" in items(model.recommend("u1", 12))
    assert items(model.search("LOVE story", 50)).count("love-new") == 1


def test_the_concepts_tell_the_genres_apart(model):
    first = model.concepts("taste")[0]
    assert genres(first.positive) | genres(first.negative) == {"space", "love"}
    assert len(genres(first.positive)) == 1


def full_scan(model):
    """Every item's score by the search, as the last list left it aimed."""
    tables, search = model._model, model._ranker.search
    count, width = tables.sizes.items, tables.shape.width
    features = structured_to_unstructured(tables.items.array["features"][:count])
    vectors = tables.vectors.array[: count * width].reshape(count, -1)
    content = tables.content.array[: count * CONTENT_WIDTH].reshape(count, -1)
    values = np.maximum(features - search.origin.numbers(), search.floors.numbers())
    return (
        values @ search.weights.numbers() + np.hstack([vectors, content]) @ search.direction.array
    )


@pytest.mark.parametrize("share", [1, 0.3, 0.05])
def test_the_pruned_search_equals_a_full_scan_while_the_model_learns(share):
    events, model = data.long_tailed(30_000, items=3000), Recommender()
    random, names = np.random.default_rng(0), sorted(set(events.items))
    only = None if share == 1 else [name for name in names if random.random() < share]
    for start in range(0, len(events), 1500):
        model.learn_batch(slice_batch(events, start, start + 1500))
        model.describe(events.items[start], tags=[f"tag{start % 7}"])
        for ask, about in (
            (model.recommend, events.users[start + 1499]),
            (model.recommend, events.users[start]),
            (model.recommend, "nobody"),
            (model.together, events.items[start : start + 2]),
        ):
            ask(about, 1, only=only)
            scores, found = full_scan(model), model._best.tail(20) + model._best.tail(5000)
            expected = scores[[item for item, _ in found]]
            assert [score for _, score in found] == pytest.approx(expected, abs=1e-4)
            assert np.all(np.diff(expected) < 1e-4)
    assert len(found) > 20 or share < 0.1


def test_threads_can_share_a_model():
    model = Recommender()

    def work(user):
        for item in range(500):
            model.learn(user, item, 1 + item % 5)
            model.recommend(user)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert model.counts().ratings == 2000


def test_a_requests_ratings_weigh_the_same_in_the_reasons_whatever_their_ids():
    def reasons(first, second):
        model = Recommender()
        for user in range(40):
            model.learn_many([user] * 3, [first, second, "target"], [5, 5, 5])
            model.learn(user + 100, "other", 2)
        listed = model.recommend(ratings={first: 5, second: 5}, only=["target"], explain=True)
        parts = {reason.item: reason.contribution for reason in listed[0].because}
        return parts[first], parts[second]

    assert reasons("a", "z") == pytest.approx(reasons("z", "a"), rel=1e-3)
