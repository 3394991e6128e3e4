"""The exact best items, found without scoring most of them.

A block of the index is skipped when no item within its ranges could beat the list. So every
personal feature that can be positive needs a term in the bound, but for votes: the items that
have any are scored first.
"""

import math
from typing import Annotated

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Float32, Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.compiled.vectors import (
    LANES,
    Vector,
    assign,
    clamp,
    dot,
    lanes,
    load,
    prefetch,
    store,
    total,
)
from streamrec.linalg.ridge import inner
from streamrec.model.ranking import index, score
from streamrec.model.ranking.index import BLOCK, GROUP, Index, Range
from streamrec.model.ranking.score import Ranker
from streamrec.model.ranking.votes import damped
from streamrec.model.storage.weights import CONTENT_WIDTH, ItemFeatures

ALL_ITEMS = -1  # in place of a count of candidates
_STEEP = 1e100  # takes any weight that matters beyond 1
_ROUNDING = 1e-4  # by which a bound in single precision may fall short


class Listed(Record):
    item: Int64
    score: Float64
    rating: Float64


class Slopes(Record):
    """How fast the score can rise with each thing that a range knows."""

    rising: ItemFeatures  # 1 where the highest value scores best, and 0 where the lowest does
    activity_norm: Float64
    taste_norm: Float64
    content: Float64  # all that it can add, since its length is 1 at most


class Round(Record):
    number: Int64


class Search(Tables):
    ranker: Ranker
    index: Index
    candidates: Rows[Int32]  # the caller's, if not all items are
    best: Rows[Listed]  # a heap whose root is the worst, and in the end the list
    round: Round
    closed_in: Rows[Int64]  # for each item, the last round in which it was ruled out or offered
    slopes: Slopes
    # The ranker's directions for these two parts of a vector, weighted and added up.
    activity: Singles
    content: Singles
    block_bounds: Annotated[Rows[Float32], BLOCK]

    def __init__(self, ranker: Ranker) -> None:
        super().__init__(ranker=ranker, index=Index(model=ranker.model))
        self.activity.resize(len(ranker.recent))
        self.content.resize(CONTENT_WIDTH)


@step
def open_all(search: Search) -> None:
    search.round.number += 1


@inlined_step
def rule_out(search: Search, item_row: int) -> None:
    search.closed_in[item_row] = search.round.number


@step
def find_best(search: Search, n: int, candidates: int) -> int:
    """Write the best `n` open items to `search.best`, and return how many there are."""
    best = search.best
    for at in range(n):
        best[at].score, best[at].item = -math.inf, 0
    if candidates == ALL_ITEMS:
        _offer_all(search, n)
    for at in range(candidates):
        _offer(search, n, search.candidates[at])

    found = 0
    for last in range(n - 1, -1, -1):  # each worst item moves to the end
        worst, item_row = best[0].score, best[0].item
        _sink(best, last, best[last].score, best[last].item)
        best[last].score, best[last].item = worst, item_row
        found += item_row != 0
    return found


@step
def _offer_all(search: Search, n: int) -> None:
    model, votes, best, slopes = (
        search.ranker.model,
        search.ranker.votes,
        search.best,
        search.slopes,
    )
    index.refresh(search.index)
    voted = votes.items[: votes.ballot.items]
    for item_row in voted:
        prefetch(model.items, item_row)
        prefetch(search.closed_in, item_row)
        prefetch(model.vectors, item_row * model.shape.width)
        prefetch(model.vectors, item_row * model.shape.width + LANES)
    _set_slopes(search)
    for item_row in voted:
        if _bound_with_votes(search, item_row) >= best[0].score:
            _offer(search, n, item_row)

    count = search.index.progress.items
    for first in range(0, count, GROUP):
        group = search.index.groups[first // GROUP]
        if _bound(search, group) + _by_directions(slopes, group) < best[0].score:
            continue
        for block in range(first // BLOCK, -(-min(first + GROUP, count) // BLOCK)):
            bounds = search.index.blocks[block]
            bound = _bound(search, bounds)
            if bound + _by_directions(slopes, bounds) >= best[0].score:
                _scan(search, n, block, bound)


@step
def _offer(search: Search, n: int, item_row: int) -> None:
    if search.closed_in[item_row] != search.round.number:
        rule_out(search, item_row)
        item, worth = search.ranker.model.items[item_row], score.score(search.ranker, item_row)
        if _is_behind(search.best[0], worth, item_row) and item.known and not item.hidden:
            _sink(search.best, n, worth, item_row)


@step
def _set_slopes(search: Search) -> None:
    ranker, slopes, shape = search.ranker, search.slopes, search.ranker.model.shape
    own, weights, liking = load(ranker.weights.item), ranker.weights.personal, ranker.liking
    assign(slopes.rising, clamp(own * _STEEP, own * 0.0, own * 0.0 + 1.0))
    activity, content = search.activity, search.content
    for lane in range(0, len(activity), LANES):
        recent = lanes(ranker.recent, lane) * weights.recent_activity
        lasting = lanes(ranker.lasting, lane) * weights.lasting_activity
        liked = lanes(liking, shape.activity_start + lane) * weights.liking
        store(activity, lane, recent + lasting + liked)
    liked = lanes(liking, shape.width) * weights.liking
    store(content, 0, lanes(ranker.content, 0) * weights.content + liked)
    slopes.taste_norm = weights.liking * math.sqrt(
        inner(liking, 0, liking, 0, shape.activity_start)
    )
    slopes.activity_norm = math.sqrt(inner(activity, 0, activity, 0, len(activity)))
    slopes.content = math.sqrt(inner(content, 0, content, 0, len(content)))


@inlined_step
def _bound(search: Search, bounds: Range) -> float:
    """The most that an item in the range can score, but for its activity and content."""
    ranker, slopes = search.ranker, search.slopes
    lowest = load(bounds.lowest)
    best = lowest + (load(bounds.highest) - lowest) * load(slopes.rising)
    bound: float = dot(score.own_features(ranker, best), load(ranker.weights.item))
    if ranker.situation.has_history:
        gap = max(ranker.situation.usual_popularity - bounds.highest.popularity, 0.0)
        bound -= ranker.weights.personal.familiarity * gap
    return bound + slopes.taste_norm * bounds.taste_norm + _ROUNDING


@inlined_step
def _item_bound(search: Search, item_row: int) -> float:
    """Likewise for one item, at a fraction of the cost of its score."""
    ranker, item = search.ranker, search.ranker.model.items[item_row]
    bound: float = dot(score.own_features(ranker, load(item.features)), load(ranker.weights.item))
    return bound + search.slopes.taste_norm * item.taste_norm + _ROUNDING


@inlined_step
def _bound_with_votes(search: Search, item_row: int) -> float:
    model, weights = search.ranker.model, search.ranker.weights.personal
    tally, start = search.ranker.votes.tallies[item_row], item_row * model.shape.width
    activity = search.activity
    bound = inner(activity, 0, model.vectors, start + model.shape.activity_start, len(activity))
    bound += weights.near_votes * damped(tally.near) + weights.far_votes * damped(tally.far)
    return bound + _item_bound(search, item_row) + search.slopes.content


@inlined_step
def _by_directions(slopes: Slopes, bounds: Range) -> float:
    return slopes.activity_norm * bounds.activity_norm + slopes.content


@inlined_step
def _scan(search: Search, n: int, block: int, bound: float) -> None:
    """Add activity and content to the bound for a whole block at once, and offer who may pass."""
    held, worst = search.index, search.best[0]
    width, start = len(search.activity), block * BLOCK
    sums = _dots(search.activity, 0, held.activity, start * width) + bound
    for lane in range(LANES, width, LANES):
        sums += _dots(search.activity, lane, held.activity, start * width + lane * BLOCK)
    if held.model.sizes.content:
        sums += _dots(search.content, 0, held.content, start * CONTENT_WIDTH)
    if total(clamp(sums - worst.score, sums * 0.0, sums * 0.0 + 1.0)) > 0:
        store(search.block_bounds, 0, sums)
        for at in range(min(BLOCK, held.progress.items - start)):
            if search.block_bounds[at] >= worst.score:
                item_row = held.order[start + at]
                if search.block_bounds[at] - bound + _item_bound(search, item_row) >= worst.score:
                    _offer(search, n, item_row)


@inlined_step
def _dots(direction: Singles, at: int, columns: Singles, start: int) -> Vector:
    """`LANES` numbers of a direction, dotted with each item of a block."""
    even = odd = lanes(columns, start) * 0.0  # two sums, so that neither waits for the other
    for lane in range(0, LANES, 2):
        even += lanes(columns, start + lane * BLOCK) * direction[np.uint64(at + lane)]
        odd += lanes(columns, start + (lane + 1) * BLOCK) * direction[np.uint64(at + lane + 1)]
    return even + odd


@inlined_step
def _is_behind(one: Listed, worth: float, item_row: int) -> bool:
    return one.score < worth or (one.score == worth and one.item > item_row)


@step
def _sink(best: Rows[Listed], count: int, worth: float, item_row: int) -> None:
    """Put an item at the root of the heap, and let it sink."""
    at = 0
    while 2 * at + 1 < count:
        child = 2 * at + 1
        if child + 1 < count and _is_behind(best[child + 1], best[child].score, best[child].item):
            child += 1
        if not _is_behind(best[child], worth, item_row):
            break
        best[at] = best[child]
        at = child
    best[at].score, best[at].item = worth, item_row
