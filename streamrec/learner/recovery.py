"""The model that a learner's term begins with, whatever state the store is in."""

import secrets
from contextlib import suppress
from typing import Any, NamedTuple

import structlog
from msgspec.structs import asdict

from streamrec.checkpoint.errors import DamagedCheckpoint
from streamrec.checkpoint.format import unseal
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.reader import Loaded, load
from streamrec.checkpoint.store import CheckpointStore
from streamrec.errors import InvalidInput
from streamrec.learner.evidence import NOT_FROM_TOPICS, why_not_replayable
from streamrec.learner.positions import CannotContinue
from streamrec.learner.settings import LearnerSettings
from streamrec.log.interface import EventLog
from streamrec.model.recommender import Recommender
from streamrec.model.settings import ModelSettings

_log = structlog.get_logger()


class Start(NamedTuple):
    model: Recommender
    header: Header
    stored: Loaded[Recommender] | None = None  # None if the store must first be given a snapshot


def recover(
    store: CheckpointStore,
    log: EventLog,
    settings: LearnerSettings,
    in_memory: Start | None,
    accept_loss: bool,
) -> Start:
    try:
        loaded = load(store, Recommender.restore, learner=True)
        loss = "is gone from"
    except DamagedCheckpoint as damage:
        _log.error("The stored snapshot is damaged", damage=str(damage))
        loaded, loss = None, f"is damaged ({damage}) in"

    if loaded is not None and loaded.damage is None:
        return Start(loaded.model, loaded.header, loaded)
    if loaded is not None:
        _log.error(
            "The stored chain is damaged; replaying from its last whole version",
            damage=str(loaded.damage),
            version=str(loaded.header.version),
        )
        return Start(loaded.model, loaded.header)
    if in_memory is not None:
        _log.warning("The store has lost the model; writing it back from memory")
        return in_memory

    remains = last_readable_header(store)
    obstacle = why_not_replayable(log, settings)
    if obstacle is None and remains is not None and not remains.replayable:
        obstacle = NOT_FROM_TOPICS
    if obstacle is not None and not accept_loss:
        raise CannotContinue(
            f"The model {settings.store.model!r} {loss} {settings.store.location}, and cannot be "
            f"learned again: {obstacle}. Workers keep the model they have. To get it back, run "
            "`streamrec backup FILE --url WORKER` and `streamrec restore FILE --force`. To start a "
            "new model from what the topics hold, run `streamrec learn --accept-loss` once."
        )
    model_settings = remains.settings if remains else ModelSettings(**settings.model)
    _log.info("Starting a new model", **({"accepted_loss": obstacle} if obstacle else {}))
    header = Header(
        settings=model_settings, replayable=obstacle is None, fresh_start=secrets.token_hex(6)
    )
    return Start(Recommender(model_settings), header)


def check_settings(store: CheckpointStore, settings: LearnerSettings) -> ModelSettings:
    """The settings that the model has or will have. Refuses any given that it does not have."""
    header = last_readable_header(store)
    if header is None:
        return ModelSettings(**settings.model)
    stored = asdict(header.settings)
    if changed := [name for name, value in settings.model.items() if stored[name] != value]:
        old, new = (_as_options(changed, values) for values in (stored, settings.model))
        raise InvalidInput(
            f"The model {settings.store.model!r} was built with {old}, not {new}. To change it, "
            f"run `streamrec rebuild {new}`. To keep it as it is, leave that out."
        )
    return header.settings


def last_readable_header(store: CheckpointStore) -> Header | None:
    for record in (store.latest(), store.snapshot()):
        with suppress(DamagedCheckpoint):
            if record is not None:
                return unseal(record)[0].header
    return None


def _as_options(names: list[str], values: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, tuple):
            return ":".join(f"{bound:g}" for bound in value)
        return "any" if value is None else str(value)

    return " ".join(f"--{name.replace('_', '-')} {shown(values[name])}" for name in names)
