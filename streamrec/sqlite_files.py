"""Opens the SQLite files of the embedded log and store, which several processes share."""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

_RETRY_SECONDS = 0.01


def open_database(
    path: Path,
    *,
    schema: str,
    version: int,
    newer_error: Callable[[int], Exception],
    synchronous: Literal["FULL", "NORMAL"],
    busy_seconds: float,
) -> sqlite3.Connection:
    """A connection in autocommit mode, for one thread at a time.

    A file below `version` gets the `schema`, which must be safe to run twice. A file above it is
    left as it is, and raises `newer_error` of the version found.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    connection = sqlite3.connect(path, busy_seconds, isolation_level=None, check_same_thread=False)
    try:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > version:
            raise newer_error(found)
        _use_write_ahead_log(connection, busy_seconds)
        connection.execute(f"PRAGMA synchronous = {synchronous}")
        # Or SQLite leaves copies of the rows that it deletes or moves, an erased user's among them.
        connection.execute("PRAGMA secure_delete = ON")
        if found < version:
            connection.executescript(
                f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {version}; COMMIT;"
            )
    except BaseException:
        connection.close()
        raise
    return connection


def _use_write_ahead_log(connection: sqlite3.Connection, busy_seconds: float) -> None:
    """This pragma ignores the busy timeout, and processes that start together collide on it."""
    deadline = time.monotonic() + busy_seconds
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_SECONDS)
