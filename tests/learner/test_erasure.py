"""An erased user is unknown at once, and soon gone from all that streamrec stores."""

import struct
import subprocess
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from redis import Redis

from streamrec.checkpoint.settings import StoreSettings
from tests.learner.commands import command
from tests.learner.pipeline import START, Pipeline, ratings, write_csv

USER = "zoë-7f3a91"
SPELLINGS = [USER.encode(), rb"zo\u00eb-7f3a91"]
ERASE = {"type": "erase_user", "user": USER}
OTHERS = ratings(3000)
# Times and a rating that nobody else has, so that the stored bytes can be searched for them.
OWN = [
    {"user": USER, "item": f"i{n}", "rating": 4.123457, "timestamp": START + 1000.123457 + n}
    for n in range(60)
]
TRACES = [*SPELLINGS, struct.pack("f", 4.123457), struct.pack("d", 4.123457), b"4.123457"]


def in_redis(url):
    with Redis.from_url(url) as redis:
        redis.config_set("rdbcompression", "no")
        return b"".join(key + (redis.dump(key) or b"") for key in redis.scan_iter())


def in_files(folder):
    """Read by another process: closing a file here would drop this one's SQLite locks."""
    return subprocess.run(["cat", *folder.iterdir()], capture_output=True, check=True).stdout


def traces(stored):
    return [trace for trace in TRACES if trace in stored]


def with_the_user(pipeline, **settings):
    misplaced = {"user": USER, "item": "i1", "rating": USER}
    pipeline.publish([*OTHERS[:1500], *OWN, misplaced, b"another's", *OTHERS[1500:]])
    learner = pipeline.learner(**settings)
    pipeline.learned(len(OTHERS) + len(OWN))
    return learner


def purged(pipeline):
    """Wait for the purge after the last event published."""
    ends = pipeline.log.describe([pipeline.topic])[pipeline.topic].ends

    def is_done():
        header = pipeline.header()
        return header.offsets[pipeline.topic] >= ends and header.erased_at is None

    pipeline.wait_until(is_done)


def test_the_user_is_unknown_at_once_and_earlier_events_stay_out(pipeline):
    learner = with_the_user(pipeline)
    pipeline.publish([ERASE])
    events = pipeline.learned(len(OTHERS) + len(OWN) + 1).events
    assert not pipeline.model().predict(USER, "i1").known_user
    learner.stop()

    pipeline.learner()
    pipeline.publish(OWN[:5])
    pipeline.learned(events + 5)
    assert not pipeline.model().predict(USER, "i1").known_user

    time.sleep(0.01)  # log times are in milliseconds
    pipeline.publish([{"user": USER, "item": "i199", "rating": 2}])
    pipeline.learned(events + 6)
    assert [one.item for one in pipeline.model().ratings(USER)] == ["i199"]


def test_on_a_quiet_stream_the_user_leaves_redis_in_time(new_pipeline, kafka, private_redis):
    server = private_redis()
    pipeline = new_pipeline(kafka, server.url)
    with_the_user(pipeline, erase_within=12)
    assert len(traces(in_redis(server.url))) >= 2
    refits, erased_at = pipeline.model().counts().refits, time.time()
    pipeline.publish([ERASE])
    purged(pipeline)
    assert pipeline.header().committed_at - erased_at < 12
    pipeline.wait_until(lambda: not traces(in_redis(server.url)))

    model = pipeline.model()
    assert (model.counts().refits, model.counts().unpurged_erasures) == (refits + 1, 0)
    state = model.snapshot()
    (row,) = np.flatnonzero(state["users"]["erased"])
    for matrix in ("activity", "taste"):
        factors = state[f"learner.{matrix}.P"]
        assert not any(factors[row].tobytes().strip(b"\0\x80")) and any(factors[1].tobytes())

    pipeline.publish(OWN[:5])
    pipeline.learned(model.counts().events + 5)
    assert not traces(in_redis(server.url))


def test_a_merged_session_leaves_the_embedded_files_with_its_user(embedded):
    session, folder = "visit-5c1e77", embedded.settings.log.data
    order = {"type": "interact", "session": session, "items": ["i1", "i2"], "timestamp": START}
    stranger = order | {"session": "another-visit"}
    merge = {"type": "merge", "session": session, "user": USER}
    unreadable = [order | {"weight": -1}, f"session_id={session}&item=i1".encode()]
    embedded.publish([*OTHERS[:50], order, stranger, *unreadable, merge, order | {"items": ["i3"]}])
    embedded.learner(erase_within=2)
    assert embedded.drained().counts().interactions == 5
    assert session.encode() in in_files(folder)

    for events in ([ERASE], [order, merge | {"timestamp": START}]):  # and then sent again
        embedded.publish(events)
        purged(embedded)
        embedded.wait_until(lambda: session.encode() not in in_files(folder))
        assert not traces(in_files(folder)) and b"another-visit" in in_files(folder)
        assert embedded.model().counts().interactions == 2


def test_a_session_that_never_logged_in_leaves_the_embedded_files(embedded):
    session, folder = "visit-5c1e77", embedded.settings.log.data
    order = {"type": "interact", "session": session, "items": ["i1", "i2"], "timestamp": START}
    embedded.publish([order, order | {"session": "another-visit"}, order | {"weight": -1}])
    embedded.learner(erase_within=2)
    assert embedded.drained().counts().interactions == 4
    embedded.publish([{"type": "erase_user", "session": session}])
    embedded.wait_until(lambda: session.encode() not in in_files(folder))
    assert embedded.model().counts().interactions == 2 and b"another-visit" in in_files(folder)


def test_the_user_leaves_the_embedded_files_though_the_learner_restarts(embedded):
    learner, folder = with_the_user(embedded), embedded.settings.log.data
    assert len(traces(in_files(folder))) >= 3
    embedded.publish([ERASE])
    embedded.learned(len(OTHERS) + len(OWN) + 1)
    learner.stop()
    embedded.learner(erase_within=1)
    purged(embedded)
    embedded.wait_until(lambda: not traces(in_files(folder)))
    assert [one["value"] for one in embedded.rejections(1)] == ["another's"]
    assert embedded.model().counts().ratings == len({(e["user"], e["item"]) for e in OTHERS})


def items_of(model, user=USER):
    return [one.item for one in model.ratings(user)]


@pytest.mark.parametrize("way", ["restore", "from a backup", "replay", "import"])
def test_no_way_of_replacing_the_model_brings_the_user_back(pipeline, tmp_path, way):
    backup, history = tmp_path / "backup", write_csv(tmp_path / "history.csv", OTHERS + OWN)
    learner = with_the_user(pipeline, erase_within=1)
    command("backup", backup, *pipeline.store_options)
    pipeline.publish([ERASE])
    purged(pipeline)
    time.sleep(0.01)
    pipeline.publish([*OWN, {"user": USER, "item": "i199", "rating": 2}])
    pipeline.drained()
    learner.stop()

    command(
        *{
            "restore": ["restore", backup, "--force", *pipeline.store_options],
            "from a backup": ["rebuild", "--from-backup", backup, *pipeline.options],
            "replay": ["rebuild", "--replay", *pipeline.options],
            "import": ["import", history, "--force", *pipeline.options],
        }[way]
    )
    assert set(items_of(pipeline.model())) <= {"i199"}  # before any learner has run
    assert not set(TRACES[2:]) & set(traces(pipeline.model().snapshot()["slots"].tobytes()))
    pipeline.learner()
    model = pipeline.drained()
    assert items_of(model) == ["i199"]
    assert model.counts().ratings == len({(e["user"], e["item"]) for e in OTHERS}) + 1


def test_the_embedded_log_remembers_an_erasure_when_the_model_is_lost(embedded, tmp_path):
    learner = with_the_user(embedded, erase_within=1)
    command("backup", tmp_path / "backup", *embedded.store_options)
    embedded.publish([ERASE])
    purged(embedded)
    learner.stop()
    embedded.publish(OWN)
    for name, start in (("restored", ["restore", tmp_path / "backup"]), ("replayed", None)):
        store = StoreSettings(data=tmp_path / name)
        with closing(Pipeline(replace(embedded.settings, store=store))) as other:
            if start:
                command(*start, *other.store_options)
            other.learner()
            assert items_of(other.drained()) == []


def test_events_that_are_sent_again_leave_the_embedded_log_again(embedded):
    with_the_user(embedded, erase_within=1)
    embedded.publish([ERASE])
    purged(embedded)
    embedded.publish(OWN)
    assert embedded.drained().counts().erased_events == len(OWN)
    embedded.wait_until(lambda: not traces(in_files(embedded.settings.log.data)))


def test_erasing_a_short_id_leaves_other_users_rejected_events(embedded):
    misnamed = [
        {"userId": user, "item": item, "rating": 1}
        for user in range(1, 21)
        for item in range(1, 11)
    ]
    embedded.publish([*misnamed, {"type": "erase_user", "user": 1, "timestamp": START}])
    learner = embedded.learner(erase_within=1)
    embedded.learned(1)
    purged(embedded)
    learner.stop()
    assert len(embedded.rejections(190)) == 190
    assert b'userId": 1,' not in in_files(embedded.settings.log.data).replace(b"\\", b"")
    assert (
        command("rebuild", "--replay", "--field=user=userId", *embedded.options)["ratings"] == 190
    )


@pytest.mark.parametrize("trial_runs", [False, True])
def test_an_erasure_reaches_every_model_of_the_folder(embedded, trial_runs):
    folder = embedded.settings.log.data
    settings = replace(embedded.settings, store=StoreSettings(data=folder, model="trial"))
    with closing(Pipeline(settings)) as trial:
        learner = with_the_user(trial, erase_within=2)
        if not trial_runs:
            learner.stop()
        embedded.publish([*ratings(3100)[3000:], ERASE])
        embedded.learner(erase_within=1)
        embedded.wait_until(lambda: not traces(in_files(folder)))
        assert items_of(trial.model()) == []
        if not trial_runs:
            trial.learner()
        assert trial.drained().counts().ratings == embedded.drained().counts().ratings


def test_a_backup_restored_under_another_name_leaves_the_user_out(embedded, tmp_path):
    with_the_user(embedded, erase_within=1)
    command("backup", tmp_path / "backup", *embedded.store_options)
    embedded.publish([ERASE])
    purged(embedded)
    command("restore", tmp_path / "backup", *embedded.store_options, "--model", "other")
    embedded.wait_until(lambda: not traces(in_files(embedded.settings.log.data)))


def test_a_backdated_erasure_scrubs_events_that_the_model_dropped(embedded):
    removal = {"type": "remove_item", "item": "i0", "timestamp": START + 9000}
    embedded.publish([removal, OWN[0], ERASE | {"timestamp": START}])
    embedded.learner(erase_within=1)
    embedded.drained()
    embedded.wait_until(lambda: not traces(in_files(embedded.settings.log.data)))
