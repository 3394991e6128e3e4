import signal
import threading
from contextlib import contextmanager

import numpy as np

from streamrec.events.batch import Description, EventBatch, Kind
from streamrec.model.recommender import Recommender

START = 1_700_000_000.0


def mixed_events(count, seed=0, users=40, items=60):
    """Every kind of event, with repeats, late arrivals and missing timestamps."""
    random = np.random.default_rng(seed)
    shares = np.array([700, 60, 200, 30, 4, 4, 1.0])
    kinds = random.choice(len(shares), count, p=shares / shares.sum()).astype(np.uint8)
    times = START + np.arange(count) * 10.0 - random.choice([0, 0, 0, 500], count)
    times[random.random(count) < 0.05] = np.nan
    described = {
        int(at): Description(f"Film {at % 9}x", (f"tag{at % 5}",), bool(at % 7 == 0))
        for at in np.flatnonzero(kinds == Kind.ITEM)
    }
    return EventBatch(
        kinds,
        [f"u{n}" for n in random.integers(users, size=count)],
        [f"i{n}" for n in random.integers(items, size=count)],
        random.integers(1, 6, count).astype(float),
        times,
        described,
    )


def two_genres(users=120, seed=0, **settings):
    """Half the users watch and like `space-*`, the others `love-*`; a few stray and dislike."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        own, other = ("space", "love") if user % 2 else ("love", "space")
        generosity, strays = random.normal(0, 0.4), random.binomial(11, 0.15)
        for at, item in enumerate(random.choice(20, 11, replace=False)):
            genre, stars = (other, 1.7) if at < strays else (own, 4.1)
            rating = np.clip(round(stars + generosity + random.normal(0, 0.4)), 1, 5)
            rows.append((f"u{user}", f"{genre}-{item}", rating))
    rows = [rows[at] for at in random.permutation(len(rows))]
    model = Recommender(**settings)
    model.learn_many(*map(list, zip(*rows, strict=True)), START + np.arange(len(rows)))
    return model


def answers(model, users=40, items=60):
    """Everything that a model says, to compare with another's."""
    names = [f"u{n}" for n in range(users)]
    pairs = [(user, f"i{n}") for user in names for n in range(0, items, 7)]
    return (
        model.predict_many(*map(list, zip(*pairs, strict=True))),
        [model.recommend(user, 5) for user in names],
        [model.ratings(user) for user in names],
        [model.similar(f"i{n}", 3) for n in range(0, items, 5)],
        model.counts(),
        model.drift(),
    )


def for_workers(state):
    return {name: array for name, array in state.items() if not name.startswith("learner.")}


@contextmanager
def interrupted_after(seconds):
    """Ctrl-C, as the main thread gets it. With 0 seconds it never comes."""
    before = signal.signal(signal.SIGPROF, signal.default_int_handler)
    timer = threading.Timer(
        seconds, signal.pthread_kill, (threading.main_thread().ident, signal.SIGPROF)
    )
    try:
        if seconds:
            timer.start()
        yield
    finally:
        signal.signal(signal.SIGPROF, lambda *_: None)
        timer.cancel()
        if timer.ident:
            timer.join()
        signal.signal(signal.SIGPROF, before)
