import gzip
import json

import numpy as np
import pytest

from streamrec.events.decoder import Decoder
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from tests.cli.terminal import on_a_terminal
from tests.evaluation.streams import write_csv
from tests.log.helpers import CLIENTS, kafka_log, open_reader, read_values

HEADER = "user,item,rating,timestamp"
ROWS = [(f"0{n % 7}", f"i{n}", n % 5 + 0.5, 1_700_000_000 - n) for n in range(200)]


def published(log, topic, count):
    with open_reader(log, topic) as reader:
        values = read_values(reader, count)
        assert reader.lag() == 0
    return Decoder().decode(values, np.nan).batch


def rows_of(batch):
    return list(zip(batch.users, batch.items, batch.values, batch.timestamps, strict=True))


def test_items_go_first_and_events_in_time_order_under_a_progress_bar(tmp_path):
    ratings = write_csv(tmp_path / "ratings.csv", ROWS, HEADER)
    items = write_csv(tmp_path / "items.csv", [("i1", "Alien", "a|b")], "item,title,tags")
    words = "publish", ratings, "--items", items, "--data", tmp_path
    shown, terminal = on_a_terminal(*words, cwd=tmp_path)
    assert shown.startswith("Published 1 items and 200 events to ratings")
    assert "Reading" in terminal and "of 201" in terminal
    with open_log(LogSettings(data=tmp_path)) as log:
        batch = published(log, "ratings", 201)
    assert batch.descriptions == {0: ("Alien", ("a", "b"), None, None)}
    assert rows_of(batch)[1:] == ROWS[::-1]


@pytest.mark.parametrize("client", CLIENTS)
def test_standard_input_reaches_kafka_in_each_users_order(streamrec, tmp_path, kafka, name, client):
    packed = gzip.compress(write_csv(tmp_path / "ratings.csv", ROWS, HEADER).read_bytes())
    where = "--kafka", kafka, "--kafka-client", client, "--topic", name
    done = streamrec.run("publish", "-", *where, "--json", input=packed)
    assert json.loads(done.stdout) == {"published": 200, "events": 200, "items": 0, "topic": name}
    assert not done.stderr
    with kafka_log(kafka) as log:
        rows = rows_of(published(log, name, 200))
    assert sorted(rows, key=lambda row: row[0]) == sorted(ROWS, key=lambda row: (row[0], row[3]))


def test_a_bad_row_keeps_the_whole_file_out_unless_it_is_skipped(streamrec, tmp_path):
    ratings = write_csv(tmp_path / "ratings.csv", [*ROWS, ("ann", "x", 50, 1)], HEADER)
    words = "publish", ratings, "--scale", "0:5", "--data", tmp_path
    refused = streamrec.run(*words, check=False)
    assert refused.returncode == 1 and "line 202: rating 50 is outside" in refused.stderr
    assert "line 202" in streamrec.run(*words, "--skip-bad-rows").stderr
    with open_log(LogSettings(data=tmp_path)) as log:
        assert rows_of(published(log, "ratings", 200)) == ROWS[::-1]
