"""The next-order protocol: before a returning customer's order, ask for ten items, seen or not."""

from collections.abc import Mapping
from functools import partial

from streamrec.evaluation.orders import Orders
from streamrec.evaluation.progress import Progress, silent
from streamrec.evaluation.ranking import LIST_LENGTH, Ranker, RankingScore, ask, score
from streamrec.evaluation.ratings import Rows


def rank_orders(
    orders: Orders, queries: Rows, rankers: Mapping[str, Ranker], progress: Progress = silent
) -> dict[str, RankingScore]:
    """Score each ranker against the whole orders that begin at the steps in `queries`."""
    wanted = [orders.items(step) for step in queries.tolist()]
    scores = {}
    for name, ranker in rankers.items():
        lists = ask(name, partial(ranker.top, include_seen=True), queries, LIST_LENGTH, progress)
        scores[name] = score(orders.activity, lists, wanted)
    return scores
