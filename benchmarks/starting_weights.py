"""Learn the weights that a new model's network starts from, and write them into the package.

Only the first half of each set is used. Every reported figure is of a second half.
"""

import json
from pathlib import Path

import click
import numpy as np

from benchmarks import data
from benchmarks.data import DIGINETICA, MOVIELENS, MOVIETWEETINGS, RETAIL
from streamrec import Recommender
from streamrec.evaluation.rankers import Served
from streamrec.evaluation.ranking import Activity
from streamrec.events.batch import Kind
from streamrec.linalg.network import Alternative, score_and_learn
from streamrec.model.clock import VISIT_PAUSE
from streamrec.model.ranking.features import FEATURES
from streamrec.model.ranking.interests import EXPERTS
from streamrec.model.ranking.stored_network import STARTING_WEIGHTS, stored_experts

SETS = MOVIELENS, MOVIETWEETINGS, RETAIL, DIGINETICA
_ROUNDS, _FIRST_RATE, _LAST_RATE = 30, 0.0012, 0.00007
_RARE = 0.0005  # the share of chosen items that may lie outside each end of a feature's range


def streams():
    """Each set in the forms that sites send: events, perhaps a catalogue, and a share."""
    for name in SETS:
        events = data.public(name)
        events = data.first(events, len(events) // 2)
        if name == DIGINETICA:
            yield events, None, 2.0
        else:
            yield events, None, 1.0
            yield events, data.catalogue(name), 1.0
        if name in (MOVIELENS, MOVIETWEETINGS):
            yield data.as_interactions(events), None, 0.25
        yield data.without_timestamps(data.first(events, 50_000)), None, 0.15


def sampled_steps(activity, count, random):
    """Liked items, with the first of a visit as likely as all its others together."""
    events = activity.events
    is_liked = (events.kinds == Kind.INTERACT) | (events.values >= np.median(events.values))
    order = np.argsort(activity.users, kind="stable")
    begins = np.ones(len(order), bool)
    begins[order[1:]] = (np.diff(activity.users[order]) > 0) | (
        np.diff(events.timestamps[order]) > VISIT_PAUSE
    )
    is_return = begins.copy()
    is_return[np.unique(activity.users, return_index=True)[1]] = False
    odds = is_liked * np.where(is_return, min(1 / begins.mean(), 20), 1)
    count = min(count, is_liked.sum())
    return np.sort(random.choice(len(odds), count, replace=False, p=odds / odds.sum()))


def any_line_of_order(activity, step, random):
    """Before an order, each of its lines is as right an answer as the first."""
    times, earlier = activity.events.timestamps, activity.history(step)
    if activity.events.kinds[step] != Kind.INTERACT or not times[step] > times[earlier[-1:]].sum():
        return step
    lines = np.arange(step, np.searchsorted(times, times[step], "right"))
    return random.choice(lines[activity.users[lines] == activity.users[step]])


def lessons(events, catalogue, count, random):
    """For each sampled choice: its expert, its candidates' features, and which was chosen."""
    served = Served(activity := Activity(events))
    model, ranker = served._model, served._model._ranker
    if catalogue is not None:
        model.learn_batch(catalogue)
    for step in sampled_steps(activity, count, random).tolist():
        served.top(step, 1, include_seen=events.kinds[step] == Kind.INTERACT)
        candidates = ranker.candidates.array[: ranker.count.candidates]
        item = events.items[any_line_of_order(activity, step, random)]
        chosen = np.flatnonzero(candidates == model._item_row(item, -1))
        if len(chosen):
            inputs = ranker.network.alternatives.column(Alternative.inputs)[: len(candidates)]
            yield ranker.interests.situation.expert, inputs.astype(np.float16), int(chosen[0])


def train(expert, all_lessons, random):
    """A row of weights for each feature."""
    trainer = Recommender()._learner.trainer
    network = trainer.network
    stored, weights = stored_experts(network)[expert], network.experts[expert]
    inputs = network.alternatives.column(Alternative.inputs)
    weights.hidden[:], weights.direct[:] = random.normal(0, 0.1, weights.hidden.shape), 0
    chosen = np.array([one[at] for one, at in all_lessons], np.float32)
    others = np.array([one[random.integers(len(one))] for one, _ in all_lessons], np.float32)
    lowest = np.minimum(*(np.quantile(x, _RARE, axis=0) for x in (chosen, others)))
    highest = np.maximum(*(np.quantile(x, 1 - _RARE, axis=0) for x in (chosen, others)))
    order = np.concatenate([random.permutation(len(all_lessons)) for _ in range(_ROUNDS)])
    for number, rate in zip(order, np.geomspace(_FIRST_RATE, _LAST_RATE, len(order)), strict=True):
        one, at = all_lessons[number]
        inputs[: len(one)], weights.lowest[:], weights.highest[:] = one, lowest, highest
        score_and_learn(trainer, expert, len(one), at, rate)
    weights.lowest[:], weights.highest[:] = lowest, highest
    return stored.rows().astype(float).round(3)


@click.command(help=__doc__)
@click.option("--lessons", "count", default=28_000, show_default=True, help="For each stream.")
def main(count):
    random = np.random.default_rng(0)
    all_lessons = [
        lesson
        for events, catalogue, share in streams()
        for lesson in lessons(events, catalogue, int(count * share), random)
    ]
    parts = []
    for expert, name in enumerate(EXPERTS):
        own = [lesson[1:] for lesson in all_lessons if lesson[0] == expert]
        print(f"{name}: {len(own):,} lessons")
        rows = zip(FEATURES, train(expert, own, random).tolist(), strict=True)
        lines = (f'"{feature}": {json.dumps(row, separators=(",", ":"))}' for feature, row in rows)
        parts.append(f'"{name}": {{\n' + ",\n".join(lines) + "\n}")
    Path(str(STARTING_WEIGHTS)).write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
