"""The embedded log's file. A topic has one partition, stored as chunks of records."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from streamrec.errors import Unavailable
from streamrec.log.errors import LogRefused, TopicMissing
from streamrec.log.interface import Records, Topic
from streamrec.sqlite_files import open_database

FORMAT = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS topics (
    name TEXT PRIMARY KEY, id TEXT NOT NULL, end_offset INTEGER NOT NULL, time REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS chunks (
    topic TEXT NOT NULL,
    end_offset INTEGER NOT NULL,
    time REAL NOT NULL,
    kept BLOB NOT NULL,     -- a byte for each record: 1, or 0 once it is scrubbed
    records BLOB NOT NULL,  -- a MessagePack list of the values; a scrubbed one is all zeros
    UNIQUE (topic, end_offset)
);
CREATE TABLE IF NOT EXISTS group_offsets (
    topic TEXT, name TEXT, next_offset INTEGER NOT NULL, PRIMARY KEY (topic, name)
);
"""
_BUSY_SECONDS = 30
_PASSING = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PROTOCOL}

decode_values = msgspec.msgpack.Decoder(list[bytes]).decode


class Chunk(NamedTuple):
    end: int
    time: float
    kept: bytes
    records: bytes

    @property
    def start(self) -> int:
        return self.end - len(self.kept)


class Database:
    """One connection, opened on first use and lent to one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except (sqlite3.DatabaseError, msgspec.DecodeError, OSError) as error:
                passing = getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING
                kind = Unavailable if passing else LogRefused
                raise kind(f"Cannot use the event log {self.path}: {error}.") from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _connect(self) -> sqlite3.Connection:
        return open_database(
            self.path,
            schema=_SCHEMA,
            version=FORMAT,
            newer_error=lambda found: LogRefused(
                f"The event log {self.path} has format {found}, and this streamrec reads up "
                f"to {FORMAT}. Upgrade streamrec."
            ),
            # An acknowledged event has to outlast a power cut, as the checkpoint that holds it may.
            synchronous="FULL",
            busy_seconds=_BUSY_SECONDS,
        )


def describe(connection: sqlite3.Connection, topic: str) -> Topic:
    query = "SELECT id, end_offset FROM topics WHERE name = ?"
    found = connection.execute(query, (topic,)).fetchone()
    if found is None:
        raise TopicMissing(topic)
    return Topic(id=found[0], starts=[0], ends=[found[1]])


def chunks_from(connection: sqlite3.Connection, topic: str, offset: int) -> list[Chunk]:
    """The chunk that holds `offset` and the next ones, up to a few megabytes."""
    rows = connection.execute(
        "SELECT end_offset, time, kept, records FROM chunks"
        " WHERE topic = ? AND end_offset > ? ORDER BY end_offset",
        (topic, offset),
    )
    chunks, size = [], 0
    for chunk in map(Chunk._make, rows):
        chunks.append(chunk)
        size += len(chunk.records)
        if size > 2 << 20:
            break
    rows.close()  # an open cursor would keep the write-ahead log from being emptied
    return chunks


def records_of(chunks: list[Chunk], topic: str, start: int, end: int) -> Records:
    """The records of consecutive chunks from `start` and before `end`, less the scrubbed."""
    values: list[bytes | None] = []
    for chunk in chunks:
        values += decode_values(chunk.records)
    offsets = np.arange(chunks[0].start, chunks[-1].end, dtype=np.int64)
    times = np.repeat([chunk.time for chunk in chunks], [len(chunk.kept) for chunk in chunks])
    wanted = np.frombuffer(b"".join(chunk.kept for chunk in chunks), np.bool_)
    wanted = wanted & (offsets >= start) & (offsets < end)
    if not wanted.all():
        values = list(compress(values, wanted.tolist()))
        times, offsets = times[wanted], offsets[wanted]
    return Records(values, times, offsets, np.zeros(len(values), np.intp), [(topic, 0)])
