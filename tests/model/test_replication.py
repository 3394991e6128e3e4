"""The model is a function of the events alone, and copies of it agree."""

import pickle

import numpy as np
import pytest

from streamrec.events.columns import slice_batch
from streamrec.model.learning import upkeep
from streamrec.model.predictor import Predictor
from streamrec.model.recommender import Recommender
from streamrec.model.settings import ModelSettings
from streamrec.model.state import NonFiniteModel
from tests.model.helpers import answers, for_workers, mixed_events


@pytest.fixture(params=["refits in line", "refits in the background"])
def refits(request, monkeypatch):
    if "background" in request.param:
        monkeypatch.setattr(upkeep, "_IN_BACKGROUND", 200)


def learned(events):
    model = Recommender()
    model.learn_batch(events)
    return model


def pieces(events, seed, longest):
    random, start = np.random.default_rng(seed), 0
    while start < len(events):
        stop = start + int(random.integers(1, longest))
        yield slice_batch(events, start, stop)
        start = stop


@pytest.mark.parametrize("seed", range(3))
def test_batching_changes_nothing(seed, refits):
    events, model = mixed_events(3000, seed), Recommender()
    for piece in pieces(events, seed, 40):
        model.learn_batch(piece)
        model.recommend("u1")
    assert answers(model) == answers(learned(events))


def test_predicting_each_rating_first_changes_nothing():
    events, model = mixed_events(2000), Recommender()
    model.prequential(events)
    assert answers(model) == answers(learned(events))


@pytest.mark.parametrize("seed", range(3))
def test_a_worker_that_follows_the_changes_gives_the_same_answers(seed, refits):
    model = Recommender()
    worker = Predictor.restore(for_workers(model.snapshot()))
    for piece in pieces(mixed_events(3000, seed), seed, 200):
        model.learn_batch(piece)
        worker.apply(for_workers(model.take_changes()))
        assert answers(worker, users=5) == answers(model, users=5)
    assert answers(worker) == answers(model)


@pytest.mark.parametrize("seed", range(3))
def test_restarts_from_a_snapshot_and_changes_change_nothing(seed, refits):
    events, model = mixed_events(3000, seed), Recommender()
    chain = [model.snapshot()]
    for number, piece in enumerate(pieces(events, seed, 60)):
        model.learn_batch(piece)
        chain.append(model.take_changes())
        if number % 7 == 0:
            chain = [model.snapshot()]
        model = Recommender.restore(chain[0])
        for change in chain[1:]:
            model.apply(change)
    assert answers(model) == answers(learned(events))


def test_a_change_is_as_small_as_its_batch():
    model = learned(mixed_events(10_000, users=3000, items=2000))
    model.take_changes()
    model.learn("u1", "i1", 3)
    assert sum(array.nbytes for array in model.take_changes().values()) < 60_000


def test_a_learner_goes_on_from_a_workers_snapshot():
    model = learned(mixed_events(3000))
    copy = Recommender.restore(for_workers(model.snapshot()))
    assert copy.ratings("u3") == model.ratings("u3")
    more = mixed_events(500, seed=1)
    copy.learn_batch(more)
    model.learn_batch(more)
    assert copy.counts().ratings == model.counts().ratings
    assert copy.predict("u3", "i4").rating == pytest.approx(model.predict("u3", "i4").rating, 0.1)


def test_rebuilding_keeps_the_ratings_and_the_erasures():
    model = learned(mixed_events(3000))
    model.erase_user("u1", 1.8e9)
    rebuilt = Recommender.rebuilt(model, ModelSettings(activity_rank=12, taste_rank=3))
    rebuilt.learn("u1", "i1", 5, 1.75e9)

    def held(source):
        return [
            {(r.item, r.rating, r.timestamp) for r in source.ratings(f"u{n}")} for n in range(40)
        ]

    assert held(rebuilt) == held(model)
    assert rebuilt.counts().interactions == model.counts().interactions


def test_rebuilding_keeps_an_untimed_rating_from_after_an_erasure():
    model = Recommender()
    model.learn("ann", "alien", 5, 1.7e9)
    model.erase_user("ann")
    model.learn("ann", "heat", 4)
    assert Recommender.rebuilt(model, ModelSettings()).ratings("ann") == model.ratings("ann") != []


def test_a_model_can_be_pickled():
    model = learned(mixed_events(500))
    assert answers(pickle.loads(pickle.dumps(model))) == answers(model)


@pytest.mark.parametrize("method", ["snapshot", "take_changes"])
def test_a_model_that_is_not_finite_is_never_handed_out(method):
    model = learned(mixed_events(500))
    model._model.users[1].mood = np.nan
    with pytest.raises(NonFiniteModel):
        getattr(model, method)()
