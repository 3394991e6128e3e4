"""A lesson: make the list that a user would have got, see where their choice stood, and learn."""

from typing import NamedTuple

from streamrec.compiled.decorators import step
from streamrec.linalg import network
from streamrec.linalg.network import Trainer
from streamrec.model.ranking import index, lists, marks
from streamrec.model.ranking.marks import ALL_ITEMS
from streamrec.model.ranking.ranker import Ranker, forget_evidence, score_at, score_candidates

NOT_LISTED = 10**6
_FIRST_RATE, _LAST_RATE = 0.0008, 0.0003
_SETTLING = 1500  # lessons, after which the rate is halfway from the first to the last


class Positions(NamedTuple):
    """From 0, among the items that are new to the user."""

    ours: int
    trending: int


@step
def take_lesson(ranker: Ranker, trainer: Trainer, chosen: int) -> Positions:
    """For the user last folded in, before their choice is learned."""
    marks.begin(ranker.marks, 0, ALL_ITEMS)
    lists.choose_for_user(ranker, True)
    index.expect_changes(ranker.search.index)  # this event is counted, but has yet to change items
    count, at = ranker.count, 0
    while at < count.candidates and ranker.candidates[at] != chosen:
        at += 1
    if at == count.candidates:
        forget_evidence(ranker)
        return Positions(NOT_LISTED, NOT_LISTED)
    score_candidates(ranker)
    ahead = 0
    for other in range(count.new):
        ahead += score_at(ranker, other) > score_at(ranker, at)
    expert = ranker.interests.situation.expert
    rate = _LAST_RATE + (_FIRST_RATE - _LAST_RATE) / (1 + trainer.steps[expert].count / _SETTLING)
    network.learn(trainer, expert, count.candidates, at, rate)
    return Positions(ahead, at if at < count.trending else NOT_LISTED)
