"""What the query at hand has noted of each item, and so which items it may list."""

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Flag, Int16, Int32, Int64, Record, UInt8
from streamrec.compiled.tables import Rows, Tables
from streamrec.model.storage.tables import Bits, Model

ALL_ITEMS, SOME_ITEMS = -1, 1  # are allowed; some are those with a bit in `Marks.allowed`
ALL_SEEN = -1  # in place of the bits of actions: no action or rating rules an item out
EXCLUDED, TAKEN, RATED_BY_USER = 1, 2, 4


class Mark(Record):
    round: Int64  # the rest holds only if this is the current one, so nothing needs clearing
    own_slot: Int32  # of the user's interactions with the item
    tally: Int16
    flags: UInt8
    place: UInt8  # 1 for the user's latest item, and so on; 0 beyond the profile


class Round(Record):
    number: Int64
    allowed: Int64
    seen: Int64  # the bits of the actions that do not rule an item out
    includes_rated: Flag
    includes_own: Flag  # items that the user has interacted with


class Marks(Tables):
    model: Model
    round: Round
    items: Rows[Mark]
    places: Rows[Int32]  # of each item in the search's index
    # The caller puts a query's filters here.
    allowed: Bits  # by place
    excluded: Rows[Int32]


@step
def begin(marks: Marks, excluded: int, allowed: int) -> None:
    """Start a query, with so many of the rows in `excluded`."""
    marks.round.number += 1
    marks.round.allowed, marks.round.seen = allowed, 0
    marks.round.includes_rated = marks.round.includes_own = False
    for item_row in marks.excluded[:excluded]:
        mark_of(marks, item_row).flags |= EXCLUDED


@inlined_step
def mark_of(marks: Marks, item_row: int) -> Mark:
    mark = marks.items[item_row]
    is_current = mark.round == marks.round.number  # a branch on it would often be guessed wrong
    mark.own_slot, mark.tally = mark.own_slot * is_current, mark.tally * is_current
    mark.flags, mark.place = mark.flags * is_current, mark.place * is_current
    mark.round = marks.round.number
    return mark


@inlined_step
def is_allowed(marks: Marks, item_row: int) -> bool:
    if marks.round.allowed == ALL_ITEMS:
        return True
    place = marks.places[item_row]
    return marks.allowed[place >> 6] >> (place & 63) & 1 != 0


@inlined_step
def is_open(marks: Marks, item_row: int) -> bool:
    """Whether the item may still be taken."""
    return not mark_of(marks, item_row).flags & TAKEN and passes(marks, item_row)


@step
def passes(marks: Marks, item_row: int) -> bool:
    mark, item, asked = mark_of(marks, item_row), marks.model.items[item_row], marks.round
    if mark.flags & EXCLUDED or not is_allowed(marks, item_row):
        return False
    if not item.known or item.hidden:
        return False
    if mark.own_slot:
        return asked.includes_own
    return asked.includes_rated or not mark.flags & RATED_BY_USER
