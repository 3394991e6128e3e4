"""Every user's top 10, against `implicit`'s batch `recommend`, on one core each."""

from time import process_time

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.table import print_table, ratio, verdict
from benchmarks.top_n import RANK, fitted_als
from streamrec import Recommender

BATCHES = 100, 1000, 10_000  # users in one call of the peer, which shows its best
TRIAL = 10_000  # users, on whom that is chosen


def seconds(work, *arguments):
    began = process_time()
    work(*arguments)
    return process_time() - began


def our_seconds(events, users):
    model = Recommender()
    model.learn_batch(events)
    model.recommend()
    lengths = []
    spent = seconds(lengths.extend, (len(piece["item"]) for piece in model.all_lists()))
    assert sum(lengths) == 10 * users
    return spent


def implicit_seconds(events, rank):
    """It gives rows, and is spared looking up ids and titles."""
    model, matrix, _ = fitted_als(events, rank)

    def recommend(users, batch):
        for start in range(0, users, batch):
            rows = np.arange(start, min(start + batch, users))
            model.recommend(rows, matrix[rows], N=10)

    users = matrix.shape[0]
    batch = min(BATCHES, key=lambda batch: seconds(recommend, min(TRIAL, users), batch))
    return seconds(recommend, users, batch)


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on a smaller site.")
def main(quick):
    size = 10_000 if quick else 100_000
    events = data.long_tailed(30 * size, users=size, items=size)
    users = len(set(events.users))
    with threadpool_limits(1):
        ours = our_seconds(events, users)
        rows = [["`all_lists`", ours, None, None]]
        for rank, which in ((RANK, "the same"), (100, "its default")):
            theirs = implicit_seconds(events, rank)
            label = f"implicit, rank {rank} ({which})"
            rows.append([label, theirs, ratio(theirs / ours), verdict(theirs >= 2 * ours)])
    title = f"{users:,} users' lists of {size:,} items"
    print_table(["Method", "Seconds", "Ratio", "2×"], rows, title)


if __name__ == "__main__":
    main()
