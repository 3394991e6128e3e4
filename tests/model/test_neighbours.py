"""The neighbour table: its weights, its size, and what erasure leaves of it."""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks import data
from streamrec import Recommender
from streamrec.events.columns import slice_batch
from streamrec.model.storage.records import BUCKET_LINKS, Item
from tests.model.helpers import START


def row(model, item):
    """An item's neighbours, with their weights after and before it."""
    tables = model._model
    held = tables.link_rows[model._item_row(item)]
    links = (
        tables.links[at]
        for first in held.buckets[: held.size]
        for at in range(first, first + BUCKET_LINKS)
    )
    unit = 1 + held.inflation
    return {
        model._items.names[link.item]: (link.after / unit, link.before / unit)
        for link in links
        if link.item
    }


def visit(model, user, items, start=START):
    for at, item in enumerate(items):
        model.interact(user, item, 1, start + at)


@pytest.mark.parametrize("seed", range(3))
def test_weights_are_those_of_plain_counting(seed):
    random, model = np.random.default_rng(seed), Recommender()
    expected = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for user in range(20):
        items = [f"i{n}" for n in random.permutation(11)[:6]]
        visit(model, user, items, START + 10 * user)
        for at, item in enumerate(items):
            for weights in expected[item].values():
                weights *= 1 - 1 / 80
            for distance in range(1, min(at, 8) + 1):
                expected[items[at - distance]][item][0] += distance**-0.7
                expected[item][items[at - distance]][1] += distance**-0.7
    for item, neighbours in expected.items():
        assert row(model, item) == {
            other: pytest.approx(tuple(weights), rel=1e-4) for other, weights in neighbours.items()
        }


def test_a_dislike_makes_no_link():
    model = Recommender()
    for user in range(10):
        model.learn_many([user] * 3, ["first", "bad", "second"], [5, 1, 5])
    assert set(row(model, "second")) == {"first"}


def test_a_very_busy_row_keeps_its_meaning():
    model, users = Recommender(), np.repeat(np.arange(6000), 2)
    model.learn_many(users, ["a", "b"] * 6000, np.full(12_000, 5), START + np.arange(12_000))
    assert row(model, "a") == {"b": pytest.approx((28, 0), rel=1e-2)}


def test_an_erased_user_leaves_no_link_and_takes_no_one_elses():
    model = Recommender()
    for user in range(5):
        visit(model, user, ["a", "b", "c"], START + 10 * user)
    before = {item: row(model, item) for item in "abc"}
    visit(model, "ann", ["a", "secret", "c"], START + 100)
    model.describe("secret", title="Stays listed")
    assert "secret" in row(model, "a")
    model.erase_user("ann")
    assert "secret" not in row(model, "a") and row(model, "secret") == {}
    visit(model, "bob", ["a", "x", "b", "x", "c", "x", "a"], START + 200)
    model.erase_user("bob")
    model.purge()
    for item, neighbours in before.items():
        assert row(model, item) == {i: pytest.approx(w, rel=1e-4) for i, w in neighbours.items()}


def test_a_removed_item_leaves_every_row():
    model = Recommender()
    for user in range(5):
        visit(model, user, ["a", "gone", "c"], START + 10 * user)
    model.remove_item("gone")
    assert [entry.item for entry in model.similar("a")] == ["c"]
    model.purge()
    assert set(row(model, "a")) == {"c"}


def test_an_items_memory_follows_its_events():
    model = Recommender()
    model.learn_batch(data.long_tailed(100_000))
    tables, count = model._model, model._model.sizes.items
    sizes = tables.link_rows.array["size"][:count].astype(int)
    in_bytes = sizes * BUCKET_LINKS * tables.links.array.itemsize
    assert in_bytes.max() == 1280
    assert np.all(in_bytes <= 320 * (1 + tables.items.column(Item.ratings)[:count]))
    assert tables.sizes.links == (sizes.sum() + 1) * BUCKET_LINKS


def test_an_event_adds_little_to_a_change():
    events, model = data.long_tailed(202_000), Recommender()
    model.learn_batch(data.first(events, 200_000))
    model.take_changes()
    new, total = ("link", "latest", "network", "list_quality", "learner.steps"), 0
    for at in range(200_000, 202_000):
        model.learn_batch(slice_batch(events, at, at + 1))
        total += sum(a.nbytes for name, a in model.take_changes().items() if name.startswith(new))
    assert 100 < total / 2000 < 500
