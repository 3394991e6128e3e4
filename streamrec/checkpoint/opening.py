"""Opens the checkpoint store that the settings name. Only the backend in use is imported."""

from typing import TYPE_CHECKING

from streamrec.checkpoint.settings import StoreSettings

if TYPE_CHECKING:
    from streamrec.checkpoint.store import CheckpointStore


def open_store(settings: StoreSettings) -> "CheckpointStore":
    if settings.redis is None:
        from streamrec.checkpoint.sqlite import SqliteStore

        return SqliteStore(settings.data / "store.sqlite", settings.model)

    from streamrec.checkpoint.redis_store import RedisStore

    return RedisStore(settings.redis, settings.model)
