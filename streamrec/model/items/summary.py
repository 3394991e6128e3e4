"""An item's bias, popularity and listing, which follow from its counts."""

import math

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.vectors import Vector, dot, lanes, load
from streamrec.model.storage.changes import mark_item
from streamrec.model.storage.tables import (
    BIAS,
    CONSTANT,
    POPULARITY,
    USUAL_POPULARITY,
    VARIANCE,
    WEIGHTED_EVENTS,
    WEIGHTED_RATINGS,
    Model,
)
from streamrec.model.storage.weights import CONTENT_WIDTH

# The events at which that part of an item's vector has half its length. Unshrunk, an item that
# only one user has rated would echo that user back. A residual is far noisier than a visit.
ACTIVITY_SHRINKAGE, TASTE_SHRINKAGE = 2.0, 40.0


@inlined_step
def content_of(model: Model, item_row: int) -> Vector:
    return lanes(model.content, item_row * CONTENT_WIDTH)


@step
def summarise(model: Model, item_row: int) -> None:
    item, learned = model.items[item_row], model.learned
    expected = 0.0  # the bias of an item with this content
    if item_row < model.sizes.content:
        expected = dot(content_of(model, item_row), load(learned.content))
    item.variance = 1 / (1 / learned.item_prior + item.precision)
    item.features.bias = (item.residual_sum + expected / learned.item_prior) * item.variance
    item.features.popularity = math.log(1 + item.choices)
    known = not item.erased and item.described + item.ratings + item.interactions > 0
    model.totals.items += int(known) - int(item.known)
    item.known = known

    start = item_row * model.shape.width
    model.vectors[start + CONSTANT] = 1.0
    model.vectors[start + BIAS] = item.features.bias
    model.vectors[start + POPULARITY] = math.log(1 + item.weighted_events) - USUAL_POPULARITY
    model.vectors[start + VARIANCE] = item.variance
    model.vectors[start + WEIGHTED_RATINGS] = item.weighted_ratings
    model.vectors[start + WEIGHTED_EVENTS] = item.weighted_events
    mark_item(model, item_row)
