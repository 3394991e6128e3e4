"""The embedded checkpoint store: one SQLite file, shared by the processes of one machine."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from streamrec.checkpoint.errors import NewerFormat, StoreRefused, Superseded
from streamrec.checkpoint.header import Pulse, Version
from streamrec.checkpoint.store import RECORDS_AT_ONCE, CheckpointStore
from streamrec.errors import Unavailable
from streamrec.sqlite_files import open_database

_LAYOUT = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS leases (model TEXT PRIMARY KEY, token TEXT, until REAL, pulse BLOB);
CREATE TABLE IF NOT EXISTS snapshots (model TEXT PRIMARY KEY, record BLOB);
CREATE TABLE IF NOT EXISTS chain
    (model TEXT, number INTEGER, token TEXT, record BLOB, PRIMARY KEY (model, number));
CREATE TABLE IF NOT EXISTS parts (model TEXT, name TEXT, data BLOB, PRIMARY KEY (model, name));
"""
_BUSY_SECONDS = 10
_POLL_SECONDS = 0.004


class SqliteStore(CheckpointStore):
    def __init__(self, path: Path, model: str) -> None:
        self._path = path
        self._model = model
        self._lock = threading.RLock()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        return open_database(
            self._path,
            schema=_SCHEMA,
            version=_LAYOUT,
            newer_error=lambda _: NewerFormat(
                f"A later release wrote {self._path}. Upgrade streamrec."
            ),
            # A power cut may lose the newest commits, which the log then replays.
            synchronous="NORMAL",
            busy_seconds=_BUSY_SECONDS,
        )

    def check(self) -> None:
        self.head()

    def acquire(self, token: str, seconds: float, *, seize: bool = False) -> bool:
        with self._transaction():
            if not seize and self._holder() not in (None, token):
                return False
            self._run("REPLACE INTO leases VALUES (?, ?, ?, NULL)", token, time.time() + seconds)
        return True

    def renew(self, token: str, seconds: float, pulse: Pulse) -> None:
        with self._fenced(token):
            lease = token, time.time() + seconds, msgspec.json.encode(pulse)
            self._run("REPLACE INTO leases VALUES (?, ?, ?, ?)", *lease)

    def release(self, token: str) -> None:
        self._run("DELETE FROM leases WHERE model = ? AND token = ?", token)

    def put_part(self, token: str, name: str, data: bytes) -> None:
        with self._fenced(token):
            self._run("REPLACE INTO parts VALUES (?, ?, ?)", name, data)

    def commit(
        self,
        token: str,
        parent: Version | None,
        version: Version,
        record: bytes,
        parts: Sequence[str] = (),
        *,
        snapshot: bool = False,
    ) -> None:
        with self._transaction():
            if (head := self.head()) == version:
                return
            self._require_lease(token)
            if head != parent:
                raise Superseded("the newest version is not the one last written")
            self._require_parts(parts)
            if snapshot:
                self._run("DELETE FROM chain WHERE model = ?")
                self._run("REPLACE INTO snapshots VALUES (?, ?)", record)
            self._run(
                "INSERT INTO chain VALUES (?, ?, ?, ?)", version.number, version.token, record
            )

    def set_snapshot(self, token: str, number: int, record: bytes, parts: Sequence[str]) -> None:
        with self._fenced(token):
            if (head := self.head()) is None or head.number < number:
                raise Superseded("the chain was rewound")
            self._require_parts(parts)
            self._run("REPLACE INTO snapshots VALUES (?, ?)", record)

    def trim(self, token: str, number: int) -> None:
        with self._fenced(token):
            self._run("DELETE FROM chain WHERE model = ? AND number < ?", number)

    def drop_parts(self, token: str, names: Sequence[str]) -> None:
        for name in names:  # one at a time, so that commits get their turn
            with self._fenced(token):
                self._run("DELETE FROM parts WHERE model = ? AND name = ?", name)

    def compact_files(self) -> None:
        with self._errors():
            busy, _, _ = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise Unavailable(f"Another program is keeping a transaction open on {self._path}.")

    def head(self) -> Version | None:
        query = "SELECT number, token FROM chain WHERE model = ? ORDER BY number DESC LIMIT 1"
        return next((Version(*row) for row in self._run(query)), None)

    def latest(self) -> bytes | None:
        return self._blob("SELECT record FROM chain WHERE model = ? ORDER BY number DESC LIMIT 1")

    def snapshot(self) -> bytes | None:
        return self._blob("SELECT record FROM snapshots WHERE model = ?")

    def records_after(self, number: int, wait: float = 0) -> list[bytes]:
        query = "SELECT record FROM chain WHERE model = ? AND number > ? ORDER BY number LIMIT ?"
        deadline = time.monotonic() + wait
        while not (rows := self._run(query, number, RECORDS_AT_ONCE)):
            if time.monotonic() >= deadline:
                break
            time.sleep(_POLL_SECONDS)
        return [record for (record,) in rows]

    def part(self, name: str) -> bytes | None:
        return self._blob("SELECT data FROM parts WHERE model = ? AND name = ?", name)

    def part_names(self) -> list[str]:
        return [name for (name,) in self._run("SELECT name FROM parts WHERE model = ?")]

    def _stored_pulse(self) -> bytes | None:
        return self._blob("SELECT pulse FROM leases WHERE model = ? AND until > ?", time.time())

    def close(self) -> None:
        with self._lock:
            if database := vars(self).pop("_database", None):
                database.close()

    def _holder(self) -> str | None:
        rows = self._run("SELECT token FROM leases WHERE model = ? AND until > ?", time.time())
        return rows[0][0] if rows else None

    def _require_lease(self, token: str) -> None:
        if self._holder() != token:
            raise Superseded("the lease was lost")

    def _require_parts(self, parts: Sequence[str]) -> None:
        if parts and not set(parts) <= set(self.part_names()):
            raise Superseded("a part was lost")

    def _blob(self, query: str, *values: object) -> bytes | None:
        rows = self._run(query, *values)
        return rows[0][0] if rows else None

    def _run(self, statement: str, *values: object) -> list[Any]:
        """Every statement's first parameter is the model."""
        with self._errors():
            return self._database.execute(statement, (self._model, *values)).fetchall()

    @contextmanager
    def _fenced(self, token: str) -> Iterator[None]:
        with self._transaction():
            self._require_lease(token)
            yield

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:  # locked, or the disk is full
            raise Unavailable(f"{self._path} is unavailable: {error}.") from None
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreRefused(f"{self._path} cannot be used: {error}.") from None
