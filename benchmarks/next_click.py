"""Diginetica's published protocol: before each click of a test visit but its first, ask for 20
items, seen ones too."""

from functools import partial
from typing import NamedTuple

import numpy as np

from streamrec.evaluation.ranking import ask, hits, sample

LIST_LENGTH = 20


class ClickScore(NamedTuple):
    """Percentages, as they are published, with the standard errors from sampling the cases."""

    hit_rate: float
    hit_rate_error: float
    mrr: float
    mrr_error: float
    seconds: float


def click_queries(activity, tested, count, seed=0):
    """A sample of the steps that `tested` marks, leaving out each visit's first."""
    cases = tested.copy()
    cases[np.unique(activity.users, return_index=True)[1]] = False
    return sample(np.flatnonzero(cases), count, seed)


def rank_clicks(activity, queries, rankers):
    scores = {}
    for name, ranker in rankers.items():
        lists = ask(name, partial(ranker.top, include_seen=True), queries, LIST_LENGTH)
        found = hits(activity, lists, activity.items[queries, None])
        reciprocal_ranks = found @ (1 / np.arange(1, LIST_LENGTH + 1))
        figures = *_percent(found.any(axis=1)), *_percent(reciprocal_ranks)
        scores[name] = ClickScore(*figures, lists.seconds)
    return scores


def _percent(values):
    return float(100 * values.mean()), float(100 * values.std() / np.sqrt(len(values)))
