"""The tables that a worker holds. A learner holds them too, and those of `learning/learner.py`."""

from streamrec.compiled.records import Int64, Record
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.model.storage.records import (
    Chunk,
    Clock,
    Drift,
    Item,
    Latest,
    Link,
    LinkRow,
    ListQuality,
    Merge,
    Scale,
    Sizes,
    Slot,
    Spectra,
    Totals,
    User,
)
from streamrec.model.storage.weights import Learned

# The numbers that begin an item's vector: all that a fold-in needs of the item, in its cache lines.
CONSTANT, BIAS, POPULARITY, VARIANCE, WEIGHTED_RATINGS, WEIGHTED_EVENTS = range(6)
TASTE_START = 8
USUAL_POPULARITY = 2.5  # is taken from POPULARITY, to centre it

Bits = Rows[Int64]  # one for each row of another table


class Shape(Record):
    """Of an item's vector: those numbers, its taste row, then its activity row, each padded."""

    width: Int64
    activity_start: Int64
    activity_rank: Int64
    taste_rank: Int64


class Changed(Tables):
    """The rows that the next commit must store."""

    users: Bits
    items: Bits
    content: Bits
    slots: Bits
    chunks: Bits
    merges: Bits
    link_rows: Bits
    links: Bits
    items_since_search: Bits  # these are for the index of `ranking/search.py`


class Model(Tables):
    shape: Shape
    sizes: Sizes
    totals: Totals
    clock: Clock
    scale: Scale
    learned: Learned
    spectra: Spectra
    drift: Drift
    list_quality: ListQuality
    users: Rows[User]
    items: Rows[Item]
    vectors: Singles  # `shape.width` for each item
    content: Singles  # CONTENT_WIDTH for each item
    slots: Rows[Slot]
    chunks: Rows[Chunk]
    merges: Rows[Merge]
    latest: Rows[Latest]  # for each user
    link_rows: Rows[LinkRow]  # for each item
    links: Rows[Link]
    changed: Changed
