"""The few hundred items that the network gets to score. Each source takes only open items."""

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.vectors import LANES, assign, lanes, load, prefetch_whole, single, store
from streamrec.linalg.ridge import multiply
from streamrec.model.ranking import best, bins, repeats, search, tallies
from streamrec.model.ranking.bins import BINS
from streamrec.model.ranking.marks import (
    ALL_SEEN,
    EXCLUDED,
    RATED_BY_USER,
    TAKEN,
    is_allowed,
    is_open,
    mark_of,
)
from streamrec.model.ranking.ranker import Ranker
from streamrec.model.ranking.tallies import Tally
from streamrec.model.rating.profile import entry_at
from streamrec.model.storage.history import actions_of
from streamrec.model.storage.records import CHUNK_SLOTS, INTERACTED, RATED

# How many each source gives. Together they must fit `MOST_CANDIDATES`.
_TRENDING, _NEIGHBOURS, _TWO_HOPS, _FROM_TEXT, _FROM_SVD, _OWN = 20, 80, 30, 16, 50, 100
_LINKS, _HOPS, _TEXT = range(3)  # the sources among the tallies
# The weights of the SVDs' search, beside the content's 1. They only need to find candidates.
_BY_QUICK_TREND, _BY_POPULARITY, _BY_RATING, _BY_RECENT, _BY_LASTING = 0.15, 0.25, 0.7, 1.8, 2.2
_PLACE_IN_PRIORITY, _TIMES_IN_PRIORITY = 0.5, 0.01  # of an own item, beside its habit and its links


@step
def mark_history(ranker: Ranker) -> None:
    """Note what the user has rated or interacted with, however long ago."""
    model, profile, marks = ranker.model, ranker.profile, ranker.marks
    for rating in profile.given[: profile.subject.given]:
        mark_of(marks, rating.item).flags |= RATED_BY_USER
    chunk = model.users[profile.subject.user_row].last_slot // CHUNK_SLOTS
    while chunk:
        for slot in range(chunk * CHUNK_SLOTS, (chunk + 1) * CHUNK_SLOTS):
            held, mark = model.slots[slot], mark_of(marks, model.slots[slot].item)
            mark.flags |= RATED_BY_USER * (held.kind == RATED)
            mark.own_slot += slot * (held.kind == INTERACTED)
        chunk = model.chunks[chunk].previous
    for place in range(ranker.interests.situation.places, 0, -1):
        mark_of(marks, entry_at(profile, place - 1).item).place = place


@step
def include_seen(ranker: Ranker, seen: int) -> None:
    """Open the user's own items, but for those with a rating or an action outside `seen`."""
    model, marks = ranker.model, ranker.marks
    marks.round.seen, marks.round.includes_own = seen, seen != 0
    marks.round.includes_rated = seen == ALL_SEEN
    if seen in (0, ALL_SEEN):
        return
    for rating in ranker.profile.given[: ranker.profile.subject.given]:
        mark_of(marks, rating.item).flags |= EXCLUDED
    chunk = model.users[ranker.profile.subject.user_row].last_slot // CHUNK_SLOTS
    while chunk:
        for held in model.slots[chunk * CHUNK_SLOTS : (chunk + 1) * CHUNK_SLOTS]:
            if held.kind == RATED or actions_of(held) & ~seen:
                mark_of(marks, held.item).flags |= EXCLUDED
        chunk = model.chunks[chunk].previous


@step
def choose(ranker: Ranker, includes_own: bool) -> None:
    """Fill `ranker.candidates`, and leave the search aimed at the user."""
    heap, count, finder = ranker.best, ranker.count, ranker.search
    count.candidates, ranker.marks.round.includes_own = 0, False
    _aim_at_trends(ranker)
    count.trending = take(ranker, search.find_best(finder, _TRENDING))
    take_neighbours(ranker, _NEIGHBOURS, _TWO_HOPS, _FROM_TEXT)
    _aim_at_user(ranker)
    take(ranker, search.find_best(finder, _FROM_SVD))
    count.new, ranker.marks.round.includes_own = count.candidates, includes_own
    if includes_own:
        best.begin(heap, _OWN)
        _offer_own(ranker)
        take(ranker, _OWN)


@step
def take(ranker: Ranker, count: int) -> int:
    """From the first `count` of the best. Returns how many candidates there are by now."""
    for entry in ranker.best.entries[:count]:
        if entry.item:
            _take_one(ranker, entry.item)
    return ranker.count.candidates


@inlined_step
def _take_one(ranker: Ranker, item_row: int) -> None:
    ranker.candidates[ranker.count.candidates] = item_row
    ranker.count.candidates += 1
    mark_of(ranker.marks, item_row).flags |= TAKEN


@step
def take_neighbours(ranker: Ranker, by_links: int, by_two_hops: int, by_text: int) -> None:
    count = ranker.tallies.count
    _take_tallies(ranker, _LINKS, count.linked, by_links)
    _take_tallies(ranker, _HOPS, count.tallies, by_two_hops)
    if count.postings:
        _take_tallies(ranker, _TEXT, count.tallies, by_text)


@inlined_step
def _take_tallies(ranker: Ranker, source: int, among: int, wanted: int) -> None:
    """A bin at a time from the best, so that only the last has to be sorted."""
    heap, entries, end = ranker.best, ranker.tallies.entries, ranker.count.candidates + wanted
    bins.clear(heap.bins)
    for at in range(1, among + 1):
        tally = entries[np.uint64(at)]
        if is_allowed(ranker.marks, tally.item):
            bins.add(heap.bins, at, _worth(tally, source))
    for number in range(BINS - 1, 0, -1):
        at, size, room = heap.bins.firsts[number], 0, end - ranker.count.candidates
        if room == 0:
            break
        while at:
            prefetch_whole(ranker.model.items, entries[at].item)
            at, size = heap.bins.nexts[at], size + 1
        # What is found by text comes in an order that a restart changes.
        is_sorted, at = size > (1 if source == _TEXT else room), heap.bins.firsts[number]
        if is_sorted:
            best.begin(heap, min(size, room))
        while at:
            if is_sorted:
                best.offer_if_open(heap, entries[at].item, _worth(entries[at], source))
            elif is_open(ranker.marks, entries[at].item):
                _take_one(ranker, entries[at].item)
            at = heap.bins.nexts[at]
        if is_sorted:
            take(ranker, best.finish(heap))


@inlined_step
def _worth(tally: Tally, source: int) -> float:
    if source == _LINKS:
        return single(tallies.priority(tally))
    return tally.two_hops if source == _HOPS else tally.shared_terms


@step
def _offer_own(ranker: Ranker) -> None:
    model, visits = ranker.model, ranker.interests.situation.visits
    chunk = model.users[ranker.profile.subject.user_row].last_slot // CHUNK_SLOTS
    while chunk:
        for held in model.slots[chunk * CHUNK_SLOTS : (chunk + 1) * CHUNK_SLOTS]:
            if held.kind == INTERACTED:
                mark = mark_of(ranker.marks, held.item)
                worth = repeats.habit(held, visits) + _TIMES_IN_PRIORITY * held.times
                worth += _PLACE_IN_PRIORITY / mark.place if mark.place else 0.0
                worth += tallies.priority(ranker.tallies.entries[mark.tally])
                best.offer_if_open(ranker.best, held.item, worth)
        chunk = model.chunks[chunk].previous


@step
def _aim_at_trends(ranker: Ranker) -> None:
    finder = ranker.search
    assign(finder.origin, load(ranker.interests.now))
    assign(finder.weights, load(finder.weights) * 0.0)
    finder.weights.medium_trend = 1.0
    multiply(finder.direction, 0.0)


@step
def _aim_at_user(ranker: Ranker) -> None:
    """A rough score that the index can search by. It also orders a long list's tail."""
    shape, wants, weights = ranker.model.shape, ranker.interests, ranker.search.weights
    weights.fast_trend = weights.medium_trend = _BY_QUICK_TREND
    weights.slow_trend = weights.popularity = _BY_POPULARITY
    weights.bias = _BY_RATING
    direction = ranker.search.direction
    for lane in range(0, len(direction), LANES):
        store(direction, lane, lanes(wants.liking, lane) * _BY_RATING)
    for lane in range(0, len(wants.recent), LANES):
        at = shape.activity_start + lane
        liked = lanes(wants.recent, lane) * _BY_RECENT + lanes(wants.lasting, lane) * _BY_LASTING
        store(direction, at, lanes(direction, at) + liked)
    store(direction, shape.width, lanes(direction, shape.width) + lanes(wants.content, 0))
