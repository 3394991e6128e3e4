"""What only the embedded log has: files to scrub, and writers that can be killed."""

import random
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from streamrec.log.errors import LogRefused
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from tests.log.helpers import numbered, open_reader
from tests.services.processes import Process


@pytest.fixture
def log(tmp_path):
    with open_log(LogSettings(data=tmp_path)) as opened:
        yield opened


def holding(text):
    return lambda records: [at for at, value in enumerate(records.values) if text in value]


def everything(log, topic):
    values = []
    with open_reader(log, topic) as reader:
        while reader.lag():
            values += reader.read(0).values
        assert reader.offsets() == {topic: log.describe([topic])[topic].ends}
    return values


@pytest.mark.parametrize("seed", range(3))
def test_scrubbed_bytes_leave_every_file_and_the_rest_replays(log, tmp_path, seed):
    chance, kept = random.Random(seed), []
    users = [b"<user %d>" % n for n in range(6)]
    log.ensure_topics(["t"])
    with open_reader(log, "t") as follower:  # keeps the write-ahead log from being deleted
        while users:
            for _ in range(40):
                values = [
                    chance.choice(users) + b"." * chance.choice([0, 40, 300, 5000])
                    for _ in range(chance.choice([1, 1, 1, 3, 30, 600 * (not kept)]))
                ]
                log.append("t", [None] * len(values), values)
                kept += values
            follower.read(0)
            user = users.pop()
            assert any(user in file.read_bytes() for file in tmp_path.iterdir())
            assert log.scrub("t", holding(user)) == sum(user in value for value in kept)
            assert not any(user in file.read_bytes() for file in tmp_path.iterdir())
            kept = [value for value in kept if user not in value]
            assert everything(log, "t") == kept


def test_a_scrub_ends_where_it_is_told_and_waits_for_no_group(log):
    log.append("t", *numbered(0, 10))
    log.commit_offsets("slow", {"t": [1]})
    assert log.groups(["t", "other"]) == {"slow"}
    assert log.scrub("t", holding(b""), 4) == 4
    with open_reader(log, "t") as reader:
        assert reader.read(1).offsets.tolist() == [4, 5, 6, 7, 8, 9]


def test_time_does_not_go_back_with_the_clock(log, monkeypatch):
    log.append("t", *numbered(0, 1))
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1.0)
        log.append("t", *numbered(1, 2))
    with open_reader(log, "t") as reader:
        first, second = reader.read(1).times
    assert second == first


WRITER = """
import itertools, os, pathlib, sys
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
log = open_log(LogSettings(data=pathlib.Path(sys.argv[1])))
for number in itertools.count():
    batch = b"%d-%d" % (os.getpid(), number)
    log.append("t", [None] * 1200, [batch] * 1200)
    os.write(1, batch + b" ")
"""


def test_killed_writers_leave_whole_batches_and_all_that_was_acknowledged(log, tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = [Process(command, tmp_path / f"{n}.out") for n in range(3)]  # racing to create it
    try:
        for writer in writers:
            writer.wait_until(lambda: writer.output().count(" ") > 3)  # noqa: B023
            writer.kill()
    finally:
        for writer in writers:
            writer.kill()
    values = everything(log, "t")
    batches = values[::1200]
    assert values == [batch for batch in batches for _ in range(1200)]
    assert len(set(batches)) == len(batches)
    assert {word.encode() for writer in writers for word in writer.output().split()} <= set(batches)


def test_a_file_that_is_no_log_is_left_alone(log, tmp_path):
    (tmp_path / "log.sqlite").write_text("user,item,rating\n" * 100)
    with pytest.raises(LogRefused, match="not a database"):
        log.append("t", *numbered(0, 1))
    assert (tmp_path / "log.sqlite").read_text() == "user,item,rating\n" * 100


def test_a_newer_format_is_refused(log, tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(LogRefused, match="Upgrade"):
        log.describe(["t"])
