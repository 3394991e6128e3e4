"""A log, a store and learners between them, with the model that they should arrive at."""

import json
import threading
from dataclasses import replace

import numpy as np

from streamrec import Recommender
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import latest_header, load
from streamrec.errors import StreamrecError, Unavailable
from streamrec.learner.learner import run
from streamrec.log.offsets import lag
from streamrec.log.opening import open_log
from tests.log.helpers import open_reader, read_values
from tests.services.waiting import wait_for

START = 1_700_000_000


def ratings(count, users=300, items=200, seed=0):
    """Half-star ratings from planted tastes. A longer list begins with the shorter one."""
    who, what, noise, tastes = np.random.default_rng(seed).spawn(4)
    rows, columns = who.integers(users, size=count), what.integers(items, size=count)
    p, q = tastes.normal(size=(users, 3)), tastes.normal(size=(items, 3))
    values = 3.2 + 0.5 * np.vecdot(p[rows], q[columns]) + noise.normal(0, 0.4, count)
    stars = (np.round(2 * values) / 2).clip(1, 5)
    return [
        {"user": f"u{user}", "item": f"i{item}", "rating": rating, "timestamp": START + at}
        for at, (user, item, rating) in enumerate(
            zip(rows.tolist(), columns.tolist(), stars.tolist(), strict=True)
        )
    ]


def learned_in_process(events, settings=None):
    model = Recommender(settings)
    model.learn_many(*([event[field] for event in events] for field in events[0]))
    return model


PAIRS = [(f"u{user}", f"i{item}") for user in range(0, 300, 7) for item in range(0, 200, 19)]


def predictions(model):
    return np.array([one.rating for one in model.predict_many(*zip(*PAIRS, strict=True))])


def served_predictions(client):
    answer = client.predict_many(PAIRS)
    return np.array([one.rating for one in answer.predictions])


def assert_same(model, reference):
    assert model.counts() == reference.counts()
    assert np.abs(predictions(model) - predictions(reference)).max() < 1e-4


def write_csv(path, events):
    lines = [",".join(events[0]), *(",".join(map(str, event.values())) for event in events)]
    path.write_text("\n".join(lines))
    return path


class Learner:
    """On a thread, which costs much less than a process."""

    def __init__(self, settings):
        self.error = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(settings,), daemon=True)
        self._thread.start()

    def _run(self, settings):
        try:
            run(settings, self._stop)
        except Exception as error:
            self.error = error

    def refusal(self):
        """The message with which it ends by itself."""
        self._thread.join(120)
        error, self.error = self.error, None
        assert isinstance(error, StreamrecError), error
        return str(error)

    def stop(self):
        self._stop.set()
        self._thread.join(120)
        assert not self._thread.is_alive()
        self.check()

    def check(self):
        if self.error:
            raise self.error


class Pipeline:
    def __init__(self, settings):
        self.settings = settings
        self.topic = settings.log.topics[0]
        self.log, self.store = open_log(settings.log), open_store(settings.store)
        self.learners = []

    @property
    def store_options(self):
        store = self.settings.store
        redis = ["--redis", store.redis] if store.redis else []
        return ["--data", store.data, "--model", store.model, *redis]

    @property
    def log_options(self):
        kafka = self.settings.log.kafka
        brokers = ["--kafka", kafka.servers, "--kafka-timeout", kafka.timeout] if kafka else []
        return ["--data", self.settings.log.data, "--topic", self.topic, *brokers]

    @property
    def options(self):
        """The same pipeline, for a command."""
        return [*self.log_options, *self.store_options]

    def publish(self, events, topic=None):
        """Dictionaries go as JSON, keyed by user; bytes go as they are."""
        keys = [str(e.get("user")).encode() if isinstance(e, dict) else b"k" for e in events]
        values = [json.dumps(e).encode() if isinstance(e, dict) else e for e in events]
        if len(events) < 2000:
            return self.log.append(topic or self.topic, keys, values)
        return self.log.append_chunks(topic or self.topic, [(keys, values)])

    def learner(self, **changes):
        self.learners.append(Learner(replace(self.settings, **changes)))
        return self.learners[-1]

    def wait_until(self, condition, what=None):
        def checked():
            for learner in self.learners:
                learner.check()
            return condition()

        return wait_for(checked, what or condition, ignoring=Unavailable, interval=0.02)

    def header(self):
        return latest_header(self.store)

    def learned(self, events):
        """Wait until the store holds so many events, and return its header."""

        def reached():
            header = self.header()
            return header if header and header.events >= events and header.lag == 0 else None

        header = self.wait_until(reached, f"{events} events")
        assert header.events == events
        return header

    def drained(self):
        """The model, once it has read all that the topic holds now."""
        ends = {self.topic: self.log.describe([self.topic])[self.topic].ends}
        self.wait_until(lambda: (header := self.header()) and not lag(header.offsets, ends))
        return self.model()

    def model(self):
        loaded = load(self.store, Recommender.restore, learner=True)
        assert loaded.damage is None
        return loaded.model

    def holds_exactly(self, events):
        self.learned(len(events))
        model = self.model()
        assert_same(model, learned_in_process(events, model.settings))

    def rejections(self, count):
        with open_reader(self.log, self.settings.log.rejected_topic) as reader:
            return [json.loads(value) for value in read_values(reader, count)]

    def close(self):
        for learner in self.learners:
            learner.stop()
        self.log.close()
        self.store.close()
