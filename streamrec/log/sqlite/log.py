"""The embedded event log: one SQLite file that several processes share."""

import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from streamrec.errors import Unavailable
from streamrec.log.interface import EventLog, Keys, LogReader, Records, Topic, Values, check_sizes
from streamrec.log.offsets import Offsets
from streamrec.log.sqlite.database import (
    Chunk,
    Database,
    chunks_from,
    decode_values,
    describe,
    records_of,
)
from streamrec.log.sqlite.reader import SqliteReader

_CHUNK_RECORDS = 500  # at most MAX_RECORD_BYTES each, which stays under SQLite's 1 GB a value


class SqliteLog(EventLog):
    def __init__(self, path: Path) -> None:
        self._database = Database(path)

    def ensure_topics(self, topics: Iterable[str]) -> None:
        with self._database.writing() as connection:
            for topic in topics:
                _create(connection, topic)

    def describe(self, topics: Iterable[str]) -> dict[str, Topic]:
        with self._database.reading() as connection:
            return {topic: describe(connection, topic) for topic in topics}

    def is_compacted(self, topic: str) -> bool:
        return False

    def append(self, topic: str, keys: Keys, values: Values) -> Offsets:
        # With one partition the keys decide nothing, so they are not stored.
        check_sizes(keys, values)
        with self._database.writing() as connection:
            _create(connection, topic)
            # The log's time never goes back, even if the clock does.
            end, now = connection.execute(
                "SELECT end_offset, max(time, ?) FROM topics WHERE name = ?", (time.time(), topic)
            ).fetchone()
            for at in range(0, len(values), _CHUNK_RECORDS):
                part = values[at : at + _CHUNK_RECORDS]
                end += len(part)
                row = (topic, end, now, b"\1" * len(part), msgspec.msgpack.encode(part))
                connection.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", row)
            update = "UPDATE topics SET end_offset = ?, time = ? WHERE name = ?"
            connection.execute(update, (end, now, topic))
        return {topic: [end if values else 0]}

    def append_chunks(self, topic: str, chunks: Iterable[tuple[Keys, Values]]) -> Offsets:
        return {
            topic: max((self.append(topic, *chunk)[topic] for chunk in chunks), default=[0]),
        }

    def reader(self, offsets: Offsets, topic_ids: Mapping[str, str]) -> LogReader:
        return SqliteReader(self._database.path, offsets, topic_ids)

    def offsets_at(self, topics: Iterable[str], time: float) -> Offsets:
        query = "SELECT max(end_offset) FROM chunks WHERE topic = ? AND time < ?"
        names = self.describe(topics)
        with self._database.reading() as connection:
            return {
                topic: [connection.execute(query, (topic, time)).fetchone()[0] or 0]
                for topic in names
            }

    def commit_offsets(self, group: str, offsets: Offsets) -> None:
        rows = [(topic, group, offset) for topic, (offset,) in offsets.items()]
        with self._database.writing() as connection:
            connection.executemany("REPLACE INTO group_offsets VALUES (?, ?, ?)", rows)

    def committed_offsets(self, group: str, topics: Iterable[str]) -> Offsets:
        query = "SELECT topic, next_offset FROM group_offsets WHERE name = ?"
        with self._database.reading() as connection:
            noted = dict(connection.execute(query, (group,)))
        return {topic: [noted[topic]] for topic in topics if topic in noted}

    def groups(self, topics: Iterable[str]) -> set[str]:
        query = "SELECT name FROM group_offsets WHERE topic = ?"
        with self._database.reading() as connection:
            return {name for topic in topics for (name,) in connection.execute(query, (topic,))}

    def scrub(
        self, topic: str, unwanted: Callable[[Records], Iterable[int]], end: int | None = None
    ) -> int:
        if end is None:
            (end,) = self.describe([topic])[topic].ends
        offset = removed = 0
        while offset < end:
            with self._database.reading() as connection:
                chunks = chunks_from(connection, topic, offset)
                records = records_of(chunks, topic, offset, end)
            if records and (doomed := set(records.offsets[list(unwanted(records))].tolist())):
                with self._database.writing() as connection:
                    for chunk in chunks:
                        if own := doomed.intersection(range(chunk.start, chunk.end)):
                            _blank(connection, topic, chunk.end, own)
                removed += len(doomed)
            offset = chunks[-1].end
        # Also when nothing was removed: the last scrub may have been killed just before this.
        self._empty_write_ahead_log()
        return removed

    def close(self) -> None:
        self._database.close()

    def _empty_write_ahead_log(self) -> None:
        for _ in range(100):  # it does not wait for another connection's checkpoint
            with self._database.reading() as connection:
                busy, frames, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not busy:
                return
            if frames >= 0:  # it did wait, for a reader or a writer
                break
            time.sleep(0.05)
        raise Unavailable(f"Another process keeps {self._database.path} busy.")


def _create(connection: sqlite3.Connection, topic: str) -> None:
    row = (topic, str(uuid.uuid4()))
    connection.execute("INSERT OR IGNORE INTO topics VALUES (?, ?, 0, 0)", row)


def _blank(connection: sqlite3.Connection, topic: str, end: int, offsets: set[int]) -> None:
    """Zero records where they lie. A row that shrank would move its neighbours, leaving copies."""
    where = "WHERE topic = ? AND end_offset = ?"
    query = f"SELECT end_offset, time, kept, records FROM chunks {where}"
    chunk = Chunk._make(connection.execute(query, (topic, end)).fetchone())
    kept, values = bytearray(chunk.kept), decode_values(chunk.records)
    for offset in offsets:
        at = offset - chunk.start
        kept[at], values[at] = 0, bytes(len(values[at]))
    connection.execute(
        f"UPDATE chunks SET kept = ?, records = ? {where}",
        (kept, msgspec.msgpack.encode(values), topic, end),
    )
