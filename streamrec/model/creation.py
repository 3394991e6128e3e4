"""A new, empty model."""

from streamrec.compiled.vectors import whole_lanes
from streamrec.linalg.factors import padded
from streamrec.model.rating import scale
from streamrec.model.settings import ModelSettings
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import (
    CONSTANT,
    POPULARITY,
    TASTE_START,
    USUAL_POPULARITY,
    Model,
)


def new_store(settings: ModelSettings) -> Store:
    model = Model()
    shape = model.shape
    shape.activity_rank, shape.taste_rank = settings.activity_rank, settings.taste_rank
    shape.activity_start = whole_lanes(TASTE_START + padded(settings.taste_rank))
    shape.width = shape.activity_start + whole_lanes(padded(settings.activity_rank))
    if settings.scale is not None:
        (model.scale.lowest, model.scale.highest), model.scale.fixed = settings.scale, True
    scale.reset(model.scale)
    store = Store(settings, model)
    # The unknown item, as `summarise` would write it if that were compiled yet.
    model.items[0].variance = model.learned.item_prior
    model.vectors[CONSTANT], model.vectors[POPULARITY] = 1, -USUAL_POPULARITY
    return store
