"""Actions, orders, retractions and attributes."""

import pickle

import numpy as np
import pytest

from streamrec import ModelSettings, Recommender
from streamrec.errors import InvalidInput
from streamrec.events.fields import visitor_key
from streamrec.events.limits import MAX_ATTRIBUTES
from streamrec.model.export import history_of
from tests.model.helpers import START


def history(model, user=None, session=None):
    return history_of(model._store, visitor_key(user, session))


def held(model, user):
    return [(event.type, event.item, event.action, event.weight) for event in history(model, user)]


def two_shelves(shoppers=150):
    """Half the shoppers buy `tea-*`, and the others `tool-*`."""
    random, model = np.random.default_rng(0), Recommender()
    for shopper in range(shoppers):
        items = [f"{('tea', 'tool')[shopper % 2]}-{n}" for n in random.choice(15, 5, replace=False)]
        model.interact(f"u{shopper}", items=items, action="purchase", timestamp=START + shopper)
    return model


def test_actions_add_up_and_survive_a_rebuild():
    model = Recommender()
    for at, action in enumerate(["view", "purchase", "cart", "view"]):
        model.interact("ann", "mug", timestamp=START + at, action=action)
    model.interact("ann", "pan", 2, START + 5)
    model.interact("ann", "pan", timestamp=START + 5, action="dislike")
    expected = [
        ("interact", "mug", "view", 1),
        ("interact", "mug", "cart", 3),
        ("interact", "mug", "purchase", 5),
        ("interact", "pan", None, 2),
        ("interact", "pan", "dislike", 1),
    ]
    assert (
        held(model, "ann") == held(Recommender.rebuilt(model, ModelSettings()), "ann") == expected
    )
    assert model.counts().interactions == 2


@pytest.mark.parametrize("arrival", [(0, 1), (1, 0), (0, 1, 0, 1, 0)])
@pytest.mark.parametrize(
    ("actions", "is_disliked"),
    [
        (("purchase", "dislike"), True),
        (("dislike", "purchase"), False),
        (("dislike", "view"), True),
    ],
)
def test_of_a_dislike_and_a_purchase_the_later_decides(actions, is_disliked, arrival):
    model = Recommender()
    for at in arrival:
        model.interact("ann", "mug", timestamp=START + at, action=actions[at])
    assert ("dislike" in [event.action for event in history(model, "ann")]) == is_disliked
    assert model._model.items[1].choices == (not is_disliked)


def test_dislikes_count_against_the_items_kind_and_never_for_the_item():
    model = two_shelves()
    for n in range(3):
        model.interact("hater", f"tea-{n}", action="dislike")
    assert all(entry.item.startswith("tool") for entry in model.recommend("hater", 5))
    for n in range(200):
        model.interact(f"crowd{n}", "awful", action="dislike")
    assert "awful" not in [entry.item for entry in model.recommend("new", 20)]


def test_an_order_is_its_items_in_turn_and_a_bad_one_leaves_nothing():
    items = [f"i{n}" for n in range(21)]
    whole, singly, columns = Recommender(), Recommender(), Recommender()
    whole.interact("ann", items=items, action="purchase", timestamp=START)
    for item in items:
        singly.interact("ann", item, timestamp=START, action="purchase")
    columns.interact_many(["ann"] * 21, np.array(items), None, [START] * 21, actions="purchase")
    assert history(whole, "ann") == history(singly, "ann") == history(columns, "ann")
    assert whole.counts() == singly.counts() == columns.counts()
    for bad in (
        lambda: whole.interact("bob", items=["a", None]),
        lambda: whole.interact("bob", "a", items=["b"]),
        lambda: whole.interact("bob", "a", action="buy"),
        lambda: whole.interact(item="a"),
        lambda: whole.interact_many(["bob", "bob"], ["a", "b"], [1, 0]),
        lambda: whole.interact_many(["bob", "bob"], ["a", "b"], actions=["view", "buy"]),
    ):
        with pytest.raises(InvalidInput):
            bad()
    assert whole.counts() == singly.counts()


def test_a_retraction_takes_the_interactions_back_and_keeps_older_ones_out():
    model = two_shelves()
    before, now = model.counts(), START + 1000
    choices = model._model.items.array["choices"].copy()
    model.learn("ann", "tool-1", 5, now)
    model.interact("ann", items=["tool-1", "tea-1"], action="purchase", timestamp=now)
    model.retract("ann", items=["tool-1", "tea-1"], timestamp=now + 5)
    model.interact("ann", "tea-1", timestamp=now + 1)
    assert [row[:2] for row in held(model, "ann")] == [
        ("rate", "tool-1"),
        ("retract", "tool-1"),
        ("retract", "tea-1"),
    ]
    assert model.counts().interactions == before.interactions
    assert (model._model.items.array["choices"] - choices).sum() == 1  # the rating's
    assert "tea-1" in [entry.item for entry in model.recommend("ann", 50)]

    model = pickle.loads(pickle.dumps(model))
    model.interact("ann", "tea-1", timestamp=now + 9, action="view")
    model.retract("ann", "tea-1", now + 5)
    assert held(model, "ann")[-1] == ("interact", "tea-1", "view", 1)


def attributes(model, item):
    return model._catalogue.attributes.of(model._items.rows.get(item, 0))


def test_attributes_are_merged_kept_by_a_rebuild_and_removed_with_their_item():
    model = Recommender()
    model.describe("mug", attributes={"price": np.float32(9.5), "regions": ["de"], "stock": 3})
    model.describe("mug", "Mug", attributes={"stock": None, "sale": np.True_})
    expected = {"price": 9.5, "regions": ["de"], "sale": True}
    assert attributes(model, "mug") == expected
    assert attributes(Recommender.rebuilt(model, ModelSettings()), "mug") == expected
    model.remove_item("mug")
    assert not model._catalogue.attributes.names()


def test_a_change_of_attributes_stores_nothing_else():
    model = two_shelves(20)
    model.describe("tea-1", "Tea", attributes={"stock": 3})
    model.take_changes()
    model.describe("tea-1", "Tea", attributes={"stock": 2})
    assert {name.split(".")[0] for name in model.take_changes()} == {
        "format",
        "totals",
        "attributes",
    }


def test_an_item_has_only_so_many_attributes():
    model = Recommender()
    model.describe("mug", attributes={f"a{n}": n for n in range(MAX_ATTRIBUTES)})
    for bad in ({"more": 1}, {"a1": float("nan")}, {"a1": {"b": 1}}, {"tags": "x"}, {1: 1}):
        with pytest.raises(InvalidInput):
            model.describe("mug", attributes=bad)
    model.describe("mug", attributes={"more": 1, "a0": None})
    assert len(attributes(model, "mug")) == MAX_ATTRIBUTES
