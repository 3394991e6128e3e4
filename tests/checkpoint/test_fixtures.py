"""What format 1 wrote must open, whole, in every later release."""

import json
import lzma
import pickle
import tarfile
from contextlib import closing

import msgspec
import numpy as np
import pytest
from redis import Redis

from streamrec import Recommender, StreamrecError
from streamrec.checkpoint.backup import read_backup
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import load
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.writer import ChainWriter
from streamrec.model.predictor import Predictor
from streamrec.model.storage import format_1
from tests.checkpoint.make_fixtures import ERASED, FOLDER, LOTS, contents, embedded_in
from tests.checkpoint.make_model_fixtures import RATINGS, REDIS_MODEL, answers
from tests.learner.commands import command
from tests.learner.pipeline import learned_in_process, predictions
from tests.model.helpers import for_workers
from tests.worker.sites import Site


def assert_as_written(model, name):
    held, predicted = json.loads((FOLDER / "expected.json").read_text())[name]
    assert contents(model) == held
    assert np.abs(predictions(model) - predicted).mean() < 0.1


@pytest.fixture
def pipeline(tmp_path):
    with tarfile.open(FOLDER / "folder.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    with closing(embedded_in(tmp_path)) as opened:
        yield opened


def test_the_backup_opens_and_no_table_is_passed_over():
    header, snapshot = read_backup(FOLDER / "model.backup")
    assert header.rejected == {"invalid_json": 1}
    model = Recommender.restore(snapshot)
    assert_as_written(model, "backup")
    again = model.snapshot()
    moved = {"learner.tuning", "learner.activity.lens", "learner.taste.lens"}
    replaced_by_the_network = {"learner.ranking", "learner.pool"}
    for name, stored in format_1.rename(snapshot).items():
        if name not in moved | replaced_by_the_network:
            assert len(again[name].shape) == len(stored.shape)
    for name in ("vectors", "content", "learner.activity.P", "learner.taste.Q"):
        assert (again[name] == format_1.rename(snapshot)[name]).all()
    slots = format_1.rename(snapshot)["slots"]
    for field in slots.dtype.names:
        assert (again["slots"][field] == slots[field]).all()


@pytest.mark.parametrize("kind", [Predictor, Recommender])
def test_the_neighbour_table_is_filled_from_the_stored_history(kind):
    snapshot = read_backup(FOLDER / "model.backup")[1]
    model = kind.restore(snapshot if kind is Recommender else for_workers(snapshot))
    afresh = Recommender.rebuilt(model, model.settings)
    filled, learned = (np.count_nonzero(m._model.links.array["item"]) for m in (model, afresh))
    assert filled == pytest.approx(learned, rel=0.2) and learned > 100


def test_the_folder_opens_for_a_learner_and_a_worker(pipeline):
    assert_as_written(pipeline.model(), "folder")
    loaded = load(pipeline.store, Predictor.restore)
    assert loaded.damage is None and loaded.change_bytes
    assert_as_written(loaded.model, "folder")


@pytest.mark.parametrize("start", ["folder", "backup"])
def test_learning_goes_on_as_if_from_the_start(pipeline, tmp_path, start):
    if start == "backup":
        command("restore", FOLDER / "model.backup", "--force", *pipeline.store_options)
    pipeline.learner(erase_within=1e12)  # a purge would add an event
    total = sum(map(len, LOTS))
    pipeline.learned(total)
    with closing(embedded_in(tmp_path / "anew")) as anew:
        anew.publish([event for lot in LOTS for event in lot])
        anew.learner()
        anew.learned(total)
        model, reference = pipeline.model(), anew.model()
    assert contents(model) == contents(reference)
    assert not model.predict(ERASED, "i1").known_user
    assert np.abs(predictions(model) - predictions(reference)).mean() < 0.15


def arrays(name):
    with np.load(FOLDER / name) as file:
        return dict(file)


def assert_answers_as_written(model, name):
    expected, given = (
        json.loads((FOLDER / "expected-models.json").read_text())[name],
        answers(model),
    )
    assert (given["counts"], given["ratings"]) == (expected["counts"], expected["ratings"])
    # The release had seven more weights, which added nothing to its accuracy.
    gaps = np.abs(np.subtract(given["predictions"], expected["predictions"]))
    assert gaps.mean() < 0.02 and gaps.max() < 0.06


OPENERS = {
    "pickle": lambda: pickle.loads(lzma.decompress((FOLDER / "model.pickle.xz").read_bytes())),
    "arrays": lambda: Recommender.restore(arrays("snapshot.npz")),
    "worker": lambda: Predictor.restore(for_workers(arrays("snapshot.npz"))),
}


@pytest.mark.parametrize("form", OPENERS)
def test_a_model_of_a_program_opens_with_its_buried_ratings_in_reach(form):
    model = OPENERS[form]()
    assert_answers_as_written(model, "model")
    assert len(model.predict("viewer", "i9", explain=True).because) == 5


def test_an_opened_model_keeps_its_erasures_and_can_take_its_ratings_back():
    model = Recommender.restore(OPENERS["pickle"]().snapshot())
    assert not model.predict("only-removed", "i1").known_user
    model.learn("u59", "i1", 5, RATINGS[0]["timestamp"])
    assert model.ratings("u59") == []
    users = [f"u{n}" for n in range(60)]
    assert model.counts().users == 1 + sum(bool(model.ratings(user)) for user in users)
    for user in users[1:]:
        for rating in model.ratings(user):
            model.unrate(user, rating.item)
    assert model.counts().ratings == len(model.ratings("u0")) + 5
    assert np.abs(model.snapshot()["items"]["features"]["bias"]).max() < 1


def test_a_redis_chain_opens_for_a_learner_and_a_worker(private_redis):
    url = private_redis().url
    with Redis.from_url(url) as redis:
        stored = msgspec.msgpack.decode(lzma.decompress((FOLDER / "redis.msgpack.xz").read_bytes()))
        for key, kind, value in stored:
            if kind == b"stream":
                for number, fields in value:
                    redis.xadd(key, fields, number)
            else:
                redis.set(key, value) if kind == b"string" else redis.sadd(key, *value)
    with open_store(StoreSettings(url, model=REDIS_MODEL)) as store:
        for loaded in (
            load(store, Predictor.restore),
            load(store, Recommender.restore, learner=True),
        ):
            assert loaded.damage is None and loaded.change_bytes
            assert_answers_as_written(loaded.model, "redis")


def test_a_worker_follows_a_learner_that_upgrades_the_model():
    worker, learner = OPENERS["worker"](), OPENERS["arrays"]()
    for event in RATINGS[:20]:
        learner.unrate(event["user"], event["item"])
        worker.apply(for_workers(learner.take_changes()))
    assert (answers(worker), worker.counts()) == (answers(learner), learner.counts())


def test_fields_load_by_name_and_a_newer_format_is_refused():
    model = learned_in_process(RATINGS)
    snapshot = model.snapshot()
    for name in ("users", "items", "slots", "totals"):
        fields = snapshot[name].dtype.names[::-1]
        turned = np.zeros(snapshot[name].shape, [(f, snapshot[name].dtype[f]) for f in fields])
        for field in fields:
            turned[field] = snapshot[name][field]
        snapshot[name] = turned
    assert answers(Recommender.restore(snapshot)) == answers(model)
    with pytest.raises(StreamrecError, match="Upgrade"):
        Recommender.restore(snapshot | {"format": snapshot["format"] + 1})


def assert_sound(model):
    assert not model.drift().runaway
    sound = learned_in_process(RATINGS)
    pairs = [[event[field] for event in RATINGS] for field in ("user", "item")]
    ours, theirs = (
        np.array([(p.rating, p.std) for p in m.predict_many(*pairs)]) for m in (model, sound)
    )
    assert (np.abs(ours - theirs).mean(axis=0) < 0.15).all()


def test_a_model_that_has_run_away_says_so_and_recovers_when_it_learns():
    model = Recommender.restore(arrays("runaway.npz"))
    assert model.drift().runaway and model.predict("u1", "i1").std > 100
    model.learn("ann", "i3", 3)
    assert_sound(model)


def test_a_model_that_runs_away_in_any_other_way_recovers_at_its_next_refit():
    snapshot = learned_in_process(RATINGS).snapshot()
    snapshot["learned"]["noise"], snapshot["users"]["bias"][1:9] = 1e6, 1e4
    model, refits = Recommender.restore(snapshot), snapshot["totals"]["refits"]
    assert model.drift().runaway
    while model.counts().refits == refits:
        model.interact(f"viewer{model.counts().events}", "i1")
    assert not model.drift().runaway and model.predict("u1", "i1").std < 1.5


def test_a_worker_names_a_runaway_model_until_a_learner_has_mended_it(streamrec, tmp_path):
    snapshot = arrays("runaway.npz")
    with closing(embedded_in(tmp_path / "data")) as pipeline:
        pipeline.store.acquire("release", 60)
        with closing(ChainWriter(pipeline.store, "release")) as writer:
            writer.replace(Header(events=int(snapshot["totals"]["events"])), snapshot)
        pipeline.store.release("release")
        site = Site.start(streamrec, "serve", *pipeline.options)
        assert "run away" in site.client.status().problem
        assert site.metric("model_runaway") == 1
        pipeline.learner()
        pipeline.wait_until(lambda: site.client.status().problem is None)
        assert site.metric("model_runaway") == 0
        assert site.client.predict("u1", "i1").std < 1.5


def test_a_pickled_thin_svd_opens_and_goes_on():
    """It was made from this matrix at rank 3, and had 2 added to one cell."""
    svd, matrix = (
        pickle.loads((FOLDER / "thin-svd.pickle").read_bytes()),
        np.arange(12.0).reshape(4, 3) ** 2,
    )
    svd.add_to_cell(1, 1, -2.0)
    u, s, vt = svd.factors()
    assert u * s @ vt == pytest.approx(matrix, abs=1e-8)
