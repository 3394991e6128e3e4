"""Putting another model in the store, under running learners and workers."""

from contextlib import closing, suppress

from msgspec.structs import replace

from streamrec.checkpoint.errors import DamagedCheckpoint
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import Loaded, latest_header, load, load_undamaged
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.store import CheckpointStore
from streamrec.checkpoint.writer import ChainWriter
from streamrec.errors import StreamrecError
from streamrec.learner.lease import Lease
from streamrec.model.predictor import Predictor
from streamrec.model.recommender import Recommender
from streamrec.model.state import State
from streamrec.model.storage.ids import NO_ERASURES, Erasures

_LEASE_SECONDS = 10.0


def install(store: CheckpointStore, header: Header, model: Recommender) -> Header:
    """Take the lease from any learner, store the model in one step, and give the lease back.

    The learner then loads this model and reads on from its offsets. Workers swap to it once it
    has read as far as the one they serve. Whoever the stored model has erased stays erased.
    """
    model.adopt(_stored_erasures(store))
    snapshot = whole_state(model)
    if len(model.erasures().times):  # a backup's header can be older than an erasure
        header = _without_details(header)
    header = replace(
        header,
        settings=model.settings,
        events=model.counts().events,
        lag=None,
        oldest_log_time=None,
        newest_log_time=None,
    )
    store.check()
    lease = Lease(store, _LEASE_SECONDS)
    lease.acquire(seize=True)
    with lease.held(), closing(ChainWriter(store, lease.token)) as writer:
        return writer.replace(header, snapshot)


def _stored_erasures(store: CheckpointStore) -> Erasures:
    with suppress(DamagedCheckpoint):  # replacing such a model is how it is mended
        if loaded := load(store, Predictor.restore):
            return loaded.model.erasures()
    return NO_ERASURES


def erase_from_stopped(settings: StoreSettings, erasures: Erasures) -> None:
    """Purge a model that has no learner to do it. One that has is left to its learner."""
    with open_store(settings) as store:
        lease = Lease(store, _LEASE_SECONDS)
        if store.head() is None or not lease.acquire():
            return
        with lease.held(), closing(ChainWriter(store, lease.token)) as writer:
            loaded = load_whole(store, settings)
            model, header = loaded.model, loaded.header
            if model.adopt(erasures) or header.erased_at is not None:
                if model.counts().unpurged_erasures:
                    model.purge()
                header = replace(purged(header), events=model.counts().events)
                writer.replace(header, whole_state(model))
                writer.compact_files()


def purged(header: Header) -> Header:
    return replace(_without_details(header), erased_at=None)


def _without_details(header: Header) -> Header:
    # A detail can quote a misplaced value, which might be an id.
    recent = [replace(why, detail="") for why in header.recent_rejections]
    return replace(header, recent_rejections=recent)


def refuse_to_overwrite(store: CheckpointStore, settings: StoreSettings) -> Header | None:
    """Raise unless there is no model, or one that has learned nothing: then return its header."""
    if store.head() is None:
        return None
    with suppress(DamagedCheckpoint):
        if (header := latest_header(store)) is not None and not header.events:
            return header
    raise StreamrecError(
        f"There is already a model {settings.model!r} in {settings.location}. "
        "Add --force to replace it, or choose another --model."
    )


def load_whole(store: CheckpointStore, settings: StoreSettings) -> Loaded[Recommender]:
    return load_undamaged(store, settings, Recommender.restore, learner=True)


def whole_state(model: Recommender) -> State:
    model.take_changes()
    return model.snapshot()
