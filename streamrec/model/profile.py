"""The part of a user's history that a query looks at, nearest in time first."""

import numpy as np

from streamrec.linalg.compiled import inlined_step, step
from streamrec.linalg.tables import Record, Tables
from streamrec.linalg.vectors import LANES, prefetch
from streamrec.model import baseline, scale
from streamrec.model.chunk_lists import is_on_list
from streamrec.model.layout import CHUNK_SLOTS, INTERACTIONS, QUALITY, RATINGS

FOLDED_RATINGS = 256
RANKED_EVENTS = 64
_SEARCHED = 1024  # ratings, and as many interactions, where the latest may not be the nearest
MAX_ENTRIES = 2 * _SEARCHED + FOLDED_RATINGS
_AFTER_EVERY_SLOT = 2**31 - 1


@step
def gather(model: Tables, user: int, time: float, given: int) -> None:
    """Fill `work.person` and `work.entries` with the user and `given` ratings of `work.given`."""
    work, query = model.work, model.work.query
    work.person[0] = model.users[user]
    person, count = work.person[0], 0
    is_latest_first = not person.disordered and time >= person.time

    query.given = given
    if given:
        query.round += 1
    for at in range(given):
        rating, thing = work.given[at], model.items[work.given[at].item]
        units = scale.standard(model.scale, rating.value)
        baseline.filter_user(model, person, thing.standing[QUALITY], thing.variance, time, units)
        person.time = time
        work.marks[rating.item].round = query.round
    for at in range(given - 1, max(given - FOLDED_RATINGS, 0) - 1, -1):
        work.entries[count], work.entry_slots[count] = work.given[at], _AFTER_EVERY_SLOT
        work.entries[count].time, work.entries[count].era = time, model.totals.era
        count += 1

    ratings = _take(model, RATINGS, count, FOLDED_RATINGS if is_latest_first else _SEARCHED)
    query.entries = _take(
        model, INTERACTIONS, ratings, RANKED_EVENTS if is_latest_first else _SEARCHED
    )
    for at in range(query.entries):
        work.order[at] = at
    if not is_latest_first or count < ratings < query.entries:
        _order_by_distance(work, query.entries, time)


@step
def _take(model: Tables, which: int, count: int, most: int) -> int:
    """Add entries from one of the user's lists to the `count` there are. Returns the new count."""
    work, query = model.work, model.work.query
    chunk, end = work.person[0].newest_chunks[which], count + most
    while chunk and count < end:
        for slot in range((chunk + 1) * CHUNK_SLOTS - 1, chunk * CHUNK_SLOTS - 1, -1):
            held = model.slots[slot]
            is_replaced = query.given > 0 and work.marks[held.item].round == query.round
            if count < end and is_on_list(model, slot, which) and not is_replaced:
                work.entries[count], work.entry_slots[count] = held, slot
                prefetch(model.vectors, held.item * model.shape.width)
                prefetch(model.vectors, held.item * model.shape.width + LANES)
                count += 1
        chunk = model.chunks[chunk].older[which]
    return count


@step
def entries_after(query: Record, place: int) -> int:
    """How many gathered entries are later than this one. A request's ratings have no order."""
    return max(place - max(min(query.given, FOLDED_RATINGS) - 1, 0), 0)


@inlined_step
def _is_nearer(work: Tables, one: int, other: int) -> bool:
    """On a tie, the one that arrived later."""
    if work.distances[one] == work.distances[other]:
        return bool(work.entry_slots[one] > work.entry_slots[other])
    return bool(work.distances[one] < work.distances[other])


@step
def _order_by_distance(work: Tables, count: int, time: float) -> None:
    """A stable merge sort of `work.order`, which skips what is in order already."""
    order, spare, distances = work.order, work.spare, work.distances
    for at in range(count):
        distances[at] = np.abs(work.entries[at].time - time)
    run = 1
    while run < count:
        for start in range(0, count - run, 2 * run):
            middle, stop = start + run, min(start + 2 * run, count)
            if not _is_nearer(work, order[middle], order[middle - 1]):
                continue
            for at in range(start, middle):
                spare[at] = order[at]
            left, right = start, middle
            while left < middle:
                place = left + right - middle
                if right < stop and _is_nearer(work, order[right], spare[left]):
                    order[place] = order[right]
                    right += 1
                else:
                    order[place] = spare[left]
                    left += 1
        run *= 2
