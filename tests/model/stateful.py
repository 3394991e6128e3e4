"""Drive a model and a plain reference with the same random life, and compare them throughout.

`python -m tests.model.stateful EVENTS SEED...` runs it; `test_stateful.py` does with bounds checks.
"""

import math
import pickle
import signal
import sys
from contextlib import suppress

import numpy as np

from streamrec import ModelSettings, Recommender
from streamrec.events.batch import Description, EventBatch, Kind
from streamrec.model.learning import upkeep
from streamrec.model.predictor import Predictor
from tests.model.helpers import START, for_workers, interrupted_after
from tests.model.reference import Reference

YEAR = 365 * 86_400
# In standard deviations of the ratings, between the model and one that learned only what it holds.
TYPICAL_GAP, WORST_GAP = 0.2, 1.0


class Life:
    def __init__(self, seed, events):
        self.random = random = np.random.default_rng(seed)
        self.users, self.items = 60 + events // 400, 40 + events // 4000
        self.generosity, self.quality = (
            random.normal(0, 0.5, self.users),
            random.normal(0, 0.5, self.items),
        )
        self.has_wrong_clocks = seed % 3 == 0  # the reference could not date an untimed event then
        self.now = START
        self.model = Recommender(ModelSettings(scale=(1, 5) if seed % 2 else None))
        self.reference = Reference()
        self.chain = [self.model.snapshot()]
        self.worker = Predictor.restore(for_workers(self.chain[0]))

    def time(self):
        self.now += self.random.choice([0.25, 7.0, 600.0]) + 1e-3 * self.random.random()
        chance = self.random.random()
        if chance < 0.05 and not self.has_wrong_clocks:
            return math.nan
        return self.now - (3000 * self.random.random() if chance > 0.9 else 0)

    def event(self, kind, user=None, item=None):
        user = self.random.integers(self.users) if user is None else user
        item = self.random.integers(self.items) if item is None else item
        value = 0.0
        if kind == Kind.RATE:
            wanted = 3.3 + self.generosity[user] + self.quality[item] + self.random.normal(0, 0.6)
            value = min(max(round(wanted), 1), 5)
        elif kind == Kind.INTERACT:
            value = (1.0, 1.0, 5.0, 1e-17, 1e-300, 1e9)[self.random.integers(6)]
        elif kind == Kind.ITEM:
            value = self.random.random() < 0.2
        return kind, f"u{user}", f"i{item}", float(value), self.time()

    def everyday(self, count):
        shares = np.array([600, 120, 230, 30, 900 / self.users**1.2, 600 / self.items**1.3, 0.3])
        shares[Kind.PURGE] *= min(1, 100 / self.users)
        kinds = self.random.choice(len(shares), count, p=shares / shares.sum())
        return [self.event(Kind(kind)) for kind in kinds]

    def unusual(self):
        user, item = self.random.integers(self.users), self.random.integers(self.items)
        match self.random.integers(5):
            case 0 | 1:
                undo = Kind.UNRATE if self.random.random() < 0.7 else Kind.REMOVE_ITEM
                return [self.event(k, user, item) for _ in range(150) for k in (Kind.RATE, undo)]
            case 2:
                kind = Kind.INTERACT if self.random.random() < 0.5 else Kind.UNRATE
                return [(kind, f"u{user}", f"x{n}", 1.0, self.time()) for n in range(1100)]
            case 3 if self.has_wrong_clocks:
                return [(*self.event(Kind.RATE)[:4], self.now + YEAR) for _ in range(32)]
        return [self.event(Kind.RATE, user, item) for _ in range(100)]

    def learn_together(self, events, interrupt=False):
        kinds, users, items, values, times = zip(*events, strict=True)
        described = {
            at: Description(f"Film {item}", (f"tag{len(item)}",), bool(value))
            for at, (kind, _, item, value, _) in enumerate(events)
            if kind == Kind.ITEM
        }
        columns = (
            np.array(kinds, np.uint8),
            list(users),
            list(items),
            np.array(values),
            np.array(times),
        )
        before = self.model.counts().events
        with (
            suppress(KeyboardInterrupt),
            interrupted_after(interrupt * self.random.uniform(1e-5, 3e-3)),
        ):
            self.model.learn_batch(EventBatch(*columns, described))
        for event in events[: self.model.counts().events - before]:
            self.reference.learn(*event)
        if interrupt:  # or the lost events would be a silence, and untimed ones are dated before it
            self.now = min(self.now, max(self.reference.now, START))

    def learn_singly(self, events):
        model = self.model
        for kind, user, item, value, time in events:
            if kind == Kind.ITEM and self.has_wrong_clocks:
                continue
            time = math.nan if kind == Kind.ITEM else time
            self.reference.learn(kind, user, item, value, time)
            time = None if math.isnan(time) else time
            match kind:
                case Kind.RATE:
                    model.learn(user, item, value, time)
                case Kind.UNRATE:
                    model.unrate(user, item, time)
                case Kind.INTERACT:
                    model.interact(user, item, value, time)
                case Kind.ITEM:
                    model.describe(item, hidden=bool(value))
                case Kind.ERASE_USER:
                    model.erase_user(user, time)
                case Kind.REMOVE_ITEM:
                    model.remove_item(item, time)
                case Kind.PURGE:
                    model.purge()

    def commit(self):
        self.chain.append(self.model.take_changes())
        self.worker.apply(for_workers(self.chain[-1]))

    def save_and_load(self):
        self.commit()
        match self.random.integers(4):
            case 0:
                self.model = pickle.loads(pickle.dumps(self.model))
            case 1:
                self.model = Recommender.restore(self.worker.snapshot())
            case _:
                self.model = Recommender.restore(self.chain[0])
                for change in self.chain[1:]:
                    self.model.apply(change)
        self.chain = [self.model.snapshot()]
        self.worker = Predictor.restore(for_workers(self.chain[0]))

    def step(self):
        chance, size = self.random.random(), int(self.random.integers(1, 8 * self.users))
        if chance < 0.1:
            self.save_and_load()
        elif chance < 0.3:
            self.learn_singly(self.everyday(min(size, 300)))
        elif chance < 0.45:
            self.learn_together(self.unusual())
        else:
            self.learn_together(self.everyday(size), interrupt=chance > 0.8)

    def check(self):
        self.commit()  # which refuses a value that is not finite
        model, reference, held = self.model, self.reference, self.reference.held()
        counts, rated = model.counts(), [row for row in held if not row[3]]
        listed = {row[2] for row in held} | reference.described.keys()
        assert (counts.events, counts.ratings, counts.interactions) == (
            reference.events,
            len(rated),
            len(held) - len(rated),
        )
        assert (counts.users, counts.items) == (len({row[1] for row in held}), len(listed))
        users = [f"u{n}" for n in range(self.users)]
        histories = [
            (r.timestamp, u, r.item, False, r.rating) for u in users for r in model.ratings(u)
        ]
        assert sorted(histories) == rated
        assert self.worker.counts() == counts and not model.drift().runaway
        for user in self.random.choice(users, 5).tolist():
            seen = {item for (item, _), (_, value) in reference.by_user[user].items() if value}
            listing = model.recommend(user, len(listed) + 1)
            assert {entry.item for entry in listing} == listed - seen - reference.hidden
            assert all(math.isfinite(entry.score + entry.rating) for entry in listing)
            assert self.worker.recommend(user, explain=True) == model.recommend(user, explain=True)
        return self.gaps() if len(rated) > 500 else (0, 0, 1)

    def gaps(self):
        afresh = Recommender(self.model.settings)
        afresh.learn_batch(events := self.reference.as_events())
        users = [f"u{n}" for n in self.random.integers(self.users, size=500)]
        items = [f"i{n}" for n in self.random.integers(self.items, size=500)]
        ours, theirs = (
            np.array([(p.rating, p.std) for p in model.predict_many(users, items)])
            for model in (self.model, afresh)
        )
        gaps = np.abs(ours - theirs)[:, 0] / events.values[events.kinds == Kind.RATE].std()
        typical, ratio = math.sqrt(np.mean(gaps**2)), np.median(ours[:, 1] / theirs[:, 1])
        assert typical < TYPICAL_GAP and gaps.max() < WORST_GAP, (typical, gaps.max())
        assert 2 / 3 < ratio < 1.5, ratio
        return typical, gaps.max(), max(ratio, 1 / ratio)


def live(seed, events):
    upkeep._IN_BACKGROUND = 1000 if seed % 4 < 2 else 200_000
    life, worst, checked = Life(seed, events), np.zeros(3), 0
    while life.reference.events < events:
        life.step()
        if life.reference.events - checked > events / 25:
            worst, checked = np.maximum(worst, life.check()), life.reference.events
    typical, largest, ratio = np.maximum(worst, life.check())
    print(
        f"seed {seed}: gaps {typical:.3f} typical, {largest:.3f} largest; std within {ratio:.2f}×"
    )


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the run itself swallows KeyboardInterrupt
    for seed in sys.argv[2:]:
        live(int(seed), int(sys.argv[1]))
