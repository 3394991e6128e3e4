"""`together` on online-retail: finding one item hidden from each later order."""

import click
import numpy as np

from benchmarks import data
from benchmarks.table import print_table, verdict
from streamrec import Recommender
from streamrec.evaluation.ratings import Ids
from streamrec.events.columns import slice_batch

LENGTH = 10
SMALL, LARGE = 5, 20  # items in a basket
SHRINKS = 0, 3, 10, 30, 100  # are added to a candidate's audience; each peer shows its best
OURS = "`together`"


class Cosine:
    """Exact and up to date, over customers or over orders, and summed over the whole basket."""

    def __init__(self, items):
        self.shared, self._had = np.zeros((items, items), np.float32), {}

    def learn(self, group, items):
        before = self._had.get(group, items[:0])
        new = np.setdiff1d(items, before)
        self._had[group] = both = np.concatenate([before, new])
        self.shared[np.ix_(new, both)] += 1
        self.shared[np.ix_(before, new)] += 1

    def scores(self, basket):
        counts = np.maximum(self.shared.diagonal(), 1)
        sums = 1 / np.sqrt(counts[basket]) @ self.shared[basket]
        return {shrink: sums / np.sqrt(counts + shrink) for shrink in SHRINKS}


def is_listed(scores, basket, hidden):
    """A tie goes to the peer."""
    ahead = np.count_nonzero(np.delete(scores, basket) > scores[hidden])
    return scores[hidden] > 0 and ahead < LENGTH


def order_bounds(events):
    users, times = np.array(events.users), events.timestamps
    starts = 1 + np.flatnonzero((users[1:] != users[:-1]) | (times[1:] != times[:-1]))
    return zip([0, *starts.tolist()], [*starts.tolist(), len(events)], strict=True)


def hits(events):
    """For each order of the second half, its basket's size, and who listed the hidden item."""
    ids, model, random = Ids(events.items), Recommender(), np.random.default_rng(0)
    rows, learned = ids.rows(events.items), 0
    by_customer, by_order = Cosine(len(ids)), Cosine(len(ids))
    model.learn_batch(data.catalogue(data.RETAIL))
    for start, stop in order_bounds(events):
        user, items = events.users[start], random.permutation(np.unique(rows[start:stop]))
        if start >= len(events) // 2 and len(items) > 1:
            model.learn_batch(slice_batch(events, learned, start))
            hidden, basket, learned = items[0], items[1:], start
            names = [ids.names[row] for row in basket]
            lists = {
                OURS: model.together(names, LENGTH),
                f"{OURS}, told the customer": model.together(
                    names, LENGTH, user=user, include_seen=True
                ),
            }
            found = {
                (name, 0): ids.names[hidden] in [entry.item for entry in listed]
                for name, listed in lists.items()
            }
            for name, peer in (("orders", by_order), ("customers", by_customer)):
                for shrink, scores in peer.scores(basket).items():
                    found[f"Cosine over {name}", shrink] = is_listed(scores, basket, hidden)
            found["Best sellers", 0] = is_listed(by_order.shared.diagonal(), basket, hidden)
            yield len(basket), found
        by_customer.learn(user, items)
        by_order.learn(start, items)


def measure(events):
    """Each method's hit rate: over all baskets, with its error, and over small and large ones."""
    sizes, cases = zip(*hits(events), strict=True)
    sizes, best = np.array(sizes), {}
    for name, setting in cases[0]:
        found = np.array([case[name, setting] for case in cases])
        error = found.std() / len(found) ** 0.5
        row = [found.mean(), error, found[sizes <= SMALL].mean(), found[sizes > LARGE].mean()]
        best[name] = max(best.get(name, row), row)
    return best, len(cases)


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on the first orders.")
def main(quick):
    events = data.public(data.RETAIL)
    rates, count = measure(data.first(events, 40_000) if quick else events)
    rows = []
    for name, row in rates.items():
        is_beaten = None if name.startswith(OURS) else verdict(rates[OURS][0] > row[0])
        rows.append([name, *(f"{rate:.3f}" for rate in row), is_beaten])
    header = ["Method", "All", "Error", f"Up to {SMALL} items", f"Over {LARGE}", "Beaten"]
    print_table(header, rows, f"Share of {count:,} hidden items in the top {LENGTH}")


if __name__ == "__main__":
    main()
