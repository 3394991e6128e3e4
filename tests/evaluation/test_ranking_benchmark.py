import numpy as np
import pytest

from benchmarks import data
from benchmarks.next_click import click_queries, rank_clicks
from benchmarks.table import measured_verdict
from streamrec.evaluation.peers.most_bought import MostBought
from streamrec.evaluation.ranking import Activity
from tests.evaluation.streams import interactions


def test_the_published_protocol_on_a_worked_example():
    clicks = zip("aaabbbb", "xxyyyxz", range(7), strict=True)
    activity = Activity(interactions(list(clicks)))
    queries = click_queries(activity, np.arange(7) >= 3, 100)
    assert queries.tolist() == [4, 5, 6]
    # b's own y is listed first and the trending x second; z is not known yet.
    score = rank_clicks(activity, queries, {"": MostBought(activity)})[""]
    assert (score.hit_rate, score.mrr) == pytest.approx((200 / 3, 150 / 3))


def test_a_narrow_pass_is_not_called_met():
    verdicts = [measured_verdict(margin, 0.003) for margin in (-0.001, 0.001, 0.004)]
    assert verdicts == ["**not met**", "above by less than its error", "met"]


def test_the_shop_has_its_stated_size(shared_data):
    events = data.public(data.RETAIL)
    assert (len(events), len(set(events.users))) == (397_924, 4339)
    assert set(data.catalogue(data.RETAIL).items) == set(events.items)
