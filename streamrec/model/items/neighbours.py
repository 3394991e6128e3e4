"""For each item, a row of the items that users chose just before and after it.

A row is up to eight buckets of ten links, and doubles when a bucket is full, as far as the item's
events justify. A neighbour's hash picks its bucket, where it replaces the lightest link. So a
change touches one link, and not the row.
"""

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.hashing import mix
from streamrec.compiled.vectors import assign, load, prefetch
from streamrec.model.storage.changes import mark
from streamrec.model.storage.records import BUCKET_LINKS, LATEST_CHOICES, ROW_BUCKETS, Link, LinkRow
from streamrec.model.storage.tables import Model

ROOM_FOR_AN_EVENT = (LATEST_CHOICES + 1) * ROW_BUCKETS * BUCKET_LINKS  # if its rows all fill up
_LARGEST_UNIT = 1e15  # leaves a single-precision weight room to grow
_FRESH_POWER, _FRESH_AGE, _HEAD_START = 5, 1e5, 1000  # see `fresh_unit`
_NONE_LEFT = 0.01  # of a link's weight: below it is rounding
_LINES_OF_A_BUCKET = (0, 4, 8, 9)  # links that lie in each of its cache lines


@inlined_step
def unit(row: LinkRow) -> float:
    """What a weight of 1 is stored as. It rises, which fades the older weights at no cost."""
    return 1.0 + row.inflation


@inlined_step
def fresh_unit(age: float) -> float:
    """Likewise for the fresh weights of all rows, which halve in a seventh of the model's age."""
    return ((age + _HEAD_START) / _FRESH_AGE) ** _FRESH_POWER


@inlined_step
def _bucket(row: LinkRow, other: int) -> int:
    return int(row.buckets[mix(other) & (row.size - 1)])


@inlined_step
def fetch_bucket(model: Model, first: int) -> None:
    for line in _LINES_OF_A_BUCKET:
        prefetch(model.links, first + line)


@inlined_step
def fetch(model: Model, item_row: int, other: int) -> None:
    """Start bringing what `add` will read into the cache."""
    row = model.link_rows[item_row]
    if row.size:
        fetch_bucket(model, _bucket(row, other))


@step
def count_event(model: Model, item_row: int, weight: float, memory: float) -> None:
    """The row then rests on about its last `memory` events."""
    row = model.link_rows[item_row]
    row.events = max(row.events + weight, 0.0)
    if weight > 0:
        kept = 1 - weight / memory
        row.events, row.inflation = row.events * kept, unit(row) / kept - 1
    if row.inflation > _LARGEST_UNIT:
        _rescale(model, row, 1 / unit(row), 1.0)
        row.inflation = 0.0
    mark(model.changed.link_rows, item_row)


@step
def clear(model: Model, item_row: int) -> None:
    row = model.link_rows[item_row]
    _rescale(model, row, 0.0, 0.0)
    row.events = row.inflation = row.occasion.choices = 0.0
    assign(row.occasion.parts, load(model.link_rows[0].occasion.parts))
    mark(model.changed.link_rows, item_row)


@step
def _rescale(model: Model, row: LinkRow, factor: float, fresh_factor: float) -> None:
    for first in row.buckets[: row.size]:
        for at in range(first, first + BUCKET_LINKS):
            link = model.links[at]
            if link.item:
                _scale(link, factor, fresh_factor)
                mark(model.changed.links, at)


@inlined_step
def _scale(link: Link, factor: float, fresh_factor: float) -> None:
    link.after, link.before = link.after * factor, link.before * factor
    link.item, link.fresh = link.item * (factor > 0), link.fresh * fresh_factor


@step
def add(model: Model, item_row: int, other: int, after: float, before: float, fresh: float) -> None:
    """Note that `other` came soon after or soon before the item."""
    row = model.link_rows[item_row]
    if row.size == 0:
        _grow(model, item_row)
    at = _place(model, row, other)
    link = model.links[at]
    while link.item != other and link.item != 0 and _may_grow(row):
        _grow(model, item_row)
        at = _place(model, row, other)
        link = model.links[at]
    kept = link.item == other
    link.item, link.fresh = other, link.fresh * kept + fresh
    link.after = link.after * kept + after * unit(row)
    link.before = link.before * kept + before * unit(row)
    mark(model.changed.links, at)


@step
def subtract(model: Model, item_row: int, other: int, after: float, before: float) -> None:
    """As if it had been added just now, which is the most that can be left of it."""
    row = model.link_rows[item_row]
    at = _place(model, row, other) if row.size else 0
    link = model.links[at]
    if link.item == other:
        whole = link.after + link.before
        link.after = max(link.after - after * unit(row), 0.0)
        link.before = max(link.before - before * unit(row), 0.0)
        left = (link.after + link.before) / whole if whole else 0.0
        _scale(link, left > _NONE_LEFT, left * (left > _NONE_LEFT))
        mark(model.changed.links, at)


@inlined_step
def _place(model: Model, row: LinkRow, other: int) -> int:
    """Of the link to `other`, or else of the lightest in its bucket."""
    first = _bucket(row, other)
    place, least = first, float(model.links[first].after + model.links[first].before) + 1.0
    for at in range(first, first + BUCKET_LINKS):
        link = model.links[at]
        weight = -1.0 if link.item == other else link.after + link.before
        place, least = at if weight < least else place, min(weight, least)
    return place


@inlined_step
def _may_grow(row: LinkRow) -> bool:
    return row.size < ROW_BUCKETS and row.size < row.events + 0.5


@step
def _grow(model: Model, item_row: int) -> None:
    """Double the row. The links whose hash has the next bit set move to the new buckets."""
    row, sizes = model.link_rows[item_row], model.sizes
    old, row.size = row.size, max(2 * row.size, 1)
    for bucket in range(old, row.size):
        row.buckets[bucket] = free = sizes.links
        sizes.links += BUCKET_LINKS
        first = row.buckets[bucket - old]
        for at in range(first, first + BUCKET_LINKS if old else first):
            if model.links[at].item and mix(model.links[at].item) & old:
                model.links[free], model.links[at] = model.links[at], model.links[0]
                mark(model.changed.links, free)
                mark(model.changed.links, at)
                free += 1
    mark(model.changed.link_rows, item_row)
