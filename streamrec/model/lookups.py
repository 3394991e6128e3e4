"""Looking up what a model holds about a person or an item."""

import heapq
from typing import Any

import numpy as np

from streamrec.errors import InvalidInput
from streamrec.events.fields import (
    check_id,
    visitor_key,
)
from streamrec.events.limits import MAX_TITLE_LENGTH
from streamrec.model import queries
from streamrec.model.export import history_of
from streamrec.model.filters import Id
from streamrec.model.holder import Holder
from streamrec.model.items.titles import Fit
from streamrec.model.results import (
    HeldEvent,
    ItemDetails,
    SimilarItem,
    StoredRating,
)
from streamrec.model.rules.checking import whole_number
from streamrec.model.storage.records import Item, Slot
from streamrec.model.storage.tables import TASTE_START
from streamrec.model.storage.weights import CONTENT_WIDTH


class Lookups(Holder):
    def ratings(self, user: Id) -> list[StoredRating]:
        """A user's ratings, the newest first."""
        with self._lock:
            row, found = self._user_row(check_id(user, "user"), 0), self._queries.rated_slots
            found.reserve(self._model.users[row].ratings)
            slots = found.array[: queries.list_ratings(self._queries, row)]
            column = self._model.slots.column
            slots = slots[np.argsort(-column(Slot.time)[slots], kind="stable")]
            fields = (column(field)[slots].tolist() for field in (Slot.item, Slot.value, Slot.time))
            names, title = self._items.names, self._catalogue.titles.get
            return [
                StoredRating(names[i], value, time, title(i))
                for i, value, time in zip(*fields, strict=True)
            ]

    def history(self, user: Id | None = None, *, session: Id | None = None) -> list[HeldEvent]:
        """All that is held on a user or a session, as events, the oldest first."""
        if (key := visitor_key(user, session)) is None:
            raise InvalidInput("`history` needs a `user` or a `session`")
        with self._lock:
            return history_of(self._store, key)

    def item(self, item: Id) -> ItemDetails:
        name, catalogue = check_id(item, "item"), self._catalogue
        with self._lock:
            held = self._model.items[row := self._item_row(name, 0)]
            return ItemDetails(
                name,
                held.known,
                catalogue.titles.get(row),
                [*catalogue.tags.get(row, ())],
                catalogue.attributes.of(row),
                held.hidden,
                held.ratings,
                held.interactions,
            )

    def search(self, text: str, n: int = 10) -> list[SimilarItem]:
        """The item with this id, then those whose title fits best, each group by popularity."""
        n = whole_number("n", n)
        if not isinstance(text, str) or len(text) > MAX_TITLE_LENGTH:
            raise InvalidInput(f"text must be a string of at most {MAX_TITLE_LENGTH} characters")
        with self._lock:
            column, fits = self._model.items.column, self._catalogue.title_search.find(text)
            fits[self._item_row(text, 0)] = max(Fit) + 1
            events, shown = column(Item.weighted_events), column(Item.known) > column(Item.hidden)
            found = (item for item in fits if shown[item])
            best = heapq.nlargest(n, found, key=lambda item: (fits[item], events[item], -item))
            return [self._listed(item, float(events[item])) for item in best]

    def item_vectors(self) -> dict[str, Any]:
        """Columns for every known item: `item`, `title`, and one for each number of its vectors."""
        with self._lock:
            model, shape = self._model, self._model.shape
            rows = np.flatnonzero(model.items.column(Item.known))
            columns: dict[str, Any] = {
                "item": [self._items.names[row] for row in rows.tolist()],
                "title": [*map(self._catalogue.titles.get, rows.tolist())],
            }
            content = CONTENT_WIDTH if model.sizes.content else 0
            for name, numbers, width, start, count in (
                ("activity", model.vectors, shape.width, shape.activity_start, shape.activity_rank),
                ("taste", model.vectors, shape.width, TASTE_START, shape.taste_rank),
                ("content", model.content, CONTENT_WIDTH, 0, content),
            ):
                for lane in range(count):
                    columns[f"{name}_{lane}"] = numbers.array[rows * width + start + lane]
            return columns
