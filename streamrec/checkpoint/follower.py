"""Keeping a copy of the model up to date, with all the slow work done apart from serving it."""

import time
from collections.abc import Callable
from itertools import zip_longest
from typing import Generic, NamedTuple

from streamrec.checkpoint.errors import DamagedCheckpoint
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.reader import Change, Loaded, M, changes_after, latest_header, load
from streamrec.checkpoint.store import CheckpointStore
from streamrec.model.state import State

_BYTES_AT_ONCE = 32 * 2**20
_DAMAGE_PAUSE = 30.0  # seconds before a damaged model is read in full again


class _Damage(NamedTuple):
    snapshot: bytes | None
    message: str
    look_again_at: float


class Follower(Generic[M]):
    """Call `poll` in a loop on a thread of its own, and act on every answer, in order:

    follower = Follower(store, Predictor.restore)
    update = follower.poll(wait=1.0)
    if isinstance(update, Loaded):
        model, header = update.model, update.header
    else:
        for header, state, _ in update:
            model.apply(state)
    """

    def __init__(self, store: CheckpointStore, restore: Callable[[State], M]) -> None:
        self._store = store
        self._restore = restore
        self.header: Header | None = None  # of the last version handed out
        # The store holds no model, or another chain that has not yet read as far as ours.
        self.detached = False
        # That other chain began from nothing, and will never hold all that ours does.
        self.has_last_copy = False
        self._damage: _Damage | None = None

    def poll(self, wait: float) -> Loaded[M] | list[Change]:
        """A new model to swap in, or changes for the present one; none after `wait` s (up to 2).

        It never touches a model that it has handed out. On `Unavailable`, `StoreRefused`,
        `DamagedCheckpoint` or `NewerFormat`, keep the model, pause, and call again.
        """
        if self.header is None:
            return self._rejoin(wait)
        if not self.detached:
            try:
                if changes := self._changes(self.header, wait):
                    return changes
                if self._store.head() == self.header.version:
                    return []
                # Either a commit came just now, or the chain was rewound or emptied.
                if changes := self._changes(self.header, 0):
                    return changes
            except DamagedCheckpoint:
                pass  # a newer snapshot may lead past it; if not, loading says what is wrong
        return self._rejoin(wait)

    def _changes(self, header: Header, wait: float) -> list[Change]:
        changes: list[Change] = []
        size = 0
        try:
            for change in changes_after(self._store, header, wait=wait):
                changes.append(change)
                if (size := size + change.size) > _BYTES_AT_ONCE:
                    break
        except DamagedCheckpoint:
            if not changes:
                raise
        if changes:
            self.header = changes[-1].header
        return changes

    def _rejoin(self, wait: float) -> Loaded[M] | list[Change]:
        head, self.has_last_copy = self._store.head(), False
        if self.header is not None and head == self.header.version:
            self.detached = False
            return []
        if head is not None and (loaded := self._load()):
            self.header, self.detached = loaded.header, False
            return loaded
        self.detached = self.header is not None
        self._store.records_after(head.number if head else 0, wait)
        return []

    def _load(self) -> Loaded[M] | None:
        snapshot = self._store.snapshot()
        known = self._damage
        if known and known.snapshot == snapshot and time.monotonic() < known.look_again_at:
            raise DamagedCheckpoint(known.message)
        try:
            if self.header is None:
                # Cut short by damage, it is still whole as of an older version: better than none.
                return load(self._store, self._restore)
            latest = latest_header(self._store)
            self.has_last_copy = latest is not None and _would_lose(latest, self.header)
            if latest is None or not _may_replace(latest, self.header):
                return None
            loaded = load(self._store, self._restore)
            if loaded and loaded.damage:
                raise loaded.damage
            return loaded if loaded and _may_replace(loaded.header, self.header) else None
        except DamagedCheckpoint as error:
            message = f"The stored checkpoint is damaged: {error}."
        self._damage = _Damage(snapshot, message, time.monotonic() + _DAMAGE_PAUSE)
        raise DamagedCheckpoint(message)


def _may_replace(new: Header, old: Header) -> bool:
    """Whether swapping to `new` would neither take the answers back in time nor lose events."""
    return (new.lag == 0 or _has_read_as_far(new, old)) and not _would_lose(new, old)


def _has_read_as_far(new: Header, old: Header) -> bool:
    return all(
        new.reads(topic, old.topic_ids.get(topic, ""))
        and all(
            new_at >= old_at
            for new_at, old_at in zip_longest(new.offsets.get(topic, ()), offsets, fillvalue=0)
        )
        for topic, offsets in old.offsets.items()
    )


def _would_lose(new: Header, old: Header) -> bool:
    """Whether `new` began from nothing, unasked, and cannot learn all that `old` holds."""
    if new.fresh_start in (None, old.fresh_start) or not old.events:
        return False
    began_late = any(
        first and read
        for topic, offsets in old.offsets.items()
        for first, read in zip(new.first_offsets.get(topic, ()), offsets, strict=False)
    )
    return not old.replayable or began_late or (new.lag == 0 and not _has_read_as_far(new, old))
