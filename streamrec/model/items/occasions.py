"""On what occasions an item is chosen: by whom, at what point of a visit, and at what hour.

Some items are what newcomers land on, and others only regulars find. Each item keeps the running
mean of how its occasions differ from the site's usual one.
"""

import math

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.vectors import assign, load
from streamrec.model.clock import DAY, VISIT_PAUSE
from streamrec.model.storage.changes import mark
from streamrec.model.storage.records import Occasion, User
from streamrec.model.storage.tables import Model

EXPERIENCE, ARRIVAL, NEWCOMER, MIDNIGHT, MORNING, DELIGHT = range(6)  # an occasion's parts
_ITEM_CHOICES, _SITE_CHOICES = 80.0, 5000.0  # that the two running means rest on
_USUAL_CHOICES = 4.0  # are added to an item's, so that its first few are not believed


@step
def describe(occasion: Occasion, model: Model, user: User, time: float, delights: bool) -> None:
    """How a choice by this user at this time differs from the usual. Parts spread by about 1."""
    parts, events = occasion.parts, user.ratings + user.interactions
    hour = time % DAY / DAY * 2 * math.pi
    parts[EXPERIENCE] = math.log(1 + events) / 1.5
    parts[ARRIVAL] = 2 * (events == 0 or abs(time - user.time) > VISIT_PAUSE)
    parts[NEWCOMER] = 2 * (events == 0)
    parts[MIDNIGHT], parts[MORNING] = 1.4 * math.cos(hour), 1.4 * math.sin(hour)
    parts[DELIGHT] = 2 * delights
    assign(parts, load(parts) - load(model.totals.usual_occasion.parts))


@step
def note(model: Model, occasion: Occasion, item_row: int, weight: float) -> None:
    """The item was chosen on this occasion."""
    usual, own = model.totals.usual_occasion.parts, model.link_rows[item_row].occasion.parts
    parts = load(occasion.parts)
    model.totals.occasions = min(model.totals.occasions + weight, _SITE_CHOICES)
    assign(usual, load(usual) + parts * (weight / max(model.totals.occasions, 1.0)))
    share = weight / (min(model.items[item_row].choices, _ITEM_CHOICES) + _USUAL_CHOICES)
    assign(own, load(own) + (parts - load(own)) * share)


@step
def take_back(model: Model, item_row: int, weight: float) -> None:
    """A choice's occasion is not kept, so all of the item's fade, by twice its share."""
    own, choices = model.link_rows[item_row].occasion.parts, model.items[item_row].choices
    assign(own, load(own) * max(1 - 2 * weight / (min(choices, _ITEM_CHOICES) + 1), 0.0))
    mark(model.changed.link_rows, item_row)


@inlined_step
def fit(own: Occasion, present: Occasion, part: int) -> float:
    """The log likelihood ratio of the present occasion: this item's, over any item's."""
    mean: float = own.parts[part]
    difference: float = present.parts[part]
    return mean * (difference - mean / 2)
