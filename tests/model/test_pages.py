"""What each page of a shop lists, and what can be looked up."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import data, together
from streamrec import InvalidInput, Recommender
from streamrec.events.limits import MAX_TITLE_LENGTH
from streamrec.model.filters import MAX_BASKET, MAX_RANKED
from tests.model.helpers import START, two_genres
from tests.model.test_lists import DAY, items, three_kinds


def kinds(listed):
    return {item[0] for item in items(listed)}


def test_a_basket_counts_for_its_request_alone_and_is_not_listed():
    model = three_kinds(0)
    before = model.recommend("stranger")
    for kind in "abc":
        listed = model.recommend(items=["unknown", f"{kind}1", f"{kind}2"], n=4, explain=True)
        assert kinds(listed) == {kind} and listed.source == "personal"
        assert set(items(listed[0].because)) <= {f"{kind}1", f"{kind}2"} and listed[0].because
    assert "a1" not in items(model.recommend(0, 100, items=["a1"], include_seen=True))
    assert model.recommend("stranger") == model.recommend(items=["unknown"]) == before


def test_a_baskets_latest_item_counts_most():
    model = three_kinds(0)
    assert kinds(model.recommend(items=["a1", "b1"], n=2)) == {"b"}
    assert kinds(model.recommend(items=["b1", "a1"], n=2)) == {"a"}


def test_together_lists_what_shares_orders_with_the_items():
    model = three_kinds(0)
    for user in range(20):
        for item in ("torch", "battery"):
            model.interact(f"camper{user}", item, 1, START + DAY + user)
    assert items(model.together(["torch"], 1)) == ["battery"]
    assert kinds(model.together(["b1", "b2"], 4)) == {"b"}
    assert model.together(["a1", "b1", "c1"]) == model.together(["c1", "x", "a1", "b1", "a1"])
    assert model.together(["unknown"]) == model.together([]) == []


def test_together_finds_a_hidden_item_more_often_than_its_peers(shared_data):
    rates, _ = together.measure(data.first(data.public(data.RETAIL), 40_000))
    peers = [rate for name, (rate, *_) in rates.items() if not name.startswith(together.OURS)]
    assert rates[together.OURS][0] > max(peers) > 0.2


def test_again_lists_purchases_and_the_regular_one_first():
    model = three_kinds(0)
    for week in range(8):
        for item in ("a1", f"b{week}"):
            model.interact("ann", item, timestamp=START + DAY + 7 * DAY * week, action="purchase")
    for user in ("ann", "browser"):
        model.interact(user, "c1", action="view")
        model.interact(user, "c2", action="dislike")
    listed = items(model.again("ann", 100))
    assert listed[0] == "a1" and set(listed[1:]) == {f"b{week}" for week in range(8)}
    assert items(model.again("browser")) == ["c1"]
    assert model.again("stranger") == model.again() == []


def test_latest_is_newest_first_and_for_a_user_the_best_of_the_new():
    model = three_kinds(0)
    new = [f"{kind}-new{number}" for kind in "ab" for number in range(5)]
    for number, item in enumerate(new):
        model.describe(item, attributes={"price": 1})
        for user in range(number // 5, 30, 3):
            if user > 2:
                model.interact(user, item)
    model.describe("a1", attributes={"price": 2})  # a change makes no item new
    assert items(model.latest()) == items(model.latest("stranger")) == new[::-1]
    assert set(items(model.latest(0))) == set(new)
    for user, kind in enumerate("ab"):
        listed = model.latest(user)
        assert listed == model.rank(new[::-1], user) and kinds(listed[:1]) == {kind}


def test_rank_drops_nothing_and_agrees_with_recommend():
    model = two_genres()
    model.describe("space-3", hidden=True)
    asked = [
        "new",
        *(f"{genre}-{n}" for genre in ("love", "space") for n in range(20)),
        7,
        "love-1",
    ]
    ranked = model.rank(asked, "u1")
    assert sorted(items(ranked)) == sorted(map(str, asked))
    assert items(ranked[-2:]) == ["new", "7"]
    best = model.recommend("u1", 5)
    scores = {entry.item: entry.score for entry in model.rank(items(best)[::-1], "u1")}
    assert [*scores] == items(best)
    assert [*scores.values()] == pytest.approx([entry.score for entry in best], abs=1e-4)
    assert len(model.rank(asked * 200, "u1")) == 200 * len(asked)
    assert model.rank([]) == []


def test_too_many_items_are_refused():
    model = three_kinds(0)
    for ask, most in ((model.rank, MAX_RANKED), (model.together, MAX_BASKET)):
        assert ask(["a1"] * most)
        with pytest.raises(InvalidInput, match="at most"):
            ask(["a1"] * (most + 1))
        with pytest.raises(InvalidInput, match="must be a list"):
            ask("a1")


def test_a_search_longer_than_any_title_is_refused():
    assert Recommender().search("a " * (MAX_TITLE_LENGTH // 2)) == []
    with pytest.raises(InvalidInput, match="at most"):
        Recommender().search("a" * (MAX_TITLE_LENGTH + 1))


def test_similar_for_a_user_leaves_out_their_own_and_leans_to_their_taste():
    model = three_kinds(0)
    for item in ("neutral", "a1", "b1", "a2", "b2"):
        model.describe(item, tags=["mug"])
    for kind in "ab":
        for number in (1, 3, 4, 5):
            model.interact(f"fan of {kind}", f"{kind}{number}")
        listed = items(model.similar("neutral", user=f"fan of {kind}"))
        assert listed[0] == f"{kind}2" and f"{kind}1" not in listed


def test_a_session_is_asked_about_like_a_user():
    model = three_kinds(0)
    for item in ("b1", "b2"):
        model.interact(None, item, session="0")
    assert kinds(model.recommend(session="0", n=3)) == {"b"}
    assert set(items(model.again(session="0"))) == {"b1", "b2"}
    assert kinds(model.rank(["a3", "b3"], session="0")[:1]) == {"b"}
    assert kinds(model.recommend("0", 3)) == {"a"}
    assert {user for piece in model.all_lists() for user in piece["user"]} == {*map(str, range(30))}


def test_a_list_has_ratings_only_where_the_site_has():
    model = three_kinds(0)
    assert {entry.rating for entry in model.recommend(0) + model.rank(["a1", "x"])} == {None}
    model.learn(1, "b1", 4)
    first = model.recommend(0)[0]
    assert first.rating == pytest.approx(model.predict(0, first.item).rating)


@pytest.mark.parametrize(
    "rules", [{}, {"where": {"tags": "X"}, "pin": {"item-3": 2}, "offset": 1, "include_seen": True}]
)
def test_all_lists_are_those_of_recommend(rules):
    model, events = Recommender(), data.long_tailed(8_000, users=1_200)
    model.learn_batch(events)
    for number in range(0, 600, 3):
        model.describe(f"item-{number}", f"Item {number}", ["x"])
    model.erase_user(events.users[0])
    table = pd.concat(map(pd.DataFrame, model.all_lists(4, **rules)))
    assert set(table.user) == set(events.users) - {events.users[0]}
    expected = [
        (user, position, entry.item, entry.score, entry.title or "")
        for user in table.user.unique()
        for position, entry in enumerate(model.recommend(user, 4, **rules), 1 + len(rules) // 4)
    ]
    assert [*table.fillna("").itertuples(index=False, name=None)] == expected


def test_all_lists_follow_a_model_that_learns_meanwhile():
    model = Recommender()
    model.learn_batch(data.long_tailed(8_000, users=1_500))
    for item in ("a", "b"):
        model.describe(item, attributes={"in_stock": True})
    pieces = model.all_lists(where={"in_stock": True})
    assert set(next(pieces)["item"]) == {"a", "b"}
    model.describe("a", attributes={"in_stock": False})
    assert set(next(pieces)["item"]) == {"b"}


def test_results_become_columns():
    model = two_genres()
    for result, columns in (
        (model.recommend("u1", explain=True), "item score rating title because"),
        (model.similar("love-1"), "item score title"),
        (model.ratings("u1"), "item rating timestamp title"),
        (model.predict_many(["u1"], ["x"]), "rating std baseline known_user known_item because"),
    ):
        frame = pd.DataFrame(result)
        assert [*frame.columns] == columns.split()
        assert frame.iloc[:, 1].tolist() == [getattr(one, frame.columns[1]) for one in result]


def test_history_holds_ratings_and_interactions():
    model = Recommender()
    model.interact(None, "mug", timestamp=START, action="view", session="ann")
    model.learn("ann", "pot", 4, START + 1)
    model.interact("ann", "cup", timestamp=START + 2, action="purchase")
    table = pd.DataFrame(model.history("ann"))
    assert table[["type", "item"]].values.tolist() == [["rate", "pot"], ["interact", "cup"]]
    assert items(model.history(session="ann")) == ["mug"]
    assert model.history("stranger") == []
    with pytest.raises(InvalidInput, match="needs"):
        model.history()


def test_item_gives_what_is_held():
    model = three_kinds(0)
    model.describe("mug", "A mug", ["Kitchen"], True, attributes={"price": 4, "sold_in": ["de"]})
    model.learn("ann", "mug", 5)
    model.interact("bob", "mug")
    model.interact("cy", "mug")
    assert pd.DataFrame([model.item("mug"), model.item("x")]).fillna("").values.tolist() == [
        ["mug", True, "A mug", ["Kitchen"], {"price": 4, "sold_in": ["de"]}, True, 1, 2],
        ["x", False, "", [], {}, False, 0, 0],
    ]


def test_item_vectors_put_items_of_one_audience_together():
    model = two_genres()
    table = pd.DataFrame(model.item_vectors()).set_index("item")
    assert table.shape == (40, 1 + 16 + 8)
    vectors, is_love = table.filter(like="activity").to_numpy(), table.index.str.startswith("love")
    products = vectors @ vectors.T - np.diag((vectors**2).sum(axis=1))
    assert products[is_love][:, is_love].mean() > 1.5 * products[is_love][:, ~is_love].mean()


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("her", "Her (2013)"),
        ("amelie", "Amélie (2001)"),
        ("AMÉLIE!", "Amélie (2001)"),
        ("walle", "WALL·E"),
        ("wall e", "WALL·E"),
        ("the thing", "Thing, The (1982)"),
        ("schindlers", "Schindler's List"),
        ("boxes", "Tin box"),
        ("?", "?"),
    ],
)
def test_search_puts_the_title_that_was_meant_before_more_popular_ones(text, first):
    model = Recommender()
    model.describe(first, "An earlier name")
    assert model.search(text + " earlier")[1:] == []
    model.describe(first, "")
    model.describe("meant", first)
    for title in ("Her Mother", "Brothers", "Amelies", "The Wall Eaters", "The Thing Returns"):
        model.describe(f"#{title}", title)
        model.interact("ann", f"#{title}")
    assert next(entry.item for entry in model.search(text) if entry.title) == "meant"
    assert model.search("earlier") == []


@pytest.mark.parametrize(
    ("name", "searches"),
    [
        (data.MOVIELENS, {"Her": "Her (2013)", "leon": "Léon: The Prof", "wall-e": "WALL·E"}),
        (data.RETAIL, {"teacups": "TEACUP"}),
    ],
)
def test_search_in_public_catalogues(shared_data, name, searches):
    model = Recommender()
    model.learn_batch(data.catalogue(name))
    model.learn_batch(data.first(data.public(name), 50_000))
    for text, title in searches.items():
        assert title in model.search(text)[0].title
