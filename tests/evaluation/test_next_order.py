import math
from dataclasses import replace

import numpy as np
import pytest

from streamrec.evaluation.next_order import rank_orders
from streamrec.evaluation.orders import Orders
from streamrec.evaluation.rankers import Served
from streamrec.evaluation.ranking import Activity
from streamrec.events.batch import Kind
from streamrec.model.recommender import Recommender
from tests.evaluation.streams import interactions, write_csv

DAY = 86_400


def shop(time=lambda order: 1001 * order, favourites=3):
    """120 orders by 12 customers in turn, each of that customer's favourites and one other item."""
    return [
        (f"c{order % 12}", item, time(order))
        for order in range(120)
        for item in [*(f"own{order % 12}-{k}" for k in range(favourites)), f"other{order % 17}"]
    ]


def shop_file(tmp_path, rows):
    rows = [(user, item, 1_700_000_000 + time) for user, item, time in rows]
    return write_csv(tmp_path / "orders.csv", rows, "user,item,timestamp")


class Fixed:
    def __init__(self, activity, items):
        self.rows = activity.item_ids.rows(items)

    def top(self, step, n, include_seen):
        assert include_seen
        return self.rows


def test_the_protocol_on_a_worked_example():
    first_half = [("a", "x", 0), ("a", "y", 0), ("b", "z", 1), ("a", "w", 2)] + [("b", "z", 3)] * 2
    second_half = [
        ("b", "z", 3),  # its order began in the first half
        ("a", "x", 4),  # listed first, and bought before
        ("b", "y", 4),  # an order of its own between a's lines; not listed
        ("a", "new", 4),  # listed second, but nobody had bought it
        ("a", "z", 4),  # listed third
        ("a", "z", 4),  # counts once
        ("c", "x", 5),  # a first order
    ]
    orders = Orders(Activity(interactions(first_half + second_half)))
    queries = orders.queries(100)
    assert queries.tolist() == [7, 8]
    fixed = Fixed(orders.activity, ["x", "new", "z"])
    score = rank_orders(orders, queries, {"fixed": fixed})["fixed"]
    ndcg = (1 + 1 / 2) / (1 + 1 / math.log2(3) + 1 / 2)
    assert (score.ndcg, score.hit_rate) == pytest.approx((ndcg / 2, 1 / 2))


def test_ten_right_items_are_a_perfect_list_for_a_larger_order():
    items = [f"i{k}" for k in range(15)]
    orders = Orders(Activity(interactions([("a", item, t) for t in (0, 1) for item in items])))
    fixed = Fixed(orders.activity, items[:10])
    assert rank_orders(orders, orders.queries(9), {"": fixed})[""].ndcg == pytest.approx(1)


def test_the_served_model_is_asked_for_seen_items_at_the_time_of_the_order():
    events = interactions(shop())
    activity, model = Activity(events), Recommender()
    model.learn_batch(events.take(np.arange(400)))
    listed = model.recommend("c4", 10, timestamp=events.timestamps[400], include_seen=True)
    assert activity.item_ids.at(Served(activity).top(400, 10, True)) == [e.item for e in listed]


def test_what_is_not_orders():
    def filled(events):
        return Orders(Activity(events)).fill_the_stream()

    events = interactions(shop())
    assert filled(events)
    assert not filled(replace(events, kinds=np.full(len(events), Kind.RATE, np.uint8)))
    assert not filled(replace(events, timestamps=np.full(len(events), np.nan)))
    assert not filled(interactions(shop(favourites=0) * 2))
    by_the_minute = [(f"u{at // 12}", f"i{at % 50}", at // 3 * 60) for at in range(480)]
    assert not filled(interactions(by_the_minute))


@pytest.mark.parametrize(
    ("time", "coarse"),
    [
        (lambda order: 60 * order, False),
        (lambda order: 3600 * order, False),
        (lambda order: 3600 * (order // 4), True),
        (lambda order: DAY * order, True),
        (lambda order: DAY * (order // 4) - 3600 * (order > 59), True),  # the clocks go forward
        (lambda order: 0, True),
    ],
)
def test_coarse_times(time, coarse):
    assert Orders(Activity(interactions(shop(time)))).are_coarsely_dated() == coarse


def test_the_command_leads_with_the_next_order(run, tmp_path):
    arguments = "evaluate", shop_file(tmp_path, shop()), "--interactions"
    shown = run(*arguments).stdout
    assert shown.index("Next order: 60 lists") < shown.index("flatters") < shown.index("Ranking:")
    methods = run(*arguments, "--json")["next_order"]["methods"]
    # The three favourites come first, whatever becomes of an order's fourth item.
    favourites = 1 + 1 / math.log2(3) + 1 / 2
    assert methods["most-bought"]["ndcg"] >= favourites / (favourites + 1 / math.log2(5))
    assert "streamrec" in methods
    assert "next_order" not in run(*arguments, "--no-orders", "--json")


def test_days_are_orders_only_when_the_user_says_so(run, tmp_path):
    file = shop_file(tmp_path, shop(lambda order: DAY * (order // 4)))
    result = run("evaluate", file, "--interactions")
    assert "--orders" in result.stderr and "Next order" not in result.stdout
    assert "Next order: 60 lists" in run("evaluate", file, "--interactions", "--orders").stdout


def test_a_shop_with_nothing_but_repeats(run, tmp_path):
    file = shop_file(tmp_path, [row for row in shop() if row[1].startswith("own")])
    result = run("evaluate", file, "--interactions", "--json")
    assert result["next_order"]["methods"]["most-bought"]["ndcg"] == pytest.approx(1)
    assert "ranking" not in result


def test_a_shop_to_which_nobody_returns(run, tmp_path):
    file = shop_file(tmp_path, [(f"c{time}", item, time) for _, item, time in shop()])
    result = run("evaluate", file, "--interactions")
    assert "orders again" in result.stderr and "Ranking:" in result.stdout
    assert "orders again" in run("evaluate", file, "--interactions", "--orders", ok=False).stderr
