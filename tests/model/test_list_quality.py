"""The live figures of the lists, their drift signal, and the network that learns from them."""

import numpy as np
import pytest

from streamrec import Recommender
from streamrec.events.batch import EventBatch, Kind
from streamrec.linalg.network import Network, Trainer, score_and_learn
from streamrec.model.predictor import Predictor
from tests.model.helpers import START, two_genres


def visits(first, count, seed, has_order=True):
    """Visits of six clicks among 2,000 items, which mostly go on to one of the next three."""
    random = np.random.default_rng(seed)
    steps = random.integers(1, 4 if has_order else 2000, (count, 6))
    items = (random.integers(2000, size=(count, 1)) + steps.cumsum(axis=1)).ravel() % 2000
    clicks = 6 * first + np.arange(6 * count)
    return EventBatch(
        np.full(len(clicks), Kind.INTERACT, np.uint8),
        [f"s{click // 6}" for click in clicks],
        [f"i{item}" for item in items],
        np.ones(len(clicks)),
        START + 10.0 * clicks,
    )


def test_a_site_with_no_ratings_has_figures_and_a_signal():
    model = Recommender()
    assert model.drift().ndcg == {}
    model.learn_batch(visits(0, 20_000, 0))
    steady = model.drift()
    # The first click of six cannot be guessed, and the others nearly always can.
    assert steady.hit_ratio["streamrec"] == pytest.approx(5 / 6, abs=0.06)
    assert 0.4 < steady.ndcg["streamrec"] < steady.hit_ratio["streamrec"]
    assert steady.ndcg["trending"] <= steady.hit_ratio["trending"] < 0.05
    assert (steady.alarms, steady.rmse) == (0, None)

    model.learn_batch(visits(20_000, 400, 1, has_order=False))
    assert model.drift().alarm and model.drift().scores["lists"] >= 1
    model.learn_batch(visits(20_400, 2000, 2))
    assert (model.drift().alarm, model.drift().alarms) == (False, 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_network_learns_what_no_weighted_sum_can_and_keeps_its_limits(seed):
    random, network = np.random.default_rng(seed), Network(1, 16, 8)
    trainer, rows, weights = Trainer(network), network.alternatives.array, network.experts[0]
    weights.hidden[:] = random.normal(0, 0.1, weights.hidden.shape)
    weights.lowest[:], weights.highest[:], network.limits.least[2] = -2, 2, 0
    right = []
    for _ in range(4000):
        x = rows["inputs"][:, :3] = random.normal(size=(8, 3))
        chosen = int(np.argmax(x[:, 0] * x[:, 1] - 0.1 * x[:, 2]))
        score_and_learn(trainer, 0, 8, chosen, 0.01)
        right.append(rows["score"].argmax() == chosen)
    assert np.mean(right[-500:]) > 0.7
    assert weights.direct[2] >= 0 and np.all(weights.hidden[2] * network.limits.signs >= 0)


def test_the_networks_weights_are_loaded_by_their_features_names():
    model = two_genres()
    state = model.snapshot()
    stored = state["network.ratings.browsing"]
    names = [*reversed(stored.dtype.names), "dropped since"]
    state["network.ratings.browsing"] = np.ones(1, [(name, stored.dtype[0]) for name in names])
    for name in stored.dtype.names:
        state["network.ratings.browsing"][name] = stored[name]
    assert Predictor.restore(state).recommend(ratings={"space-1": 5}) == model.recommend(
        ratings={"space-1": 5}
    )
