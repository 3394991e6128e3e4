"""Reading a model from a store: the newest snapshot, then the chain of changes after it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from streamrec.checkpoint import format, parts
from streamrec.checkpoint.errors import DamagedCheckpoint, MissingPart
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.store import CheckpointStore
from streamrec.errors import StreamrecError
from streamrec.model.state import State


class Applies(Protocol):
    def apply(self, change: State, /) -> None: ...


M = TypeVar("M", bound=Applies)


class Change(NamedTuple):
    """One version, checked and decoded: `model.apply(state)` is all that is left to do."""

    header: Header
    state: State
    size: int  # bytes in the store


@dataclass(slots=True)
class Loaded(Generic[M]):
    model: M
    header: Header
    snapshot: format.Manifest
    change_bytes: int = 0  # since the snapshot
    # Why the chain could not be followed to its head. The model is whole, but of an older version.
    damage: DamagedCheckpoint | None = None


def latest_header(store: CheckpointStore) -> Header | None:
    """The head's header, without loading the model."""
    record = store.latest()
    return None if record is None else format.unseal(record)[0].header


def load(
    store: CheckpointStore, restore: Callable[[State], M], *, learner: bool = False
) -> Loaded[M] | None:
    """The model, as new as the head was when the call began or newer; None if there is none.

    Without `learner`, the arrays that only a learner needs are not even fetched.
    """
    while True:
        head, record = store.head(), store.snapshot()
        if record is None:
            if head is None:
                return None
            raise DamagedCheckpoint("its snapshot is missing")
        try:
            loaded = _load(store, record, head.number if head else 0, restore, learner)
            if loaded.damage is None or store.snapshot() == record:
                return loaded
        except MissingPart:
            if store.snapshot() == record:
                raise
        # A newer snapshot took this one's place while we were reading.


def load_undamaged(
    store: CheckpointStore,
    settings: StoreSettings,
    restore: Callable[[State], M],
    *,
    learner: bool = False,
) -> Loaded[M]:
    """Like `load`, for a command: anything but the head's model is an error."""
    try:
        loaded = load(store, restore, learner=learner)
        if loaded is not None and loaded.damage is not None:
            raise loaded.damage
    except DamagedCheckpoint as damage:
        raise DamagedCheckpoint(
            f"The model {settings.model!r} in {settings.location} is damaged: {damage}. "
            "Restart the learner to mend it."
        ) from None
    if loaded is None:
        raise StreamrecError(f"There is no model {settings.model!r} in {settings.location}.")
    return loaded


def changes_after(
    store: CheckpointStore, header: Header, *, wait: float = 0, learner: bool = False
) -> Iterator[Change]:
    """The next few versions. Raises `DamagedCheckpoint` if the chain does not go on from here."""
    for record in store.records_after(header.version.number, wait):
        manifest, inline = format.unseal(record)
        if manifest.is_snapshot or manifest.header.parent != header.version:
            raise MissingPart(f"the version after {header.version} is missing")
        header = manifest.header
        state = _read(store, manifest, inline, learner)
        yield Change(header, state, len(record) - len(inline) + manifest.size)


def _load(
    store: CheckpointStore, record: bytes, head: int, restore: Callable[[State], M], learner: bool
) -> Loaded[M]:
    snapshot, inline = format.unseal(record)
    loaded = Loaded(restore(_read(store, snapshot, inline, learner)), snapshot.header, snapshot)
    try:
        while (before := loaded.header).version.number < head:
            for change in changes_after(store, before, learner=learner):
                loaded.model.apply(change.state)
                loaded.header = change.header
                loaded.change_bytes += change.size
            if loaded.header is before:
                raise MissingPart(f"the version after {before.version} is missing")
    except DamagedCheckpoint as damage:
        loaded.damage = damage
    return loaded


def _read(
    store: CheckpointStore, manifest: format.Manifest, inline: memoryview, learner: bool
) -> State:
    def pieces() -> Iterator[format.Buffer]:
        if inline:
            yield inline
        for name in parts.names(manifest):
            if (part := store.part(name)) is None:
                raise MissingPart(f"its part {name} is missing")
            yield part

    return format.decode(manifest, pieces(), learner=learner)
