"""What the ranking benchmark measures: each task is a stream, a protocol and its targets."""

from functools import partial
from typing import NamedTuple

from benchmarks import data
from benchmarks.data import DIGINETICA, MOVIELENS, MOVIETWEETINGS, RETAIL
from benchmarks.next_click import click_queries, rank_clicks
from streamrec.evaluation.next_order import rank_orders
from streamrec.evaluation.orders import Orders
from streamrec.evaluation.ranking import Activity, rank

NEXT_ITEM, UNRATED, NEXT_CLICK, NEXT_ORDER = "next item", "unrated", "next click", "next order"
_CLICK_CASES = 10_000
_QUICK_EVENTS, _QUICK_QUERIES = 5000, 200


class Task(NamedTuple):
    data: str
    protocol: str = NEXT_ITEM  # UNRATED is NEXT_ITEM with each rating as an interaction

    def __str__(self):
        return self.data if self.protocol == NEXT_ITEM else f"{self.data}, {self.protocol}"


# Required and goal, by the field of the score that they are for.
TARGETS = {
    Task(MOVIELENS): {"ndcg": (0.082, 0.095)},
    Task(MOVIELENS, UNRATED): {},
    Task(MOVIETWEETINGS): {"ndcg": (0.198, 0.210)},
    Task(MOVIETWEETINGS, UNRATED): {},
    Task(RETAIL): {"ndcg": (0.239, 0.265)},
    Task(RETAIL, NEXT_ORDER): {"ndcg": (0.300, 0.340)},
    Task(DIGINETICA): {"ndcg": (0.143, 0.155)},
    Task(DIGINETICA, NEXT_CLICK): {"hit_rate": (57.5, 60.0), "mrr": (20.7, 22.0)},
}
# How many times the best peer's figure streamrec's should be; otherwise, it should lead.
LEADS = {Task(MOVIELENS): 1.5, Task(MOVIETWEETINGS): 1.1}


def prepare(task, queries, quick):
    """The task's stream, its queries, and a function from named rankers to their scores."""
    events = data.public(task.data)
    if quick:
        events = data.first(events, _QUICK_EVENTS)
    activity = Activity(data.as_interactions(events) if task.protocol == UNRATED else events)
    if task.protocol == NEXT_ORDER:
        orders = Orders(activity)
        steps = orders.queries(_QUICK_QUERIES if quick else len(activity))
        return activity, steps, partial(rank_orders, orders, steps)
    if task.protocol == NEXT_CLICK:
        # The test visits end the stream, so a smoke run lets its second half stand in for them.
        tested = data.in_test_visit()[: len(activity)].copy()
        tested[len(activity) // 2 :] |= quick
        steps = click_queries(activity, tested, _QUICK_QUERIES if quick else _CLICK_CASES)
        return activity, steps, partial(rank_clicks, activity, steps)
    steps = activity.queries(_QUICK_QUERIES if quick else queries)
    return activity, steps, partial(rank, activity, steps)
