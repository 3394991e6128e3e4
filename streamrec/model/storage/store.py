"""A model's tables under their stored names: how they become a snapshot, and take in a change."""

from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.tables import raw
from streamrec.events.fields import SESSION_MARK
from streamrec.model.settings import ModelSettings
from streamrec.model.state import FORMAT, State
from streamrec.model.storage import upgrade
from streamrec.model.storage.changes import words
from streamrec.model.storage.groups import Group
from streamrec.model.storage.ids import Ids
from streamrec.model.storage.tables import Model
from streamrec.model.storage.weights import CONTENT_WIDTH


class Part(Protocol):
    """Something that knows how to store itself."""

    def snapshot(self) -> State: ...

    def take_changes(self) -> State: ...

    def apply(self, change: State, /) -> None: ...


class Store:
    """It begins with what a worker holds. A learner adds its own `records` and `parts`."""

    def __init__(self, settings: ModelSettings, model: Model) -> None:
        self.settings, self.model = settings, model
        sizes, changed = model.sizes, model.changed
        # Small arrays, which a change holds whole or not at all.
        self.records: dict[str, NDArray[Any]] = {
            "sizes": sizes.array,
            "totals": model.totals.array,
            "clock": model.clock.array,
            "scale": model.scale.array,
            "learned": model.learned.array,
            "spectra": model.spectra.array,
            "drift": model.drift.array,
            "list_quality": model.list_quality.array,
        }
        self._stored_records: dict[str, bytes] = {}

        self.users = Group("users", lambda: sizes.users, changed.users)
        self.users.store("users", model.users)
        self.users.store("latest", model.latest)
        self.items = Group("items", lambda: sizes.items, changed.items)
        self.items.store("items", model.items)
        self.items.store("vectors", model.vectors, model.shape.width)
        self.content = Group("content", lambda: sizes.content, changed.content)
        self.content.store("content", model.content, CONTENT_WIDTH)
        self.items.on_growth(self.content.reserve)
        self.items.on_growth(lambda room: changed.items_since_search.resize(words(room)))
        self.slots = Group("slots", lambda: sizes.slots, changed.slots)
        self.slots.store("slots", model.slots)
        self.chunks = Group("chunks", lambda: sizes.chunks, changed.chunks)
        self.chunks.store("chunks", model.chunks)
        self.merges = Group("merges", lambda: sizes.merges, changed.merges)
        self.merges.store("merges", model.merges)
        self.link_rows = Group("link_rows", lambda: sizes.items, changed.link_rows)
        self.link_rows.store("link_rows", model.link_rows)
        self.items.on_growth(self.link_rows.reserve)
        self.links = Group("links", lambda: sizes.links, changed.links)
        self.links.store("links", model.links)
        groups = [self.users, self.items, self.content, self.slots, self.chunks]
        groups += [self.merges, self.link_rows, self.links]
        for group in groups:
            group.reserve(group.size())

        self.user_ids = Ids("users", self.users.reserve, lambda row: model.users[row].erased_at)
        self.item_ids = Ids("items", self.items.reserve, lambda row: model.items[row].erased_at)
        self.parts: list[Part] = [*groups, self.user_ids, self.item_ids]

    def visitor_row(self, key: str) -> int:
        """The row that holds the history of a `visitor_key`, or 0 if there is none."""
        row = self.user_ids.rows.get(key, 0)
        if row and key[0] == SESSION_MARK:
            return self.model.users[row].merged_into or row
        return row

    def add_rows(self) -> None:
        """Take into use the rows of ids that were added outside the compiled loop."""
        sizes = self.model.sizes
        sizes.users, sizes.items = len(self.user_ids.names), len(self.item_ids.names)

    def snapshot(self) -> State:
        state = {name: _copy(held) for name, held in self.records.items()}
        state["format"] = np.array(FORMAT)
        state["settings"] = np.frombuffer(msgspec.json.encode(self.settings), np.uint8)
        for part in self.parts:
            state |= part.snapshot()
        return state

    def take_changes(self) -> State:
        change: State = {"format": np.array(FORMAT)}
        for name, held in self.records.items():
            if (data := held.tobytes()) != self._stored_records.get(name):
                change[name], self._stored_records[name] = _copy(held), data
        for part in self.parts:
            change |= part.take_changes()
        return change

    def apply(self, change: State) -> None:
        """Take in a snapshot or a change, of any format up to ours."""
        steps = upgrade.steps_for(change)
        for step in steps:
            change = step.rename(change)
        for name, held in self.records.items():
            if name in change:
                upgrade.assign(held, change[name])
        for part in self.parts:
            part.apply(change)
        for step in steps:
            step.fill(self.model, change)


def _copy(records: NDArray[Any]) -> NDArray[Any]:
    """Byte for byte. numpy would leave whatever was in memory in a record's padding."""
    return raw(records).copy().view(records.dtype)


def settings_of(snapshot: State) -> ModelSettings:
    return msgspec.json.decode(snapshot["settings"].data, type=ModelSettings)
