import random

import numpy as np

from streamrec.model.items.attributes import Attributes


def any_value(rng):
    texts = [f"text {rng.randrange(10**6)}", "a", "price", ""]
    return rng.choice(
        [None, True, False, 0, 1, -7, 1.0, 2.5, *texts, [], rng.sample(texts, rng.randint(1, 4))]
    )


def typed(attributes):
    return {name: (type(value), value) for name, value in attributes.items()}


def test_a_copy_that_follows_the_changes_holds_what_a_dictionary_does():
    rng, held, copy, expected = random.Random(0), Attributes(), Attributes(), {}
    for step in range(12_000):
        item = rng.randint(1, 30)
        if rng.random() < 0.1:
            held.clear(item)
            expected[item] = {}
        else:
            changes = {name: any_value(rng) for name in rng.sample(["price", "a", "b", "c"], 2)}
            held.update(item, changes)
            merged = expected.get(item, {}) | changes
            expected[item] = {name: value for name, value in merged.items() if value is not None}
        if step % 50 == 49:
            copy.apply(held.take_changes())
            for item, attributes in expected.items():
                assert typed(held.of(item)) == typed(copy.of(item)) == typed(attributes)
    assert held.names() == sorted({name for one in expected.values() for name in one})
    assert held.table.census.cells < 2_000
    assert len(held.symbols) < 3_000
    for name, array in held.snapshot().items():
        assert np.array_equal(array, copy.snapshot()[name])


def test_rare_names_cost_only_their_values():
    held = Attributes()
    for item in range(1, 5_001):
        held.update(item, {f"name {item}": item})
    assert sum(array.nbytes for array in held.snapshot().values()) < 5_000 * 40
    assert held.table.cells.array.nbytes < 5_000 * 40


def test_a_cleared_item_leaves_no_text_behind():
    held, copy = Attributes(), Attributes()
    held.update(1, {"seller": "Ann"})
    copy.apply(held.take_changes())
    held.clear(1)
    copy.apply(held.take_changes())
    assert held.snapshot() == copy.snapshot() == {}
    assert not copy.has("seller")
