"""Small seeded streams for the evaluation tests."""

from dataclasses import replace

import numpy as np

from streamrec.evaluation.ratings import Ratings
from streamrec.events.batch import EventBatch, Kind


def events_of(*rows):
    """A batch from (kind, user, item, value) rows, one second apart."""
    kinds, users, items, values = zip(*rows, strict=True)
    times = 1.7e9 + np.arange(len(rows))
    return EventBatch(
        np.array(kinds, np.uint8), list(users), list(items), np.array(values, float), times
    )


def tastes(users=60, items=40, density=0.4, seed=0):
    """(user, item, rating) rows in random order: biases, a rank-2 term and a little noise."""
    random = np.random.default_rng(seed)
    full = 3 + random.normal(0, 0.4, (users, 1)) + random.normal(0, 0.4, items)
    full += random.normal(0, 0.7, (users, 2)) @ random.normal(0, 0.7, (2, items))
    full += random.normal(0, 0.1, full.shape)
    cells = random.permutation(np.argwhere(random.random(full.shape) < density))
    return [(f"u{u}", f"i{i}", round(float(full[u, i]), 3)) for u, i in cells]


def rated(rows):
    return events_of(*((Kind.RATE, *row) for row in rows))


def interactions(rows):
    """A batch from (user, item, seconds after the start) rows."""
    events = events_of(*((Kind.INTERACT, user, item, 1) for user, item, _ in rows))
    return replace(events, timestamps=1.7e9 + np.array([time for *_, time in rows], float))


def table(rows, tags=None):
    return Ratings(*map(list, zip(*rows, strict=True)), tags)


def from_grid(grid):
    """Ratings from a users × items grid in which 0 is an empty cell."""
    return [(u, i, r) for u, row in enumerate(grid) for i, r in enumerate(row) if r]


def write_csv(path, rows, header="user,item,rating"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path
