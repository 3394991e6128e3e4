"""On what occasions an item is chosen: by whom, at what point of a visit, and at what hour.

Some items are what newcomers land on, and others only regulars find. Each item keeps the running
mean of its occasions, and so does the site.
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
def describe(occasion: Occasion, user: User, time: float, delights: bool) -> None:
    """A choice by this user at this time. Each part spreads by about 1."""
    parts, events = occasion.parts, user.ratings + user.interactions
    hour = time % DAY / DAY * 2 * math.pi
    parts[EXPERIENCE] = math.log(1 + events) / 1.5
    parts[ARRIVAL] = 2 * (events == 0 or abs(time - user.time) > VISIT_PAUSE)
    parts[NEWCOMER] = 2 * (events == 0)
    parts[MIDNIGHT], parts[MORNING] = 1.4 * math.cos(hour), 1.4 * math.sin(hour)
    parts[DELIGHT] = 2 * delights


@step
def note(model: Model, occasion: Occasion, item_row: int, weight: float) -> None:
    """The item was chosen on this occasion."""
    if weight:
        _add(model.totals.usual_occasion, occasion, weight, _SITE_CHOICES)
        _add(model.link_rows[item_row].occasion, occasion, weight, _ITEM_CHOICES)


@inlined_step
def _add(mean: Occasion, occasion: Occasion, weight: float, most: float) -> None:
    mean.choices = min(mean.choices + weight, most)
    parts = load(mean.parts)
    assign(mean.parts, parts + (load(occasion.parts) - parts) * (weight / mean.choices))


@step
def take_back(model: Model, item_row: int, weight: float) -> None:
    """A choice's occasion is not kept, so the item's move towards the usual, by twice its share."""
    own, usual = model.link_rows[item_row].occasion, load(model.totals.usual_occasion.parts)
    kept = max(1 - 2 * weight / (own.choices + 1), 0.0)
    assign(own.parts, usual + (load(own.parts) - usual) * kept)
    own.choices = max(own.choices - weight, 0.0)
    mark(model.changed.link_rows, item_row)


@inlined_step
def fit(model: Model, item_row: int, present: Occasion, part: int) -> float:
    """The log likelihood ratio of the present occasion: this item's, over any item's."""
    own, usual = model.link_rows[item_row].occasion, model.totals.usual_occasion.parts[part]
    lead: float = (own.parts[part] - usual) * (own.choices / (own.choices + _USUAL_CHOICES))
    difference: float = present.parts[part] - usual
    return lead * (difference - lead / 2)
