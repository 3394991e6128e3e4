"""The part of a user's history that a query looks at, nearest in time first."""

from typing import Annotated

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Flag, Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import LANES, prefetch
from streamrec.events.fields import ACTIONS
from streamrec.model.clock import begins_visit
from streamrec.model.rating import baseline, scale
from streamrec.model.storage.chunk_lists import is_on_list
from streamrec.model.storage.records import (
    CHUNK_SLOTS,
    INTERACTED,
    INTERACTIONS,
    LATEST_CHOICES,
    RATINGS,
    Slot,
    User,
)
from streamrec.model.storage.tables import Model

FOLDED_RATINGS = 256  # more add next to nothing, and cost in proportion
RANKED_EVENTS = 64  # by then a list's longest memory has faded to 4%
_SEARCHED = 1024  # ratings, and as many interactions, where the latest may not be the nearest
MAX_ENTRIES = 2 * _SEARCHED + FOLDED_RATINGS + RANKED_EVENTS
_AFTER_EVERY_SLOT = 2**31 - 1
_BASKET_WEIGHT = ACTIONS["cart"]


class Subject(Record):
    """What was gathered last."""

    user_row: Int64
    time: Float64
    given: Int64  # ratings that came with the request
    entries: Int64


class Profile(Tables):
    model: Model
    given: Rows[Slot]  # the caller puts a request's ratings here
    basket: Rows[Int32]  # and its items here, the latest last
    subject: Subject
    user: Annotated[Rows[User], 1]  # a copy, which has taken those ratings in
    entries: Annotated[Rows[Slot], MAX_ENTRIES]
    slots: Annotated[Rows[Int32], MAX_ENTRIES]  # where each entry is from
    order: Annotated[Rows[Int32], MAX_ENTRIES]  # of the entries, from the nearest in time
    is_given: Rows[Flag]  # for each item; all false between two gatherings
    distances: Annotated[Rows[Float64], MAX_ENTRIES]
    arrivals: Annotated[Rows[Float64], MAX_ENTRIES]  # higher for a later one
    merging: Annotated[Rows[Int32], MAX_ENTRIES]


@step
def gather(profile: Profile, user_row: int, time: float, given: int) -> None:
    """The user's history, under the first `given` ratings of `profile.given`."""
    model, subject = profile.model, profile.subject
    subject.user_row, subject.time, subject.given = user_row, time, given
    profile.user[0] = model.users[user_row]
    user, count = profile.user[0], 0
    is_latest_first = not user.is_out_of_order and time >= user.time

    for rating in profile.given[:given]:
        item, units = model.items[rating.item], scale.standard(model.scale, rating.value)
        baseline.filter_user(model, user, item.features.bias, item.variance, time, units)
        user.time, profile.is_given[rating.item] = time, True
    for at in range(given - 1, max(given - FOLDED_RATINGS, 0) - 1, -1):
        profile.entries[count], profile.slots[count] = profile.given[at], _AFTER_EVERY_SLOT
        profile.entries[count].time, profile.entries[count].era = time, model.totals.era
        count += 1

    ratings = _take(profile, RATINGS, count, FOLDED_RATINGS if is_latest_first else _SEARCHED)
    most = RANKED_EVENTS if is_latest_first else _SEARCHED
    subject.entries = _take(profile, INTERACTIONS, ratings, most)
    for rating in profile.given[:given]:
        profile.is_given[rating.item] = False
    for at in range(subject.entries):
        profile.order[at] = at
    if not is_latest_first or count < ratings < subject.entries:
        _order_by_distance(profile)


@step
def add_basket(profile: Profile, size: int) -> None:
    """After `gather`: as if the user had just put the first `size` of `basket` in their cart."""
    model, subject, user = profile.model, profile.subject, profile.user[0]
    first, count = min(subject.given, FOLDED_RATINGS), min(size, RANKED_EVENTS)
    for place in range(subject.entries - 1, first - 1, -1):
        profile.order[place + count] = profile.order[place]
    for at in range(count):
        profile.entries[subject.entries + at] = model.slots[0]
        entry = profile.entries[subject.entries + at]
        entry.item, entry.kind, entry.times = profile.basket[size - 1 - at], INTERACTED, 1
        entry.value, entry.time = _BASKET_WEIGHT, subject.time
        profile.order[first + at] = subject.entries + at
    subject.entries += count
    user.visits += begins_visit(user, subject.time)
    user.interactions += size
    user.time, user.age_at_last_event = subject.time, model.totals.age


@inlined_step
def entry_at(profile: Profile, place: int) -> Slot:
    """Place 0 is the nearest in time."""
    return profile.entries[profile.order[place]]


@step
def entries_after(profile: Profile, place: int) -> int:
    """How many entries are later than this one. A request's ratings have no order."""
    return max(place - max(min(profile.subject.given, FOLDED_RATINGS) - 1, 0), 0)


@inlined_step
def _take(profile: Profile, which: int, count: int, most: int) -> int:
    """Add entries from one of the user's lists to the `count` there are. Returns the new count."""
    model, has_given = profile.model, profile.subject.given > 0
    chunk, end = profile.user[0].newest_chunks[which], count + most
    while chunk and count < end:
        for slot in range((chunk + 1) * CHUNK_SLOTS - 1, chunk * CHUNK_SLOTS - 1, -1):
            held = model.slots[np.uint64(slot)]  # unsigned spares a test of the sign
            is_replaced = has_given and profile.is_given[held.item]
            if count < end and is_on_list(model, slot, which) and not is_replaced:
                profile.entries[count], profile.slots[count] = held, slot
                prefetch(model.vectors, held.item * model.shape.width)
                prefetch(model.vectors, held.item * model.shape.width + LANES)
                count += 1
        chunk = model.chunks[chunk].older[which]
    return count


@inlined_step
def _is_nearer(profile: Profile, one: int, other: int) -> bool:
    """On a tie, the one that arrived later."""
    if profile.distances[one] == profile.distances[other]:
        return profile.arrivals[one] > profile.arrivals[other]
    return profile.distances[one] < profile.distances[other]


@step
def _arrival(profile: Profile, slot: int) -> float:
    """Just above the newest slot that was chosen before it, as far as the user's latest tell."""
    latest, arrival = profile.model.latest[profile.subject.user_row].slots, 0.0
    for at in range(LATEST_CHOICES - 1, -1, -1):
        arrival = max(arrival + 1 / (LATEST_CHOICES + 1), latest[at])
        if latest[at] == slot:
            return arrival
    return slot


@step
def _order_by_distance(profile: Profile) -> None:
    """A stable merge sort, which skips what is in order already."""
    order, merging, count = profile.order, profile.merging, profile.subject.entries
    for at in range(count):
        profile.distances[at] = abs(profile.entries[at].time - profile.subject.time)
        profile.arrivals[at] = profile.slots[at]
        if profile.entries[at].times > 1:  # a repeat is later than its slot says
            profile.arrivals[at] = _arrival(profile, profile.slots[at])
    run = 1
    while run < count:
        for start in range(0, count - run, 2 * run):
            middle, stop = start + run, min(start + 2 * run, count)
            if not _is_nearer(profile, order[middle], order[middle - 1]):
                continue
            for at in range(start, middle):
                merging[at] = order[at]
            left, right = start, middle
            while left < middle:
                place = left + right - middle
                if right < stop and _is_nearer(profile, order[right], merging[left]):
                    order[place] = order[right]
                    right += 1
                else:
                    order[place] = merging[left]
                    left += 1
        run *= 2
