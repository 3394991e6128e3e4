"""Making a user's list: evidence, then candidates, then their scores."""

import math

from streamrec.compiled.decorators import step
from streamrec.compiled.vectors import dot, lanes, single
from streamrec.linalg.ridge import inner
from streamrec.model.items.summary import content_of
from streamrec.model.ranking import best, candidates, interests, search
from streamrec.model.ranking.marks import ALL_SEEN, TAKEN, is_allowed, is_open, mark_of
from streamrec.model.ranking.ranker import (
    MOST_CANDIDATES,
    Ranker,
    gather_evidence,
    list_best,
    score_at,
    score_candidates,
)
from streamrec.model.storage.history import actions_of, slot_before
from streamrec.model.storage.records import PURCHASED, UNNAMED

_BY_USER = 0.5  # the most that each cosine of `tilt` adds to the logarithm of the odds


@step
def choose_for_user(ranker: Ranker, includes_own: bool) -> None:
    """For the user last folded in, once the marks have begun. `score_candidates` follows."""
    interests.find(ranker.interests)
    candidates.mark_history(ranker)
    gather_evidence(ranker)
    candidates.choose(ranker, includes_own)


@step
def list_candidates(ranker: Ranker, n: int) -> int:
    """Write the best `n` to `ranker.listed`, and return how many there are."""
    heap = ranker.best
    score_candidates(ranker)
    best.begin(heap, min(n, ranker.count.candidates))
    for at in range(ranker.count.candidates):
        best.offer(heap, ranker.candidates[at], score_at(ranker, at))
    return list_best(ranker, 0, best.finish(heap), 0.0)


@step
def list_by_search(ranker: Ranker, n: int) -> int:
    """Take the next `n` items by the search, as it was last aimed, into `ranker.listed`."""
    found = list_best(ranker, 0, search.find_best(ranker.search, n), 0.0)
    for listed in ranker.listed[:found]:
        mark_of(ranker.marks, listed.item).flags |= TAKEN
    return found


@step
def tilt(ranker: Ranker, other: int) -> float:
    """How well an item suits the user in audience and text, once their interests are aimed."""
    model, wants = ranker.model, ranker.interests
    start = other * model.shape.width + model.shape.activity_start
    fit = inner(wants.lasting, 0, model.vectors, start, len(wants.lasting))
    if model.sizes.content:
        fit += dot(lanes(wants.content, 0), content_of(model, other))
    return _BY_USER * fit


@step
def score_listed(ranker: Ranker, count: int) -> None:
    """Give the network's score to any items that have been put in `ranker.listed`."""
    for first in range(0, count, MOST_CANDIDATES):
        size = ranker.count.candidates = min(count - first, MOST_CANDIDATES)
        for at in range(size):
            ranker.candidates[at] = ranker.listed[first + at].item
        gather_evidence(ranker)
        score_candidates(ranker)
        for at in range(size):
            ranker.listed[first + at].score = single(score_at(ranker, at))


@step
def list_own(ranker: Ranker, most: int) -> int:
    """Take the user's open choices. If they have bought any, those only looked at are left out."""
    model, count, wanted = ranker.model, 0, ALL_SEEN
    last = slot = model.users[ranker.profile.subject.user_row].last_slot
    while slot and wanted == ALL_SEEN:
        if actions_of(model.slots[slot]) & PURCHASED:
            wanted = PURCHASED | UNNAMED
        slot = slot_before(model, slot)
    slot = last
    while slot and count < most:
        held = model.slots[slot]
        if held.times and actions_of(held) & wanted and is_open(ranker.marks, held.item):
            mark_of(ranker.marks, held.item).flags |= TAKEN
            ranker.listed[count].item = held.item
            count += 1
        slot = slot_before(model, slot)
    return count


@step
def list_newest(ranker: Ranker, n: int, among: int) -> int:
    """Take `n` open items of the `among` newest. The kth newest has odds of 1/k."""
    model, count, newer = ranker.model, 0, 0
    for item_row in range(model.sizes.items - 1, 0, -1):
        if count == n or newer == among:
            break
        newer += model.items[item_row].known
        if is_allowed(ranker.marks, item_row) and is_open(ranker.marks, item_row):
            mark_of(ranker.marks, item_row).flags |= TAKEN
            ranker.listed[count].item, ranker.listed[count].score = item_row, -math.log(newer)
            count += 1
    return count
