"""What the learner holds beyond a worker's store, and the changes that it hands out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.tables import Tables, zeros
from streamrec.model import baseline, chunk_lists, fold_in, pairs, ranking_training, trends
from streamrec.model.changes import take_marked, words
from streamrec.model.content import ContentFit
from streamrec.model.finite import require_finite
from streamrec.model.item_vectors import set_taste_unit, write_items
from streamrec.model.layout import (
    CHUNK_SLOTS,
    CONTENT_WIDTH,
    CONTEXT_FEATURES,
    EMPTY,
    RANKING_FEATURES,
    SHARE,
    SLOT,
    record,
)
from streamrec.model.matrix import RevisedMatrix
from streamrec.model.settings import ModelSettings
from streamrec.model.state import FORMAT, LEARNER_ONLY, State
from streamrec.model.store import Column, Group, Store

EVENT = record(
    user="i4",
    item="i4",
    value="f8",
    time="f8",
    kind="u1",
    wanted="?",  # predict it first, into the fields that follow
    rating="f8",
    std="f8",
    baseline="f8",
)
EVENTS_AT_ONCE = 8192
SHARES = f"{LEARNER_ONLY}shares"
SCHEDULE = record(
    fade="f8",  # with `era`, how the taste matrix has weighed earlier eras since the last freeze
    era="i8",
    live="i8",
    revisions="i8",
    due="i8",  # the revision count at which a refit starts, or is swapped in
    frozen_users="i8",
    frozen_items="i8",
    frozen_slots="i8",  # 0 unless a refit is running
    journal="i8",
    basis="i8",
)
REVISION = record(
    old_activity="f4", old_taste="f4", activity="f4", taste="f4", slot="i4", user="i4", item="i4"
)
TUNING = record(context=("f8", (CONTEXT_FEATURES,) * 2), trend_mass="f8", trend_clock="f8")


def _covariance(size: int) -> NDArray[Any]:
    return zeros((), record(covariance=("f8", (size, size))))


class LearnerStore(Store):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        model = self.model
        activity = RevisedMatrix(settings.activity_rank, power=0.5)
        taste = RevisedMatrix(settings.taste_rank, power=1.0)
        self.matrices = activity, taste
        self.catalogue_fit = ContentFit(model, self.catalogue)
        self.tables = tables = Tables(
            model=model,
            activity=activity.tables,
            taste=taste.tables,
            schedule=zeros((), SCHEDULE),
            tuning=zeros((), TUNING),
            fold_in=_covariance(len(fold_in.VARIANCES)),
            ranking=_covariance(len(ranking_training.VARIANCES)),
            pool=zeros((), record(items=("i4", (ranking_training.POOL,)))),
            from_content=zeros(CONTENT_WIDTH * self.width, np.float32),
            journal=zeros(0, REVISION),
            shares=zeros(0, SHARE),
            since_pause=zeros((), trends.SINCE_PAUSE),
            # The rest is not stored.
            back_links=zeros(0, chunk_lists.BACK_LINKS),
            earlier_on_item=zeros(0, np.int32),
            latest_on_item=zeros(0, np.int32),
            progress=zeros((), record(next="i8")),
            changed_journal=zeros(1, np.int64),
            inbox=zeros(EVENTS_AT_ONCE, EVENT),
            pairs=zeros(64, np.int64),
            room=zeros((), record(users="i8", items="i8", slots="i8", pairs="i8")),
            before=zeros(1, SLOT),
            rivals=zeros(
                ranking_training.RIVALS + 1,
                record(features=("f8", (RANKING_FEATURES,)), logit="f8"),
            ),
            scratch=zeros((), record(gradient=("f8", (len(ranking_training.VARIANCES),)))),
        )
        self.reset_learned()
        tables.schedule[["fade", "live", "due"]] = 1, settings.live_revisions, 16
        self._list_own_tables()
        self._room.clear()
        self.make_room()

        self._whole: set[str] = set()  # tables whose every row has changed
        self._described: set[int] = set()
        self._stored_records: dict[str, bytes] = {}

    def reset_learned(self) -> None:
        super().reset_learned()
        self.tables.tuning["context"] = np.diag(baseline.CONTEXT_VARIANCES)
        self.tables.fold_in["covariance"] = np.diag(fold_in.VARIANCES)
        self.tables.ranking["covariance"] = np.diag(ranking_training.VARIANCES)

    def _list_own_tables(self) -> None:
        tables, content = self.tables, self.catalogue_fit.tables
        own = {
            name: getattr(tables, name)
            for name in ("schedule", "tuning", "fold_in", "ranking", "pool", "since_pause")
        }
        own |= {"content_fit": content.progress, "from_content": tables.from_content}
        self.groups["basis"] = Group(tables.schedule, "basis", [], [])
        for name in ("activity", "taste"):
            matrix, prefix = getattr(tables, name), f"{LEARNER_ONLY}{name}"
            own |= {f"{name}.core": matrix.svd.core, f"{name}.lens": matrix.lens}
            own[f"{name}.slow"] = matrix.slow
            self.groups["users"].columns.append(Column(f"{prefix}.P", matrix.svd, "P"))
            self.groups["items"].columns.append(Column(f"{prefix}.Q", matrix.svd, "Q"))
            self.groups["basis"].columns.append(Column(f"{prefix}.basis", matrix, "basis"))
        self.records |= {LEARNER_ONLY + name: held for name, held in own.items()}
        journal = Column(f"{LEARNER_ONLY}journal", tables, "journal")
        self.groups["journal"] = Group(tables.schedule, "journal", [journal], [])
        terms = Column(f"{LEARNER_ONLY}terms", content, "terms")
        self.groups["terms"] = Group(content.progress, "terms", [terms], [])
        self.groups["slots"].columns.append(Column(SHARES, tables, "shares"))
        for group, name in (
            ("chunks", "back_links"),
            ("slots", "earlier_on_item"),
            ("items", "latest_on_item"),
        ):
            self.groups[group].derived.append(Column(name, tables, name))

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.model.sizes["users"]), int(self.model.sizes["items"])

    def make_room(self) -> None:
        """Make room for every id that has a row, and for one more rating."""
        tables, slots = self.tables, int(self.model.sizes["slots"]) + CHUNK_SLOTS
        room = tables.room
        room["users"] = self.reserve("users", len(self.users.names))
        room["items"] = self.reserve("items", len(self.items.names))
        chunks = self.reserve("chunks", slots // CHUNK_SLOTS)
        room["slots"] = min(self.reserve("slots", slots), chunks * CHUNK_SLOTS)
        if room["pairs"] > 0.6 * len(tables.pairs):
            larger = zeros(2 * len(tables.pairs), np.int64)
            pairs.move_entries(tables.pairs, larger)
            tables.pairs = larger

    def reserve_journal(self, revisions: int) -> None:
        self.tables.reserve("changed_journal", words(self.reserve("journal", revisions)))

    def add_rows(self) -> None:
        """Take into use the rows of ids that were added outside the compiled loop."""
        self.model.sizes[["users", "items"]] = len(self.users.names), len(self.items.names)

    def index_pairs(self) -> None:
        """Prepare to learn, after taking in a snapshot or changes."""
        tables, schedule = self.tables, self.tables.schedule
        filled = np.count_nonzero(self.model.slots["kind"][: self.model.sizes["slots"]] != EMPTY)
        tables.pairs, tables.room["pairs"] = zeros(64 + int(2.5 * filled), np.int64), filled
        tables.latest_on_item[:] = tables.back_links["newer"][:] = 0
        pairs.index_slots(tables)
        chunk_lists.link_back(tables)
        if schedule["frozen_slots"]:
            self.reserve_journal(int(schedule["journal"] + schedule["due"] - schedule["revisions"]))
        self.make_room()

    def mark_all(self, group: str) -> None:
        self._whole.update(column.name for column in self.groups[group].columns)

    def mark_described(self, item: int) -> None:
        self._described.add(item)

    def rewrite_items(self) -> None:
        if self.model.sizes["content"]:
            self.tables.from_content[:] = 0
            write_items(self.tables, 0, self.shape[1])
            self.tables.from_content[:] = self.catalogue_fit.learn_from_ratings().ravel()
        write_items(self.tables, 0, self.shape[1])
        self.mark_all("items")
        self.unsort_index()

    def rewrite_factors(self) -> None:
        set_taste_unit(self.tables)
        self._whole.update(column.name for column in self.groups["users"].columns[1:])  # each P
        self.rewrite_items()

    def snapshot(self) -> State:
        return require_finite(super().snapshot())

    def take_changes(self) -> State:
        change = self.users.take_changes() | self.items.take_changes()
        change |= self.catalogue.take_changes() | {"format": np.array(FORMAT)}
        for name, held in self.records.items():
            if (data := held.tobytes()) != self._stored_records.get(name):
                change[name], self._stored_records[name] = held.copy(), data
        if self.catalogue_fit.take_refitted():
            self.mark_all("content")
            self.mark_all("terms")
        for name, group in self.groups.items():
            rows = self._take_rows(name, group.size)
            for column in group.columns:
                if column.name in self._whole:
                    change[column.name] = column.copy(slice(group.size))
                elif len(rows):
                    change[column.name], change[f"{name}.rows"] = column.copy(rows), rows
        self._whole.clear()
        return require_finite(change)

    def _take_rows(self, group: str, size: int) -> NDArray[np.int32]:
        if group == "content":
            rows, self._described = self._described, set()
            return np.array(sorted(rows), np.int32)
        holder = self.tables if group == "journal" else self.model
        bits = getattr(holder, f"changed_{group}", None)
        return np.empty(0, np.int32) if bits is None else take_marked(bits, size)
