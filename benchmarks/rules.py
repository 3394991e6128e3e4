"""A top 10 under a three-clause `where`, while attributes change, against the unfiltered one."""

from collections import Counter
from time import process_time

import click
import numpy as np

from benchmarks import data
from benchmarks.table import print_table, ratio, verdict
from streamrec import Recommender
from streamrec.events.columns import batch_from_events
from streamrec.events.schema import Event
from streamrec.model.rules.checking import rules_of

QUERIES, FIRST_SIGHTS = 1000, 20
REGIONS = "de", "fr", "uk", "us"
_AT_ONCE = 50_000


def any_attributes(random):
    draws = random.random(3 + len(REGIONS)).tolist()
    return {
        "in_stock": draws[0] < 0.9,
        "price": round(100 * draws[1], 2),
        "brand": f"brand {int(1000 * draws[2])}",
        "regions": tuple(one for one, draw in zip(REGIONS, draws[3:], strict=True) if draw < 0.8),
    }


def new_shop(items, random):
    events, model = data.long_tailed(max(3 * items, 500_000), items=items), Recommender()
    model.learn_batch(events)
    names = [name for name, _ in Counter(events.items).most_common()]
    for start in range(0, items, _AT_ONCE):
        described = [
            Event("item", item=name, attributes=any_attributes(random) | {"sales_rank": rank})
            for rank, name in enumerate(names[start : start + _AT_ONCE], start)
        ]
        model.learn_batch(batch_from_events(described))
    # Drawn by rating, so that users with long histories ask as often as they would.
    return model, [events.users[at] for at in random.integers(len(events), size=QUERIES)]


def microseconds(model, users, conditions, random):
    """One item changes before each query, as with 1,000 changes and 1,000 queries a second."""
    spent, items = 0.0, model.counts().items
    for user, where in zip(users, conditions, strict=False):
        model.describe(f"item-{random.integers(items)}", attributes=any_attributes(random))
        began = process_time()
        listed = model.recommend(user, where=where)
        spent += process_time() - began
        assert len(listed) == 10
    return spent / min(len(users), len(conditions)) * 1e6


def measure(items):
    random = np.random.default_rng(0)
    model, users = new_shop(items, random)

    def in_stock(name, operator, bound):
        return {"in_stock": True, "regions": "de", name: {operator: bound}}

    def usual(where):
        return min(microseconds(model, users, [where] * QUERIES, random) for _ in range(3))

    yield ["No `where`", None, unfiltered := usual(None), None, None, None]
    for label, name, operator, bound in (
        ("Half", "price", "$lte", 69.4),
        ("0.1%", "price", "$lte", 0.135),
        ("2%", "price", "$lte", 2.77),
        ("The least popular half", "sales_rank", "$gte", 0.306 * items),
    ):
        where = in_stock(name, operator, bound)
        kept = np.bitwise_count(
            model._matcher.matching(rules_of({"where": where}).where).view("u8")
        )
        cost = usual(where)
        new = [in_stock(name, operator, bound + (1 + step) / 1e6) for step in range(FIRST_SIGHTS)]
        first = microseconds(model, users, new, random)
        is_met = verdict(cost <= 3 * unfiltered)
        yield [label, int(kept.sum()), cost, ratio(cost / unfiltered), is_met, first]


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on a smaller shop.")
def main(quick):
    items = 30_000 if quick else 10**6
    header = ["Keeps", "Items", "µs", "Ratio", "At most 3×", "µs with a clause never seen"]
    print_table(header, measure(items), f"Top 10 of {items:,} items")


if __name__ == "__main__":
    main()
