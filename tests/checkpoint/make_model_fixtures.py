"""The format-1 fixtures of a Redis and of in-process models, from generated data.

Copy this file into a checkout of the release, commit b947668, and there run
`python -m tests.checkpoint.make_model_fixtures REDIS_URL`.
"""

import json
import lzma
import pickle
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
from redis import Redis

from streamrec.checkpoint.settings import StoreSettings
from streamrec.learner.settings import LearnerSettings
from streamrec.log.settings import LogSettings
from tests.checkpoint.make_fixtures import FOLDER, LOTS
from tests.learner.pipeline import Pipeline, learned_in_process, ratings

REDIS_MODEL = "format-1"
RATINGS = ratings(1500, users=60, items=40)
USERS = [*(f"u{n}" for n in range(0, 60, 6)), "viewer", "only-removed"]


def answers(model):
    counts = model.counts()
    return {
        "counts": [counts.events, counts.ratings, counts.interactions, counts.items],
        "ratings": [[[r.item, r.rating, r.timestamp] for r in model.ratings(u)] for u in USERS],
        "predictions": [
            model.predict(u, f"i{n}").rating for u in USERS[:-2] for n in range(0, 40, 5)
        ],
    }


def lived_in():
    """With an erased user, a removed item that is not swept yet, and buried ratings."""
    model = learned_in_process(RATINGS[:1000])
    for n in range(40):
        model.describe(f"i{n}", f"Film {n}", [f"genre{n % 3}"])
    model.learn_many(["viewer"] * 5, [f"i{n}" for n in range(5)], [5] * 5)
    for n in range(1100):
        model.unrate("viewer", f"i{100 + n}")
    for event in RATINGS[1000:]:
        model.learn(*event.values())
    model.interact("u1", "i1", 2)
    model.learn("only-removed", "passing", 2)
    model.remove_item("passing")
    model.erase_user("u59")
    return model


def run_away(cycles):
    model = learned_in_process(RATINGS)
    model.learn("ann", "i1", 4)
    for _ in range(cycles):
        model.learn("ann", "i2", 1)
        model.unrate("ann", "i2")
    return model


def save_redis(url):
    with tempfile.TemporaryDirectory() as folder, Redis.from_url(url) as redis:
        log = LogSettings(data=Path(folder))
        pipeline, sent = Pipeline(LearnerSettings(log, StoreSettings(url, model=REDIS_MODEL))), 0
        learner = pipeline.learner()
        for lot in LOTS[:3]:
            pipeline.publish(lot)
            pipeline.learned(sent := sent + len(lot))
        learner.stop()
        expected = answers(pipeline.model())
        pipeline.close()
        read = {b"string": redis.get, b"set": redis.smembers, b"stream": redis.xrange}
        keys = redis.keys(f"*{REDIS_MODEL}*")
        stored = [(key, redis.type(key), read[redis.type(key)](key)) for key in keys]
    (FOLDER / "redis.msgpack.xz").write_bytes(lzma.compress(msgspec.msgpack.encode(stored)))
    return expected


def main(url):
    model = lived_in()
    np.savez_compressed(FOLDER / "snapshot.npz", **model.snapshot())
    (FOLDER / "model.pickle.xz").write_bytes(lzma.compress(pickle.dumps(model)))
    np.savez_compressed(FOLDER / "runaway.npz", **run_away(80).snapshot())
    expected = {"model": answers(model), "redis": save_redis(url)}
    (FOLDER / "expected-models.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
