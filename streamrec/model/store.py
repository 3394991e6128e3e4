"""What a worker holds, and how it becomes a snapshot or takes in a change.

A table is stored under its name. A change may hold only some of its rows, whose numbers are
stored once for all the tables of their group, as `<group>.rows`.
"""

from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.factors import padded
from streamrec.linalg.tables import Tables, raw, zeros
from streamrec.linalg.vectors import LANES
from streamrec.model import baseline, fold_in, layout, ranking, scale, upgrade
from streamrec.model.catalogue import Catalogue
from streamrec.model.changes import mark_rows, words
from streamrec.model.ids import Ids
from streamrec.model.settings import ModelSettings
from streamrec.model.state import FORMAT, State
from streamrec.model.top_n import BLOCK
from streamrec.model.workspace import new_index, new_workspace


class Column(NamedTuple):
    """A table of rows. One of plain numbers is flat, with `width` of them in a row."""

    name: str
    holder: Tables
    field: str
    width: int = 1

    def rows(self) -> NDArray[Any]:
        array: NDArray[Any] = getattr(self.holder, self.field)
        return array.reshape(-1, self.width) if self.width > 1 else array

    def reserve(self, rows: int) -> None:
        self.holder.reserve(self.field, rows * self.width, multiple=self.width)

    def copy(self, rows: slice | NDArray[np.int32]) -> NDArray[Any]:
        held = self.rows()
        opaque = held if self.width > 1 else raw(held)
        taken = opaque[rows].copy() if isinstance(rows, slice) else opaque.take(rows, axis=0)
        return taken.view(held.dtype)

    def write(self, rows: slice | NDArray[np.int32], values: NDArray[Any]) -> None:
        if self.width > 1:
            self.rows()[rows] = values
        else:
            raw(self.rows())[rows] = raw(upgrade.by_name(values, self.rows().dtype))


class Group(NamedTuple):
    """Tables with the same rows: `counter[key]` of them are in use."""

    counter: NDArray[Any]
    key: str
    columns: list[Column]
    derived: list[Column]  # these are not stored

    @property
    def size(self) -> int:
        return int(self.counter[self.key])


def _whole_lanes(width: int) -> int:
    return -(-width // LANES) * LANES


class Store:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.users, self.items, self.catalogue = self._ids("users"), self._ids("items"), Catalogue()
        start = _whole_lanes(layout.SCALARS + padded(settings.taste_rank))
        self.width = start + _whole_lanes(padded(settings.activity_rank))
        self.model = model = Tables(
            shape=zeros((), layout.SHAPE),
            sizes=zeros((), layout.SIZES),
            totals=zeros((), layout.TOTALS),
            scale=zeros((), layout.SCALE),
            learned=zeros((), layout.LEARNED),
            drift=zeros((), layout.DRIFT),
            users=zeros(0, layout.USER),
            items=zeros(0, layout.ITEM),
            vectors=zeros(0, np.float32),
            content=zeros(0, np.float32),
            slots=zeros(0, layout.SLOT),
            chunks=zeros(0, layout.CHUNK),
            **{f"changed_{g}": zeros(0, np.int64) for g in ("users", "items", "slots", "chunks")},
            work=new_workspace(self.width),
            index=new_index(),
        )
        model.shape[()] = self.width, start, settings.activity_rank, settings.taste_rank
        self.records: State = {
            name: getattr(model, name) for name in ("sizes", "totals", "scale", "learned", "drift")
        }
        self.groups = {
            name: Group(model.sizes, name, [Column(name, model, name)], [])
            for name in ("users", "items", "slots", "chunks")
        }
        self.groups["items"].columns.append(Column("vectors", model, "vectors", self.width))
        content = Column("content", model, "content", layout.CONTENT_WIDTH)
        self.groups["content"] = Group(model.sizes, "content", [content], [])
        self._room = dict.fromkeys(self.groups, 0)
        self._set_initial_values()

    def _ids(self, table: str) -> Ids:
        def erased_at(row: int) -> float:
            return float(getattr(self.model, table)["erased_at"][row])

        return Ids(table, partial(self.reserve, table), erased_at)

    def reset_learned(self) -> None:
        """Put the values that all users share back to where a new model has them."""
        learned = self.model.learned
        learned[()] = 0
        learned["user_prior"], learned["item_prior"] = baseline.USER_PRIOR, baseline.ITEM_PRIOR
        learned["noise"], learned["noise_weight"] = 0.6, 20
        learned["fold_in"], learned["ranking"] = fold_in.INITIAL, ranking.INITIAL.ravel()
        scale.reset(self.model.scale.view(np.recarray)[()])

    def _set_initial_values(self) -> None:
        model = self.model
        model.sizes[()] = 1, 1, layout.CHUNK_SLOTS, 1, 0
        if self.settings.scale is not None:
            model.scale[["lowest", "highest", "fixed"]] = *self.settings.scale, True
        Store.reset_learned(self)
        for name, group in self.groups.items():
            self.reserve(name, group.size)
        model.items["variance"][0] = baseline.ITEM_PRIOR
        model.vectors[[layout.CONSTANT, layout.LOG_COUNT]] = 1, -layout.USUAL_POPULARITY

    def reserve(self, name: str, rows: int) -> int:
        """Make room for so many rows of a group. Returns how many there is room for."""
        if rows <= self._room.get(name, 0):
            return self._room.get(name, 0)
        columns, model = self.groups[name].columns + self.groups[name].derived, self.model
        for column in columns:
            column.reserve(rows)
        room = min(len(column.rows()) for column in columns)
        if hasattr(model, f"changed_{name}"):
            model.reserve(f"changed_{name}", words(room))
        if name == "items":
            self.groups["content"].columns[0].reserve(room)
            model.work.reserve("marks", room)
            model.index.reserve("stale", words(room))
            activity_width = self.width - int(model.shape["activity_start"])
            model.index.reserve("activity", (room + BLOCK) * activity_width)
            model.index.reserve("content", (room + BLOCK) * layout.CONTENT_WIDTH)
            model.index.reserve("blocks", room // BLOCK + 1)
            model.index.reserve("groups", room // BLOCK**2 + 1)
            for field in ("changed", "order", "places"):
                model.index.reserve(field, room)
        self._room[name] = room
        return room

    def snapshot(self) -> State:
        state = {name: held.copy() for name, held in self.records.items()}
        state["format"] = np.array(FORMAT)
        state["settings"] = np.frombuffer(msgspec.json.encode(self.settings), np.uint8)
        for group in self.groups.values():
            state |= {column.name: column.copy(slice(group.size)) for column in group.columns}
        return state | self.users.snapshot() | self.items.snapshot() | self.catalogue.snapshot()

    def apply(self, change: State) -> None:
        steps = upgrade.steps_for(change)
        for name, held in self.records.items():
            if name in change:
                held[()] = upgrade.by_name(change[name], held.dtype)
        for name, group in self.groups.items():
            self.reserve(name, group.size)
            for column in group.columns:
                if (values := change.get(column.name)) is not None:
                    is_whole = len(values) == group.size
                    column.write(slice(len(values)) if is_whole else change[f"{name}.rows"], values)
        if "items.rows" in change:
            mark_rows(self.model.index.stale, change["items.rows"])
        elif "items" in change:
            self.unsort_index()
        for part in (self.users, self.items, self.catalogue):
            part.apply(change)
        for step in steps:
            step(self.model, change)

    def unsort_index(self) -> None:
        """Have the next top-N search build its index again."""
        self.model.index.state["widenings"] = 2**62


def settings_of(snapshot: State) -> ModelSettings:
    return msgspec.json.decode(snapshot["settings"].data, type=ModelSettings)
