"""The exact best items by a linear score, found without scoring most of them.

The score is a weighted sum of an item's own features, plus its vector and content dotted with a
direction. A block of the index is skipped when no item within its ranges could beat the list,
or when the filters allow none of them.
"""

import math
from typing import Annotated

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Float32, Float64, Int32, Record
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.compiled.vectors import (
    LANES,
    Vector,
    clamp,
    dot,
    lanes,
    load,
    prefetch,
    prefetch_whole,
    store,
    total,
)
from streamrec.linalg.ridge import inner
from streamrec.model.items.summary import content_of
from streamrec.model.ranking import best, index
from streamrec.model.ranking.best import Best
from streamrec.model.ranking.index import BLOCK, FEATURES, GROUP, Index, Range
from streamrec.model.ranking.marks import ALL_ITEMS
from streamrec.model.storage.tables import TASTE_START, Model
from streamrec.model.storage.weights import CONTENT_WIDTH, ItemFeatures

_ROUNDING = 1e-4  # by which a bound in single precision may fall short
_WHOLE_BLOCK = (1 << BLOCK) - 1  # a bit for each of its items


class Lengths(Record):
    """Of the direction's three parts."""

    taste: Float64
    activity: Float64
    content: Float64


class Search(Tables):
    model: Model
    best: Best
    index: Index
    # The caller sets these three.
    weights: ItemFeatures  # none is negative
    origin: ItemFeatures  # is taken from the features that an item stores
    direction: Singles  # as wide as a vector and its content
    floors: ItemFeatures
    lengths: Lengths
    numbers: Annotated[Rows[Float64], 3 * FEATURES]  # `origin`, `floors` and `weights` in a row
    shortlist: Annotated[Rows[Int32], 2 * BLOCK]
    block_scores: Annotated[Rows[Float32], BLOCK]

    def __init__(self, heap: Best) -> None:
        model = heap.marks.model
        super().__init__(model=model, best=heap, index=Index(model, heap.marks.places))
        self.direction.resize(model.shape.width + CONTENT_WIDTH)
        self.floors.numbers()[:] = -math.inf
        # Logarithms, below which a trend is mere noise.
        self.floors.fast_trend, self.floors.medium_trend, self.floors.slow_trend = -2, -6, -3


@step
def find_best(search: Search, n: int) -> int:
    """Write the best `n` open items to `search.best`, and return how many there are."""
    best.begin(search.best, n)
    _offer_all(search)
    return best.finish(search.best)


@step
def _offer(search: Search, item_row: int) -> None:
    model, width = search.model, search.model.shape.width
    score = _by_features(search, model.items[item_row].features)
    score += inner(search.direction, 0, model.vectors, item_row * width, width)
    if model.sizes.content:
        score += dot(lanes(search.direction, width), content_of(model, item_row))
    best.offer_if_open(search.best, item_row, score)


@inlined_step
def _by_features(search: Search, stored: ItemFeatures) -> float:
    values = load(stored) - load(search.origin)
    score: float = dot(
        clamp(values, load(search.floors), values * 0.0 + math.inf), load(search.weights)
    )
    return score


@step
def _offer_all(search: Search) -> None:
    index.refresh(search.index)
    shape, lengths = search.model.shape, search.lengths
    lengths.taste = _length(search, 0, shape.activity_start)
    lengths.activity = _length(search, shape.activity_start, shape.width)
    lengths.content = _length(search, shape.width, shape.width + CONTENT_WIDTH)
    for at, record in enumerate((search.origin, search.floors, search.weights)):
        store(search.numbers, at * FEATURES, load(record))
    count = search.index.progress.items
    for first in range(0, count, GROUP):
        if _allows_any(search, first) and _may_reach(search, search.index.groups[first // GROUP]):
            _offer_group(search, first // BLOCK)


@inlined_step
def _offer_group(search: Search, first: int) -> None:
    """The items that may pass in the group with this first block.

    Blocks and items are fetched a step before they are read, since most time goes on waiting.
    """
    model, held, count = search.model, search.index, 0
    reaching = 0  # a bit for each block; a branch for each would often be guessed wrong
    for at in range(min(BLOCK, -(-held.progress.items // BLOCK) - first)):
        if _allowed_in(search, first + at):
            reaching |= int(_may_reach(search, held.blocks[first + at])) << at
    while reaching:
        block, reaching = first + trailing_zeros(reaching), reaching & (reaching - 1)
        if reaching:
            _fetch(search, first + trailing_zeros(reaching))
        passing = _scan(search, block, _allowed_in(search, block))
        while passing:
            item_row = held.order[block * BLOCK + trailing_zeros(passing)]
            prefetch_whole(model.items, item_row)
            prefetch(model.vectors, item_row * model.shape.width)
            prefetch(model.vectors, item_row * model.shape.width + LANES)
            search.shortlist[count], count, passing = item_row, count + 1, passing & (passing - 1)
        if count >= BLOCK or not reaching:  # the sooner the list's threshold rises, the fewer pass
            for item_row in search.shortlist[:count]:
                _offer(search, item_row)
            count = 0


@inlined_step
def _fetch(search: Search, block: int) -> None:
    shape, allowed = search.model.shape, _allowed_in(search, block)
    width = shape.width - shape.activity_start
    for lane in range(LANES if allowed & (allowed - 1) and search.lengths.activity else 0):
        prefetch(search.index.activity, (block * width + lane) * BLOCK)


@inlined_step
def _allows_any(search: Search, first: int) -> bool:
    """Of the group that starts at this place."""
    marks, bits = search.best.marks, 0
    if marks.round.allowed == ALL_ITEMS:
        return True
    for word in marks.allowed[first >> 6 : (first + GROUP) >> 6]:
        bits |= word
    return bits != 0


@inlined_step
def _allowed_in(search: Search, block: int) -> int:
    """A bit for each of the block's items that the filters allow."""
    marks, start = search.best.marks, block * BLOCK
    held = _WHOLE_BLOCK >> max(start + BLOCK - search.index.progress.items, 0)
    if marks.round.allowed == ALL_ITEMS:
        return held
    return held & marks.allowed[start >> 6] >> (start & 63)


@step
def _length(search: Search, start: int, stop: int) -> float:
    return math.sqrt(inner(search.direction, start, search.direction, start, stop - start))


@inlined_step
def _bound(search: Search, features: ItemFeatures, taste_norm: float) -> float:
    """The most that such an item can score, but for its activity and content."""
    return _by_features(search, features) + search.lengths.taste * taste_norm + _ROUNDING


@inlined_step
def _may_reach(search: Search, bounds: Range) -> bool:
    bound = _bound(search, bounds.highest, bounds.taste_norm) + search.lengths.content
    return bound + search.lengths.activity * bounds.activity_norm >= best.threshold(search.best)


@inlined_step
def _scan(search: Search, block: int, allowed: int) -> int:
    """Score a whole block at once, as far as need be. Returns the bits of those that may pass."""
    held, shape, start = search.index, search.model.shape, block * BLOCK
    if allowed & (allowed - 1) == 0:  # for one item, its own score is quicker
        return allowed
    width, split = shape.width - shape.activity_start, shape.activity_start
    sums = lanes(search.direction, 0) * 0.0
    for lane in range(0, width if search.lengths.activity else 0, LANES):
        sums += _dots(search.direction, split + lane, held.activity, start * width + lane * BLOCK)
    if search.lengths.content:
        sums += _dots(search.direction, shape.width, held.content, start * CONTENT_WIDTH)
    bound = _bound(search, held.blocks[block].highest, held.blocks[block].taste_norm)
    lead = sums + (bound - best.threshold(search.best))
    if total(clamp(lead, sums * 0.0, sums * 0.0 + 1.0)) <= 0:
        return 0
    for lane in range(shape.taste_rank if search.lengths.taste else 0):
        column = lanes(held.taste, start * shape.taste_rank + lane * BLOCK)
        sums += column * search.direction[TASTE_START + lane]
    store(search.block_scores, 0, _block_by_features(search, start))
    store(search.block_scores, 0, lanes(search.block_scores, 0) + sums + _ROUNDING)
    passing, threshold = 0, best.threshold(search.best)
    for at in range(BLOCK):
        passing |= int(search.block_scores[at] >= threshold) << at
    return allowed & passing


@inlined_step
def _block_by_features(search: Search, start: int) -> Vector:
    columns, numbers = search.index.features, search.numbers
    sums = zero = lanes(columns, start * FEATURES) * 0.0
    for at in range(FEATURES):
        origin, floor, weight = numbers[at], numbers[FEATURES + at], numbers[2 * FEATURES + at]
        if weight:
            values = lanes(columns, start * FEATURES + at * BLOCK) - origin
            sums += clamp(values, zero + floor, zero + math.inf) * weight
    return sums


@inlined_step
def _dots(direction: Singles, at: int, columns: Singles, start: int) -> Vector:
    """`LANES` numbers of a direction, dotted with each item of a block."""
    even = odd = lanes(columns, start) * 0.0  # two sums, so that neither waits for the other
    for lane in range(0, LANES, 2):
        even += lanes(columns, start + lane * BLOCK) * direction[np.uint64(at + lane)]
        odd += lanes(columns, start + (lane + 1) * BLOCK) * direction[np.uint64(at + lane + 1)]
    return even + odd
