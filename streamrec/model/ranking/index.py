"""The items roughly in order of popularity, in blocks that know the range of their features.

Ranges only widen as items change, so they always hold. The order decides only how tight they are.
"""

import math
from typing import Annotated

import numpy as np

from streamrec.compiled.decorators import inlined_step, kernel, step
from streamrec.compiled.records import Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.compiled.vectors import LANES, assign, clamp, load, store
from streamrec.model.storage.changes import drain
from streamrec.model.storage.records import Item
from streamrec.model.storage.tables import TASTE_START, Model
from streamrec.model.storage.weights import CONTENT_WIDTH, ItemFeatures

BLOCK = LANES  # items in a block, and blocks in a group
GROUP = BLOCK * BLOCK
FEATURES = len(ItemFeatures.fields)
_WIDENINGS = 4  # for each item, after which sorting again pays
_FEW_WIDENINGS = 1000  # which cost less than a return to Python
_UNSORTED = 2**62


class Range(Record):
    highest: ItemFeatures
    activity_norm: Float64  # the highest, as is the next
    taste_norm: Float64


class Progress(Record):
    events: Int64  # that the model had read when the index was brought up to date
    items: Int64
    widenings: Int64


class Index(Tables):
    model: Model
    progress: Progress
    order: Rows[Int32]  # the item at each place
    places: Rows[Int32]  # the place of each item
    blocks: Rows[Range]
    groups: Rows[Range]
    # In each block, a row for each of its items' features, and each lane of their vectors.
    features: Rows[Float64]
    taste: Singles
    activity: Singles
    content: Singles
    spare: Annotated[Rows[Float64], FEATURES]
    changed: Rows[Int32]

    def __init__(self, model: Model, places: Rows[int]) -> None:
        super().__init__(model=model, places=places)
        self.layout = 0  # changes whenever `places` does

    def resize(self, items: int) -> None:
        shape, before = self.model.shape, len(self.places)
        self.layout += 1
        for rows in (self.order, self.places, self.changed):
            rows.resize(items)
        self.order.array[before:] = self.places.array[before:] = np.arange(before, items)
        self.blocks.resize(items // BLOCK + 1)
        self.groups.resize(items // GROUP + 1)
        self.features.resize((items + BLOCK) * FEATURES)
        self.taste.resize((items + BLOCK) * shape.taste_rank)
        self.activity.resize((items + BLOCK) * (shape.width - shape.activity_start))
        self.content.resize((items + BLOCK) * CONTENT_WIDTH)

    def unsort(self) -> None:
        """Every item has changed: have the next search build the index again."""
        self.progress.widenings = _UNSORTED

    def sort(self) -> None:
        self.layout += 1
        count = self.model.sizes.items
        trends = self.model.items.column(Item.features, ItemFeatures.slow_trend)[:count]
        order = np.argsort(-trends.astype(np.float32), kind="stable").astype(np.int32)
        self.order.array[:count], self.places.array[order] = order, np.arange(count)
        _measure(self)


@step
def is_loose(index: Index) -> bool:
    return index.progress.widenings > _WIDENINGS * index.model.sizes.items + _FEW_WIDENINGS


@kernel
def _measure(index: Index) -> None:
    drain(index.model.changed.items_since_search, index.model.sizes.items, index.changed)
    index.progress.items = index.progress.widenings = 0
    _take_in_new_items(index)


@step
def expect_changes(index: Index) -> None:
    """Have the next `refresh` look for them, even if no event has been counted by then."""
    index.progress.events = -1


@step
def refresh(index: Index) -> None:
    model = index.model
    if index.progress.events == model.totals.events:
        return
    index.progress.events = model.totals.events
    _take_in_new_items(index)
    count = drain(model.changed.items_since_search, model.sizes.items, index.changed)
    index.progress.widenings += count
    for item_row in index.changed[:count]:
        _take_in(index, index.places[item_row], False)


@step
def _take_in_new_items(index: Index) -> None:
    for place in range(index.progress.items, index.model.sizes.items):
        _take_in(index, place, True)
    index.progress.items = index.model.sizes.items


@step
def _take_in(index: Index, place: int, is_new: bool) -> None:
    """Widen the ranges for the item at this place, and copy its numbers into its block."""
    model, shape, item_row = index.model, index.model.shape, index.order[place]
    block, at = place // BLOCK, place % BLOCK
    _widen(index.blocks[block], model.items[item_row], is_new and at == 0)
    _widen(index.groups[place // GROUP], model.items[item_row], is_new and place % GROUP == 0)
    store(index.spare, 0, load(model.items[item_row].features))
    _copy(index.spare, 0, FEATURES, index.features, place)
    start, split = item_row * shape.width, shape.activity_start
    _copy(model.vectors, start + TASTE_START, shape.taste_rank, index.taste, place)
    _copy(model.vectors, start + split, shape.width - split, index.activity, place)
    if model.sizes.content:
        _copy(model.content, item_row * CONTENT_WIDTH, CONTENT_WIDTH, index.content, place)


@inlined_step
def _copy(numbers: Rows[float], start: int, count: int, columns: Rows[float], place: int) -> None:
    first = place // BLOCK * BLOCK * count + place % BLOCK
    for lane in range(count):
        columns[np.uint64(first + lane * BLOCK)] = numbers[np.uint64(start + lane)]


@step
def _widen(bounds: Range, item: Item, is_first: bool) -> None:
    features = load(item.features)
    if is_first:
        assign(bounds.highest, features)
        bounds.activity_norm = bounds.taste_norm = 0.0
    assign(bounds.highest, clamp(features, load(bounds.highest), features * 0.0 + math.inf))
    bounds.activity_norm = max(bounds.activity_norm, item.activity_norm)
    bounds.taste_norm = max(bounds.taste_norm, item.taste_norm)
