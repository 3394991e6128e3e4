"""Ctrl-C, forks and odd numbers leave a model whole."""

import math
import multiprocessing
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from benchmarks import data
from streamrec import Recommender
from streamrec.events.columns import slice_batch
from streamrec.model.factors import refit
from streamrec.model.learning import upkeep
from tests.model.helpers import answers, interrupted_after, mixed_events


def test_ctrl_c_in_learn_many_leaves_a_model_that_has_learned_the_first_ratings():
    events, prefixes = data.long_tailed(100_000, users=50_000), set()
    columns = events.users, events.items, events.values, events.timestamps
    for seconds in (0.001, 0.02, 0.05, 0.1, 0.2):
        model, uninterrupted = Recommender(), Recommender()
        with suppress(KeyboardInterrupt), interrupted_after(seconds):
            model.learn_many(*columns)
        prefixes.add(learned := model.counts().events)
        uninterrupted.learn_batch(slice_batch(events, 0, learned))
        for one in (model, uninterrupted):
            one.learn("ann", events.items[0], 5)
        pairs = events.users[::50], events.items[::50]
        assert model.predict_many(*pairs) == uninterrupted.predict_many(*pairs)
    assert any(0 < learned < len(events) for learned in prefixes)


def test_ctrl_c_among_single_events_and_queries_leaves_the_counts_true():
    model, random, count = Recommender(), np.random.default_rng(0), 0
    model.learn("first", "first", 3)
    for _ in range(200):
        with suppress(KeyboardInterrupt), interrupted_after(random.uniform(1e-4, 2e-3)):
            for _ in range(200):
                count += 1
                model.learn(f"u{count // 2}", f"i{count % 701}", 1 + count % 5)
                model.recommend(ratings={f"i{count % 701}": 5}, n=count % 50)
    model = Recommender.restore(model.snapshot())
    users = [f"u{n}" for n in range(count // 2 + 1)]
    assert 1 + sum(len(model.ratings(user)) for user in users) == model.counts().ratings
    assert all(math.isfinite(one.rating) for one in model.predict_many(users, ["i1"] * len(users)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_a_refit_learns_on(monkeypatch):
    def slowly(matrices, fit=refit.fit):
        if threading.current_thread().name.startswith("refit"):
            time.sleep(0.2)
        return fit(matrices)

    monkeypatch.setattr(upkeep, "_IN_BACKGROUND", 1500)
    events, model, at = data.long_tailed(4000), Recommender(), 0
    monkeypatch.setattr(refit, "fit", slowly)
    while not model._learner.matrices.schedule.frozen_slots:
        model.learn_batch(slice_batch(events, at, at := at + 10))

    def the_rest():
        model.learn_batch(slice_batch(events, at, len(events)))
        return model.predict("user-1", "item-1").rating

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(the_rest()), daemon=True)
    child.start()
    assert ours.poll(60) and ours.recv() == the_rest()


def test_a_failure_inside_the_model_reaches_the_caller(monkeypatch):
    model = Recommender()
    monkeypatch.setattr(refit, "fit", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.learn_batch(mixed_events(100))
    assert answers(model)


@pytest.mark.parametrize("weight", [1e-17, 5e-324, 1e9])
def test_any_weight_is_learned(weight):
    model = Recommender()
    model.interact("a", "b", weight)
    model.interact("c", "d", weight)
    model.snapshot()
    assert {entry.item for entry in model.recommend()} == {"b", "d"}
    assert math.isfinite(model.recommend("a")[0].score)
