"""The best few of many items, in a heap. A tie goes to the older item, whichever came first."""

import math

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Float32, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import single
from streamrec.model.ranking.bins import Bins
from streamrec.model.ranking.marks import Marks, is_open


class Scored(Record):
    item: Int32
    score: Float32


class Size(Record):
    wanted: Int64


class Best(Tables):
    marks: Marks
    size: Size
    bins: Bins  # for a caller with many more items than it wants
    entries: Rows[Scored]  # the root is the worst, until `finish`


@step
def begin(best: Best, wanted: int) -> None:
    best.size.wanted = wanted
    for entry in best.entries[:wanted]:
        entry.score, entry.item = -math.inf, 0


@inlined_step
def threshold(best: Best) -> float:
    return best.entries[0].score


@inlined_step
def offer(best: Best, item_row: int, score: float) -> None:
    if _is_behind(best.entries[0], score, item_row):
        _sink(best.entries, best.size.wanted, score, item_row)


@inlined_step
def offer_if_open(best: Best, item_row: int, score: float) -> None:
    if _is_behind(best.entries[0], score, item_row) and is_open(best.marks, item_row):
        _sink(best.entries, best.size.wanted, score, item_row)


@step
def finish(best: Best) -> int:
    """Sort the entries, the best first. Returns how many there are."""
    entries, found = best.entries, 0
    for last in range(best.size.wanted - 1, -1, -1):  # each worst item moves to the end
        worst, item_row = entries[0].score, entries[0].item
        _sink(entries, last, entries[last].score, entries[last].item)
        entries[last].score, entries[last].item = worst, item_row
        found += item_row != 0
    return found


@inlined_step
def _is_behind(one: Scored, score: float, item_row: int) -> bool:
    kept = single(score)  # as it would be kept, or a tie would depend on who came first
    return bool((one.score < kept) | ((one.score == kept) & (one.item > item_row)))


@step
def _sink(entries: Rows[Scored], count: int, score: float, item_row: int) -> None:
    """Put an item at the root of the heap, and let it sink."""
    at = 0
    while 2 * at + 1 < count:
        child = 2 * at + 1
        other = min(child + 1, count - 1)
        child += _is_behind(entries[other], entries[child].score, entries[child].item)
        if not _is_behind(entries[child], score, item_row):
            break
        entries[at] = entries[child]
        at = child
    entries[at].score, entries[at].item = score, item_row
