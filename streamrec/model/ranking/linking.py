"""How users' choices become links between items, as they come or again from the history."""

import math
from enum import IntEnum

import numpy as np

from streamrec.compiled.decorators import inlined_step, kernel, step
from streamrec.model.clock import DAY
from streamrec.model.items import neighbours, trends
from streamrec.model.items.neighbours import ROOM_FOR_AN_EVENT
from streamrec.model.rating import scale
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import Slots, influence_of, is_disliked, is_held, owner, owners
from streamrec.model.storage.records import (
    INTERACTED,
    LATEST_CHOICES,
    MOST_TIMES,
    Latest,
    LinkRow,
    Slot,
)
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model

_BY_DISTANCE = np.arange(1, LATEST_CHOICES + 1) ** -0.7
# By a row. What is rated together follows the site's pages of the day, so it dates sooner.
_INTERACTIONS_REMEMBERED, _RATINGS_REMEMBERED = 80.0, 28.0
_ANOTHER_DAY = 0.5  # is what a link weighs if its two events are over a day apart
_FREE_REPEATS, _MOST_LINKED_TIMES = 1.5, 8  # of a user's item: that weigh in full, and at all
# A neighbour needs one user for so many of the row's item, up to five and a half.
_CHOICES_PER_VOUCHER, _MOST_VOUCHERS = 16, 5.5


class Pass(IntEnum):
    LIVE = 0
    FILL = 1  # from the history, which holds only the last of the repeats
    REFILL = 2  # likewise, for the stale rows alone
    SUBTRACT = 3


@inlined_step
def is_choice(model: Model, held: Slot) -> bool:
    """Whether the slot's event is an interaction but a dislike, or a rating that is not low."""
    if held.kind == INTERACTED:
        return not is_disliked(held)
    return not scale.is_low(model.scale, held.value)


@step
def link(model: Model, latest: Latest, slot: int, time: float, fresh: float, how: Pass) -> None:
    """Link a slot's item with the user's latest choices, and make it the latest."""
    held = model.slots[slot]
    weight = influence_of(held) * (how != Pass.LIVE or held.times < MOST_TIMES)
    for earlier in latest.slots:
        neighbours.fetch(model, model.slots[earlier].item, held.item)
        neighbours.fetch(model, held.item, model.slots[earlier].item)
    if how != Pass.REFILL or model.link_rows[held.item].is_stale:
        events = weight * _repeat_weight(model, held, held, how)
        memory = _INTERACTIONS_REMEMBERED if held.kind == INTERACTED else _RATINGS_REMEMBERED
        events = -events if how == Pass.SUBTRACT else events
        neighbours.count_event(model, held.item, events, memory)
    reach = 0
    while reach < LATEST_CHOICES and model.slots[latest.slots[reach]].item != held.item:
        other = model.slots[latest.slots[reach]]
        if weight and other.times and is_held(model, other):
            amount = weight * _BY_DISTANCE[reach] * _repeat_weight(model, held, other, how)
            amount *= _ANOTHER_DAY if abs(time - other.time) > DAY else 1.0
            if amount:
                _link_pair(model, other.item, held.item, amount, fresh, how)
        reach += 1
    for at in range(min(reach, LATEST_CHOICES - 1), 0, -1):
        latest.slots[at] = latest.slots[at - 1]
    latest.slots[0] = slot


@inlined_step
def _repeat_weight(model: Model, one: Slot, other: Slot, how: Pass) -> float:
    """A user's pair of items weighs less each time, so that one user cannot build a heavy link.
    Nor can they build many, for an item that few others have chosen."""
    if how != Pass.LIVE or one.times * other.times == 1:
        return 1.0
    for held in (one, other):
        if held.times > min(1 + model.items[held.item].choices, _MOST_LINKED_TIMES):
            return 0.0
    return min(_FREE_REPEATS / math.sqrt(one.times * other.times), 1.0)


@inlined_step
def _may_enter(model: Model, item_row: int, other: int, how: Pass) -> bool:
    """A popular item's row shapes many lists, so it takes only items that several users chose."""
    if how == Pass.REFILL and not model.link_rows[item_row].is_stale:
        return False
    needed = min(model.items[item_row].choices / _CHOICES_PER_VOUCHER, _MOST_VOUCHERS)
    return model.items[other].choices > needed


@inlined_step
def _link_pair(
    model: Model, first: int, second: int, amount: float, fresh: float, how: Pass
) -> None:
    if how == Pass.SUBTRACT:
        neighbours.subtract(model, first, second, amount, 0.0)
        neighbours.subtract(model, second, first, 0.0, amount)
        return
    if _may_enter(model, first, second, how):
        neighbours.add(model, first, second, amount, 0.0, amount * fresh)
    if _may_enter(model, second, first, how):
        neighbours.add(model, second, first, 0.0, amount, amount * fresh)


def link_stored(store: Store, slots: Slots, since: float) -> None:
    """Link slots of a format that had no links. They came after the model's age `since`."""
    _note_choices(store.model, slots)
    _replay(store, slots, since, Pass.FILL)


def link_all(store: Store) -> None:
    model = store.model
    model.link_rows.array[:] = model.links.array[:] = model.latest.array[:] = 0
    model.sizes.links = model.sizes.fields["links"].initial
    slots = np.arange(model.sizes.slots, dtype=np.int32)
    _note_choices(model, slots)
    _count_choices(model)
    _replay(store, slots, 0.0, Pass.FILL)
    store.link_rows.mark_all()
    store.links.mark_all()
    store.users.mark_all("latest")


def unlink_user(store: Store, user_row: int, slots: Slots) -> None:
    """Take out what their history shows. Their repeats have left more, until `refill_stale`."""
    model = store.model
    model.latest.array[user_row] = 0
    _replay(store, slots, 0.0, Pass.SUBTRACT)
    model.latest.array[user_row] = 0
    _make_stale(model, slots)


def refill_stale(store: Store) -> None:
    """Fill again, from the swept history, each row that an erased user has had a part in."""
    model, slots = store.model, store.model.sizes.slots
    _clear_stale(model)
    is_stale = model.link_rows.column(LinkRow.is_stale)
    if not is_stale.any():
        return
    users, is_involved = owners(model), np.zeros(model.sizes.users, bool)
    is_involved[users[is_stale[model.slots.column(Slot.item)[:slots]]]] = True
    latest = model.latest.array.copy()
    model.latest.array[:] = 0
    _replay(store, np.flatnonzero(is_involved[users]).astype(np.int32), 0.0, Pass.REFILL)
    model.latest.array[:], is_stale[:] = latest, False


def compile_kernels(model: Model) -> None:
    """Those that opening format 1 needs."""
    _note_choices(model, np.empty(0, np.int32))
    model.entry(_count_choices)
    _link_from(model, np.empty(0, np.int32), 0, 0.0, Pass.FILL)


def _replay(store: Store, slots: Slots, since: float, how: Pass) -> None:
    model, column = store.model, store.model.slots.column
    slots = np.sort(slots[column(Slot.times)[slots] > 0])
    slots = slots[np.argsort(column(Slot.time)[slots], kind="stable")]
    done = 0
    while done < len(slots):
        store.links.reserve(model.sizes.links + ROOM_FOR_AN_EVENT)
        done = _link_from(model, slots, done, since, how)


@kernel
def _link_from(model: Model, slots: Slots, start: int, since: float, how: Pass) -> int:
    """As far as there is room. Returns how far that was."""
    for at in range(start, len(slots)):
        if model.sizes.links + ROOM_FOR_AN_EVENT > len(model.links):
            return at
        age = since + (model.totals.age - since) * at / len(slots)
        latest, time = model.latest[owner(model, slots[at])], model.slots[slots[at]].time
        link(model, latest, slots[at], time, neighbours.fresh_unit(age), how)
    return len(slots)


@kernel
def _note_choices(model: Model, slots: Slots) -> None:
    for slot in slots:
        held = model.slots[slot]
        is_there = is_held(model, held) and not model.users[owner(model, slot)].erased
        held.times = max(held.times, 1) * (is_there and is_choice(model, held))


@kernel
def _count_choices(model: Model) -> None:
    """Format 1 counted dislikes in an item's popularity too."""
    for item in model.items[: model.sizes.items]:
        item.choices = 0.0
    for held in model.slots[: model.sizes.slots]:
        model.items[held.item].choices += influence_of(held) * (held.times > 0)
    for item in model.items[: model.sizes.items]:
        item.features.popularity = math.log(1 + item.choices)
        trends.limit(model, item)


@kernel
def _make_stale(model: Model, slots: Slots) -> None:
    for slot in slots:
        model.link_rows[model.slots[slot].item].is_stale = True
        mark(model.changed.link_rows, model.slots[slot].item)


@kernel
def _clear_stale(model: Model) -> None:
    """And the links to removed items."""
    for item_row in range(model.sizes.items):
        if model.link_rows[item_row].is_stale:
            neighbours.clear(model, item_row)
    for at in range(model.sizes.links):
        if model.items[model.links[at].item].erased:
            model.links[at] = model.links[0]
            mark(model.changed.links, at)
