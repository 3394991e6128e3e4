"""Adding up, for each item, how the neighbour table and the texts tie it to the query's items."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Float32, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import prefetch, single
from streamrec.model.items import neighbours, terms
from streamrec.model.items.terms import Terms
from streamrec.model.ranking import best
from streamrec.model.ranking.best import Best
from streamrec.model.ranking.marks import Marks, mark_of
from streamrec.model.storage.records import BUCKET_LINKS, ROW_BUCKETS, LinkRow
from streamrec.model.storage.tables import Model

LINKING_ITEMS = 20  # the user's latest, whose rows are read
HOPS = 16  # the best of their neighbours, whose rows are read in turn
MOST_BY_TEXT = 2048  # items that a query may find through their terms
_MOST_TALLIES = (LINKING_ITEMS + HOPS) * ROW_BUCKETS * BUCKET_LINKS + MOST_BY_TEXT
UNSEEN_EVENTS = 2  # are added to a row's, so that a share of very few is not believed
_LASTING_IN_PRIORITY = 0.1


class Tally(Record):
    """Sums over the query's items. A share is a link's weight over its row's events."""

    item: Int32
    # Shares in the last item's row,
    last_after: Float32
    last_before: Float32
    # in the last few rows,
    after: Float32
    before: Float32
    fresh: Float32
    # and sums over the last twenty.
    together: Float32  # the weight over the root of the row's events: half of a cosine
    lasting_fresh: Float32
    rows: Float32  # that hold the item
    against: Float32  # shares in the rows of disliked items
    two_hops: Float32
    shared_terms: Float32  # rare ones


class Count(Record):
    tallies: Int64  # the first is that of an item with none
    linked: Int64  # those of them that the rows of the query's own items gave
    postings: Int64


class Tallies(Tables):
    model: Model
    marks: Marks
    best: Best
    terms: Terms
    count: Count
    entries: Annotated[Rows[Tally], _MOST_TALLIES + 2]


class Part(NamedTuple):
    """How much an item counts as the last, as one of the last few, and as one of the twenty."""

    last: float
    recent: float
    lasting: float


@step
def clear(tallies: Tallies) -> None:
    for at in range(1, tallies.count.tallies + 1):
        tallies.marks.items[tallies.entries[at].item].tally = 0
        tallies.entries[at] = tallies.entries[0]
    tallies.count.tallies = tallies.count.postings = 0


@inlined_step
def _tally_of(tallies: Tallies, item_row: int) -> Tally:
    mark, count = mark_of(tallies.marks, item_row), tallies.count
    count.tallies += mark.tally == 0
    mark.tally = mark.tally or count.tallies
    tally = tallies.entries[np.uint64(mark.tally)]  # unsigned spares a test of the sign
    tally.item = item_row
    return tally


@inlined_step
def priority(tally: Tally) -> float:
    return tally.after + tally.before + _LASTING_IN_PRIORITY * tally.together


@inlined_step
def fetch_row(model: Model, item_row: int) -> None:
    row = model.link_rows[item_row]
    for first in row.buckets[: row.size]:
        neighbours.fetch_bucket(model, first)


@inlined_step
def _fetch_marks(tallies: Tallies, row: LinkRow) -> None:
    for first in row.buckets[: row.size]:
        for link in tallies.model.links[first : first + BUCKET_LINKS]:
            prefetch(tallies.marks.items, link.item)


@inlined_step
def share_unit(row: LinkRow) -> float:
    return 1 / (neighbours.unit(row) * (row.events + UNSEEN_EVENTS))


@step
def add_row(tallies: Tallies, item_row: int, part: Part) -> None:
    model, row = tallies.model, tallies.model.link_rows[item_row]
    share, now = share_unit(row), neighbours.fresh_unit(model.totals.age)
    fresh, lasting_fresh = single(part.recent / now), single(part.lasting / now)
    last, recent = single(part.last * share), single(part.recent * share)
    lasting = single(part.lasting * share * math.sqrt(row.events + UNSEEN_EVENTS))
    _fetch_marks(tallies, row)
    for first in row.buckets[: row.size]:
        for link in model.links[first : first + BUCKET_LINKS]:
            if link.item == 0:
                continue
            tally, weight = _tally_of(tallies, link.item), link.after + link.before
            if part.lasting < 0:
                tally.against -= part.lasting * share * weight
                continue
            tally.last_after += last * link.after
            tally.last_before += last * link.before
            tally.after += recent * link.after
            tally.before += recent * link.before
            tally.fresh += fresh * link.fresh
            tally.together += lasting * weight
            tally.lasting_fresh += lasting_fresh * link.fresh
            tally.rows += single(part.lasting)


@step
def add_two_hops(tallies: Tallies) -> None:
    """Through the best neighbours, whether or not they may be listed."""
    model, heap = tallies.model, tallies.best
    tallies.count.linked = tallies.count.tallies
    best.begin(heap, HOPS)
    for tally in tallies.entries[1 : tallies.count.tallies + 1]:
        worth = priority(tally)
        if worth > 0 and worth >= best.threshold(heap) and model.items[tally.item].choices > 0:
            best.offer(heap, tally.item, worth)
    hops = heap.entries[: best.finish(heap)]
    for hop in hops:
        prefetch(model.link_rows, hop.item)
    for hop in hops:
        fetch_row(model, hop.item)
    for hop in hops:
        row = model.link_rows[hop.item]
        share = single(hop.score * share_unit(row))
        _fetch_marks(tallies, row)
        for first in row.buckets[: row.size]:
            for link in model.links[first : first + BUCKET_LINKS]:
                if link.item:
                    _tally_of(tallies, link.item).two_hops += share * (link.after + link.before)


@step
def add_shared_terms(tallies: Tallies, item_row: int, commonest: int) -> None:
    """For the items with a term of this one that is asked for and that few items have."""
    index, count = tallies.terms, tallies.count
    for own in terms.postings_of(index, item_row):
        term = terms.term_at(index, own)
        if term.items > min(commonest, MOST_BY_TEXT - count.postings) or term.asked <= 0:
            continue
        count.postings += term.items
        at = term.latest
        while at:
            if index.postings[at].item:
                _tally_of(tallies, index.postings[at].item).shared_terms += term.asked
            at = index.postings[at].earlier
