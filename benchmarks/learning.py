"""Learning in one process, against River and Vowpal Wabbit; and one revision against LAPACK."""

import tempfile
from pathlib import Path
from time import perf_counter

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.drain_peers import VW_OPTIONS, river_model
from benchmarks.table import print_table, ratio, verdict
from streamrec import Recommender, ThinSVD
from streamrec.model.factors.matrices import TOLERANCE
from streamrec.model.warmup import warm_up

PEER_EVENTS = 200_000  # a peer's cost per event only rises with the stream, so this favours it
REPEATS = 3


def microseconds(run, events):
    """Per event, the best of a few runs; a long stream is run once."""
    columns = events.users, events.items, events.values.tolist(), events.timestamps.tolist()
    return (
        min(run(*columns) for _ in range(1 if len(events) > 2e6 else REPEATS)) / len(events) * 1e6
    )


def timed(work, *arguments):
    began = perf_counter()
    work(*arguments)
    return perf_counter() - began


def each(work, *columns):
    began = perf_counter()
    for row in zip(*columns, strict=True):
        work(*row)
    return perf_counter() - began


def learn_many(*columns):
    return timed(Recommender().learn_many, *columns)


def river_learn(users, items, ratings, _):
    return each(river_model().learn_one, users, items, ratings)


def vw_lines(users, items, ratings):
    return (f"{r} |u {u} |i {i}" for u, i, r in zip(users, items, ratings, strict=True))


def vw_python(users, items, ratings, _):
    from vowpalwabbit import Workspace

    return each(Workspace(VW_OPTIONS).learn, vw_lines(users, items, ratings))


def vw_file(users, items, ratings, _):
    from vowpalwabbit import Workspace

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.vw")
        path.write_text("\n".join(vw_lines(users, items, ratings)))
        return timed(lambda: Workspace(f"{VW_OPTIONS} -d {path}").finish())


def our_loop(*columns):
    model = Recommender()

    def step(user, item, rating, time):
        model.predict(user, item, time)
        model.learn(user, item, rating, time)

    return each(step, *columns)


def river_loop(users, items, ratings, _):
    model = river_model()

    def step(user, item, rating):
        model.predict_one(user, item)
        model.learn_one(user, item, rating)

    return each(step, users, items, ratings)


def compare_batches(streams):
    rows, costs = [], {}
    for name, events in streams.items():
        start = data.first(events, PEER_EVENTS)
        ours = costs[name] = microseconds(learn_many, events)
        river, vw = (microseconds(peer, start) for peer in (river_learn, vw_python))
        file = microseconds(vw_file, data.first(events, 5 * PEER_EVENTS))
        met = verdict(river >= 4 * ours and vw >= 2 * ours)
        peers = (f"{cost:.1f} ({ratio(cost / ours)})" for cost in (river, vw, file))
        rows.append([name, f"{ours:.2f}", *peers, met])
    header = ["Stream", "streamrec", "River", "VW in Python", "VW on a file", "4× River, 2× VW"]
    print_table(header, rows, "learn_many: µs per rating")
    return costs


def compare_loops(streams):
    rows = []
    for name, events in streams.items():
        start = data.first(events, PEER_EVENTS // 2)
        ours, river = microseconds(our_loop, start), microseconds(river_loop, start)
        rows.append(
            [name, f"{ours:.1f}", f"{river:.1f}", ratio(river / ours), verdict(river >= ours)]
        )
    header = ["Stream, first 100,000", "streamrec", "River", "Ratio", "1×"]
    print_table(header, rows, "predict, then learn: µs per rating")


def compare_revision(count):
    events, random = data.long_tailed(2 * count), np.random.default_rng(0)
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in (events.users, events.items))
    svd, ones = ThinSVD(16, TOLERANCE), np.ones(count)
    svd.add_to_cells(rows[:count], columns[:count], ones)
    revision = timed(svd.add_to_cells, rows[count:], columns[count:], ones) / count
    lapack = timed(np.linalg.svd, random.normal(size=(5000, 17, 17))) / 5000
    row = [revision * 1e6, lapack * 1e6, ratio(lapack / revision), verdict(lapack > 25 * revision)]
    print_table(["Guarded revision, k = 16", "SVD of 17×17", "Ratio", "25×"], [row], "µs")


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on short streams.")
def main(quick):
    warm_up()
    sizes = {"20k": 20_000} if quick else {"100k": 10**5, "1M": 10**6, "10M": 10**7}
    streams = {} if quick else {name: data.public(name) for name in data.PUBLIC_SETS}
    streams |= {f"Generated, {name}": data.long_tailed(size) for name, size in sizes.items()}
    with threadpool_limits(1):
        costs = compare_batches(streams)
        compare_loops(dict(list(streams.items())[:3]))
        compare_revision(20_000 if quick else 200_000)
    if not quick:
        growth = costs["Generated, 10M"] / costs["Generated, 1M"]
        row = [ratio(growth), verdict(growth <= 1.5)]
        print_table(["Cost per rating, 10M against 1M", "1.5× at most"], [row])


if __name__ == "__main__":
    main()
