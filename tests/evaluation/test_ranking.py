import math
from collections import Counter

import numpy as np
import pytest

from streamrec.errors import InvalidInput
from streamrec.evaluation.rankers import Served, Trending
from streamrec.evaluation.ranking import Activity, rank
from streamrec.events.batch import Kind
from streamrec.model.recommender import Recommender
from tests.evaluation.streams import events_of, rated, tastes


class Fixed:
    def __init__(self, activity, items):
        self.rows = activity.item_ids.rows(items)

    def top(self, step, n):
        return self.rows


def test_the_protocol_on_a_worked_example():
    first_half = [("a", "x", 3), ("a", "y", 3), ("a", "z", 3), ("e", "x", 3), ("e", "w", 1)]
    second_half = [
        ("b", "x", 5),  # listed first
        ("b", "x", 4),  # not new to the user
        ("c", "z", 3),  # at the median, listed third
        ("c", "y", 1),  # not liked
        ("d", "new", 5),  # listed, but nobody had rated it
    ]
    activity = Activity(rated(first_half + second_half))
    queries = activity.queries(100)
    assert queries.tolist() == [5, 7, 9]
    score = rank(activity, queries, {"fixed": Fixed(activity, ["x", "new", "z"])})["fixed"]
    assert (score.ndcg, score.hit_rate, score.coverage) == pytest.approx((1.5 / 3, 2 / 3, 3 / 5))


def test_every_first_interaction_is_a_query_and_samples_are_seeded():
    activity = Activity(events_of(*((Kind.INTERACT, u, i, 1 + r % 1) for u, i, r in tastes())))
    assert activity.queries(10**6).tolist() == list(range(len(activity) // 2, len(activity)))
    assert activity.queries(20, seed=1).tolist() == activity.queries(20, seed=1).tolist()
    assert activity.queries(20, seed=1).tolist() != activity.queries(20, seed=2).tolist()


def test_a_stream_with_nothing_to_find_says_so():
    with pytest.raises(InvalidInput, match="nothing to rank"):
        Activity(rated([("a", "x", 5), ("a", "x", 5)])).queries(10)


@pytest.mark.parametrize("half_life", [50, math.inf])
@pytest.mark.parametrize("leaders", [12, 1024])
def test_trending_against_counting_afresh(half_life, leaders, monkeypatch):
    monkeypatch.setattr("streamrec.evaluation.peers.trending._LEADERS", leaders)
    rows = tastes()
    activity = Activity(rated(rows))
    trending = Trending(activity, half_life)
    for step in range(1, len(rows), 37):
        counts = Counter()
        for at, (_, item, _) in enumerate(rows[:step]):
            counts[item] += 0.5 ** ((step - at) / half_life)
        seen = {item for user, item, _ in rows[:step] if user == rows[step][0]}
        expected = [item for item, _ in counts.most_common() if item not in seen][:10]
        assert activity.item_ids.at(trending.top(step, 10)) == expected


def test_the_served_model_knows_exactly_what_came_before():
    events = rated(tastes())
    activity = Activity(events)
    served = Served(activity)
    for step in (500, 501, 800):
        model = Recommender()
        model.learn_batch(events.take(np.arange(step)))
        listed = model.recommend(events.users[step], 10, timestamp=events.timestamps[step])
        assert activity.item_ids.at(served.top(step, 10)) == [entry.item for entry in listed]
