"""What the query at hand has noted of each item, and so which items it may list."""

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Flag, Int16, Int32, Int64, Record, UInt8
from streamrec.compiled.tables import Rows, Tables
from streamrec.model.storage.tables import Model

ALL_ITEMS = -1  # in place of a count of allowed items
CLOSED, ALLOWED, RATED_BY_USER = 1, 2, 4  # an item is closed once it is excluded or taken


class Mark(Record):
    round: Int64  # the rest holds only if this is the current one, so nothing needs clearing
    own_slot: Int32  # of the user's interactions with the item
    tally: Int16
    flags: UInt8
    place: UInt8  # 1 for the user's latest item, and so on; 0 beyond the profile


class Round(Record):
    number: Int64
    allowed: Int64  # how many items the filters leave
    includes_rated: Flag
    includes_own: Flag  # items that the user has interacted with


class Marks(Tables):
    model: Model
    round: Round
    items: Rows[Mark]
    # The caller writes a query's filters here.
    allowed: Rows[Int32]
    excluded: Rows[Int32]


@step
def begin(marks: Marks, excluded: int, allowed: int) -> None:
    """Start a query, with so many of the rows in `excluded` and `allowed`."""
    marks.round.number += 1
    marks.round.allowed = allowed
    marks.round.includes_rated = marks.round.includes_own = False
    for item_row in marks.excluded[:excluded]:
        mark_of(marks, item_row).flags |= CLOSED
    for at in range(allowed):
        mark = mark_of(marks, marks.allowed[at])
        marks.allowed[at] *= not mark.flags & ALLOWED  # one that comes twice is offered once
        mark.flags |= ALLOWED


@inlined_step
def mark_of(marks: Marks, item_row: int) -> Mark:
    mark = marks.items[item_row]
    is_current = mark.round == marks.round.number  # a branch on it would often be guessed wrong
    mark.own_slot, mark.tally = mark.own_slot * is_current, mark.tally * is_current
    mark.flags, mark.place = mark.flags * is_current, mark.place * is_current
    mark.round = marks.round.number
    return mark


@step
def is_open(marks: Marks, item_row: int) -> bool:
    mark, item, asked = mark_of(marks, item_row), marks.model.items[item_row], marks.round
    if mark.flags & CLOSED or not (mark.flags & ALLOWED or asked.allowed == ALL_ITEMS):
        return False
    if not item.known or item.hidden:
        return False
    if mark.own_slot:
        return asked.includes_own
    return asked.includes_rated or not mark.flags & RATED_BY_USER
