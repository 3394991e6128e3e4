"""A model's catalogue and history, as events again."""

from collections.abc import Iterator

import numpy as np

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import batch_from_events
from streamrec.events.schema import Event
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.storage.history import owners
from streamrec.model.storage.records import (
    EMPTY,
    INTERACTED,
    RATED,
    UNRATED,
    Item,
    Slot,
    User,
)
from streamrec.model.storage.store import Store

# The kinds of event that a slot can hold. The compiled loop learns these, and Python the others.
SLOT_KINDS = {Kind.RATE: RATED, Kind.UNRATE: UNRATED, Kind.INTERACT: INTERACTED}
_EVENT_KINDS = np.zeros(max(SLOT_KINDS.values()) + 1, np.uint8)
_EVENT_KINDS[[*SLOT_KINDS.values()]] = [*SLOT_KINDS]
_AT_ONCE = 100_000


def stored_events(store: Store, catalogue: Catalogue) -> Iterator[EventBatch]:
    """Descriptions first, then the history in time order. Unratings are part of it."""
    model = store.model
    users, items = (np.array(ids.names, object) for ids in (store.user_ids, store.item_ids))
    yield batch_from_events(
        [
            Event(
                "item",
                item=items[row],
                title=catalogue.titles.get(row),
                tags=catalogue.tags.get(row),
                hidden=model.items[row].hidden,
            )
            for row in np.flatnonzero(model.items.column(Item.described)).tolist()
        ]
    )
    kinds, item_rows, values, times = (
        model.slots.column(field)[: model.sizes.slots]
        for field in (Slot.kind, Slot.item, Slot.value, Slot.time)
    )
    user_rows = owners(model)
    erased = model.users.column(User.erased)[user_rows] | model.items.column(Item.erased)[item_rows]
    held = np.flatnonzero((kinds != EMPTY) & ~erased)
    held = held[np.argsort(times[held], kind="stable")]
    for start in range(0, len(held), _AT_ONCE):
        at = held[start : start + _AT_ONCE]
        ids = users[user_rows[at]].tolist(), items[item_rows[at]].tolist()
        yield EventBatch(_EVENT_KINDS[kinds[at]], *ids, values[at], times[at])
