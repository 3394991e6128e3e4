"""The exact top 10 of many items, against `implicit`'s `recommend` at the same rank."""

from time import perf_counter

import click
import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.table import print_table, ratio, verdict
from streamrec import ModelSettings, Recommender
from streamrec.evaluation.ratings import Ids

QUERIES = 1000
RANK = ModelSettings().activity_rank + ModelSettings().taste_rank


def microseconds(ask, arguments):
    """Per call, the best of three rounds."""
    rounds = []
    for _ in range(3):
        began = perf_counter()
        for argument in arguments:
            ask(argument)
        rounds.append(perf_counter() - began)
    return min(rounds) / len(arguments) * 1e6


def fitted_als(events, rank):
    user_ids, item_ids = Ids(events.users), Ids(events.items)
    cells = user_ids.rows(events.users), item_ids.rows(events.items)
    matrix = sparse.csr_matrix((np.ones(len(events), np.float32), cells))
    model = AlternatingLeastSquares(rank, iterations=2, random_state=0, num_threads=1)
    model.fit(matrix, show_progress=False)
    return model, matrix, user_ids


def implicit_microseconds(events, users):
    """With each user's row cut out beforehand, and with no ids to look up."""
    model, matrix, user_ids = fitted_als(events, RANK)
    asked = [(row, matrix[row]) for row in user_ids.rows(users).tolist()]
    return microseconds(lambda pair: model.recommend(*pair, N=10), asked)


def measure(items):
    events = data.long_tailed(max(3 * items, 500_000), items=items)
    model, random = Recommender(), np.random.default_rng(0)
    model.learn_batch(events)
    # Drawn by rating, so that users with long histories ask as often as they would.
    users = [events.users[at] for at in random.integers(len(events), size=QUERIES)]
    ours, theirs = microseconds(model.recommend, users), implicit_microseconds(events, users[:300])
    similar = microseconds(model.similar, events.items[:100])
    return [items, ours, theirs, ratio(theirs / ours), verdict(theirs >= 2 * ours), similar]


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on the smallest size.")
def main(quick):
    with threadpool_limits(1):
        rows = [measure(items) for items in (10**4, 10**5, 10**6)[: 1 if quick else 3]]
    header = ["Items", "`recommend`", "implicit", "Ratio", "2×", "`similar`"]
    print_table(header, rows, "Top 10: µs per query")


if __name__ == "__main__":
    main()
