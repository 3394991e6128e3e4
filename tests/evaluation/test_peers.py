import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.session_knn import SessionKNN
from streamrec.evaluation.peers.cosine import CosineNeighbours
from streamrec.evaluation.peers.follows import Follows
from streamrec.evaluation.peers.most_bought import MostBought
from streamrec.evaluation.rankers import default_rankers, order_rankers
from streamrec.evaluation.ranking import Activity
from tests.evaluation.streams import interactions


def clicks(count=600, seed=0):
    """(user, item, time) rows with repeats, and with a few times that a user's rows share."""
    random = np.random.default_rng(seed)
    users, items = random.integers(25, size=count), random.geometric(0.04, count)
    return [(f"u{u}", f"i{i}", at // 9) for at, (u, i) in enumerate(zip(users, items, strict=True))]


def listed(ranker, activity, step, n=10, include_seen=False):
    return activity.item_ids.at(ranker.top(step, n, include_seen))


def assert_ranks_by(score, make, include_seen):
    """`score` gives the items' scores from the rows before a query and that user's items."""
    rows = clicks()
    activity = Activity(interactions(rows))
    ranker = make(activity)
    for step in range(300, len(rows), 23):
        own = [item for user, item, _ in rows[:step] if user == rows[step][0]]
        scores = score(rows[:step], own)
        allowed = [value for item, value in scores.items() if include_seen or item not in own]
        found = [scores[item] for item in listed(ranker, activity, step, 10, include_seen)]
        assert found == pytest.approx(sorted(allowed, reverse=True)[:10])


@pytest.mark.parametrize("include_seen", [False, True])
def test_what_follows_against_counting_afresh(include_seen):
    def score(rows, own):
        sequences, scores = defaultdict(list), Counter()
        for at, (user, item, _) in enumerate(rows):
            sequences[user].append((item, 0.5 ** ((len(rows) - at) / 200)))
            share = 0.5 ** ((len(rows) - at) / 500) * (2 ** (1 / 500) - 1)
            scores[item] += 2 * (1 + 0.5 + 0.25) * share
        for age, last in enumerate(own[::-1][:3]):
            count = sum(w for seq in sequences.values() for item, w in seq if item == last)
            for sequence in sequences.values():
                for a, (item, weight) in enumerate(sequence):
                    for b, (other, _) in enumerate(sequence):
                        if item == last and 0 < abs(b - a) <= 4:
                            link = (1 if b > a else 0.25) / abs(b - a)
                            scores[other] += 0.5**age * link * weight / (count + 2)
        return scores

    settings = {"last": 3, "decay": 0.5, "reach": 4, "backward": 0.25, "half_life": 200, "trend": 2}
    assert_ranks_by(score, lambda activity: Follows(activity, **settings), include_seen)


@pytest.mark.parametrize("include_seen", [False, True])
def test_cosine_neighbours_against_sets_of_users(include_seen):
    def score(rows, own):
        users = defaultdict(set)
        for user, item, _ in rows:
            users[item].add(user)
        return {
            item: sum(
                0.5**age * len(who & users[last]) / math.sqrt(len(users[last]) * (len(who) + 3))
                for age, last in enumerate(own[::-1][:4])
            )
            for item, who in users.items()
        }

    assert_ranks_by(score, lambda activity: CosineNeighbours(activity, 4, 0.5, 3), include_seen)


def test_most_bought_counts_orders_and_is_filled_from_trending():
    rows = [("ann", "jam", 1)] * 3 + [("ann", "tea", 1), ("ann", "tea", 2)]
    rows += [("bob", "rum", 3)] * 5 + [("bob", "gin", 3), ("ann", "new", 4)]
    activity = Activity(interactions(rows))
    assert listed(MostBought(activity), activity, 11, 10, True) == ["tea", "jam", "rum", "gin"]


def test_session_knn_takes_the_nearest_users_items():
    own = {"far": "aq", "near": "abx", "other": "zz", "ann": "abn"}
    activity = Activity(interactions([(u, item, 0) for u, items in own.items() for item in items]))
    knn = SessionKNN(activity, last=5, decay=1, neighbours=2, half_life=math.inf, rarity=0)
    # The two neighbours are ann herself and "near". Trending then puts z before q.
    assert listed(knn, activity, len(activity) - 1) == ["x", "z", "q"]


@pytest.mark.parametrize("include_seen", [False, True])
@pytest.mark.parametrize("step", [0, 40, 333])
def test_no_ranker_sees_the_future(step, include_seen):
    events, other = interactions(clicks()), interactions(clicks(seed=1))
    changed = replace(
        events,
        users=events.users[: step + 1] + other.users[step + 1 :],
        items=events.items[:step] + other.items[step:],
    )

    def lists(stream):
        activity = Activity(stream)
        rankers = [*default_rankers(activity).values(), *order_rankers(activity).values()]
        rankers.append(SessionKNN(activity, 5, 0.7, 8, 100, 0.5))
        return [listed(ranker, activity, step, 10, include_seen) for ranker in rankers]

    assert lists(events) == lists(changed)
