import tracemalloc

import numpy as np
import pytest

from streamrec import Recommender
from streamrec.events.columns import events_from_batch
from tests.model.helpers import mixed_events


def stored(model):
    return [event for batch in model.stored_events() for event in events_from_batch(batch)]


@pytest.mark.parametrize("at_once", [1, 7, 300])
def test_the_size_of_the_parts_changes_no_event(monkeypatch, at_once):
    model = Recommender()
    model.learn_batch(mixed_events(1500))
    whole = stored(model)
    monkeypatch.setattr("streamrec.model.export._AT_ONCE", at_once)
    assert whole and stored(model) == whole


@pytest.mark.parametrize("seconds", [1, 10**6])
def test_reading_a_history_takes_a_few_bytes_for_each_event(monkeypatch, seconds):
    count, random = 60_000, np.random.default_rng(0)
    pairs, model = random.permutation(count), Recommender()
    times = 1.7e9 + np.sort(random.integers(seconds, size=count))
    model.learn_many(pairs // 200, pairs % 200, pairs % 5, times)
    monkeypatch.setattr("streamrec.model.export._AT_ONCE", 500)
    tracemalloc.start()
    try:
        assert sum(map(len, model.stored_events())) == count
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * count
