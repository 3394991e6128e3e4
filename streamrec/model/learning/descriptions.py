"""Learning an item's title, its tags, its attributes, or that it is hidden."""

import math

from streamrec.events.batch import Description
from streamrec.events.fields import past_limit
from streamrec.model import clock
from streamrec.model.factors.item_vectors import write_items
from streamrec.model.learning.upkeep import Upkeep


def describe(upkeep: Upkeep, name: str, description: Description, time: float) -> list[str]:
    """Returns the names of the attributes for which the item has no room."""
    store, model, catalogue = upkeep.store, upkeep.store.model, upkeep.content.catalogue
    if time < model.items[store.item_ids.find(name)].erased_at:
        model.totals.outdated_events += 1
        return []
    row = store.item_ids.rows.get(name) or store.item_ids.admit(name)
    store.item_ids.settle_returns(lambda _: True)
    if row >= model.sizes.items:
        store.add_rows()
    item, held = model.items[row], (catalogue.titles.get(row), catalogue.tags.get(row, ()))
    title = held[0] if description.title is None else description.title or None
    tags = held[1] if description.tags is None else description.tags
    hidden = item.hidden if description.hidden is None else description.hidden
    excess = []
    if changes := description.attributes:
        excess = past_limit(catalogue.attributes.of(row), changes)
        catalogue.attributes.update(row, changes | dict.fromkeys(excess))
        if item.described and (title, tags, hidden) == (*held, item.hidden):
            return excess  # a change of stock or price leaves the item's row and the index alone
    item.described, item.hidden = True, hidden
    item.described_at = clock.trusted_present(model.clock) if math.isnan(time) else time
    if (title, tags) != held:
        catalogue.set(row, title, tags)
        if upkeep.content.describe(row):
            upkeep.rewrite_items()
    write_items(upkeep.learner.vectors, row, row + 1)
    return excess
