"""The part of `streamrec evaluate` that scores lists: which protocols run, and their tables."""

from typing import TYPE_CHECKING, Any

from streamrec.cli.output import notice, print_line, print_table, progress
from streamrec.errors import InvalidInput

if TYPE_CHECKING:
    from streamrec.evaluation.orders import Orders
    from streamrec.evaluation.ranking import RankingScore
    from streamrec.events.batch import EventBatch
    from streamrec.model.settings import ModelSettings

_NO_RETURN = "no customer orders again in the second half of the stream"
_WHY_ORDERS = (
    "These events are orders, so go by this table. The one below also asks between the\n"
    "lines of an order, when part of it is known, which flatters the methods that use it."
)


def score_lists(
    events: "EventBatch", as_orders: bool | None, queries: int, seed: int, settings: "ModelSettings"
) -> dict[str, Any]:
    """`next_order` on order data, and `ranking`. With `as_orders` None, the events decide."""
    from streamrec.evaluation.next_order import rank_orders
    from streamrec.evaluation.orders import Orders
    from streamrec.evaluation.rankers import default_rankers, order_rankers
    from streamrec.evaluation.ranking import Activity, rank

    activity, result = Activity(events), {}
    orders = Orders(activity)
    if _are_orders(orders) if as_orders is None else as_orders:
        if len(steps := orders.queries(queries, seed)):
            rankers = order_rankers(activity, settings, progress)
            result["next_order"] = _entry(len(steps), rank_orders(orders, steps, rankers, progress))
        elif as_orders:
            raise InvalidInput(
                f"there is no next order to score: {_NO_RETURN}. An order is one user's "
                "interactions with one timestamp, so the file needs times, and no ratings"
            )
        else:
            notice(f"These events are orders, but no next order is scored: {_NO_RETURN}.")
    try:
        steps = activity.queries(queries, seed)
    except InvalidInput:
        # Customers who only ever order the same again still have next orders.
        if result:
            return result
        raise
    rankers = default_rankers(activity, settings, progress)
    return result | {"ranking": _entry(len(steps), rank(activity, steps, rankers, progress))}


def print_lists(result: dict[str, Any]) -> None:
    if orders := result.get("next_order"):
        _print(orders, "Next order", "a returning customer's order, repeats allowed")
    if ranking := result.get("ranking"):
        for line in _WHY_ORDERS.splitlines() if orders else ():
            print_line(line)
        _print(ranking, "Ranking", "an item the user then liked")


def _are_orders(orders: "Orders") -> bool:
    if not orders.fill_the_stream():
        return False
    if orders.are_coarsely_dated():
        notice(
            "The times are whole days or hours, too coarse to show orders. "
            "If a user's events with one time are an order, add --orders."
        )
        return False
    return True


def _entry(queries: int, scores: "dict[str, RankingScore]") -> dict[str, Any]:
    from streamrec.evaluation.ranking import LIST_LENGTH

    methods = {name: score._asdict() for name, score in scores.items()}
    return {"queries": queries, "n": LIST_LENGTH, "methods": methods}


def _print(entry: dict[str, Any], protocol: str, moment: str) -> None:
    rows = [
        (
            name,
            f"{score['ndcg']:.4f}",
            f"±{score['ndcg_error']:.4f}",
            f"{score['hit_rate']:.1%}",
            f"{score['coverage']:.1%}",
            score["seconds"],
        )
        for name, score in entry["methods"].items()
    ]
    print_line()
    print_table(
        ("Method", f"NDCG@{entry['n']}", "Error", "Hit rate", "Coverage", "Seconds"),
        rows,
        f"{protocol}: {entry['queries']:,} lists, each asked before {moment}",
    )
