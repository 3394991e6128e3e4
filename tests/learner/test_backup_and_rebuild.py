"""`backup`, `restore` and `rebuild`, under running learners and workers."""

import time

import numpy as np
import pytest

from tests.learner.commands import command, refusal
from tests.learner.pipeline import predictions, ratings, served_predictions
from tests.worker.sites import Site

EVENTS = ratings(3000)
GARBAGE = [event | {"rating": 1, "item": "spam"} for event in EVENTS[1000:1300]]


def moment():
    """A time that lies clearly between two publications."""
    time.sleep(0.01)
    now = time.time()
    time.sleep(0.01)
    return now


def test_a_backup_carries_the_model_and_its_offsets(pipeline, tmp_path):
    file = tmp_path / "model.backup"
    pipeline.publish(EVENTS[:1000])
    pipeline.learner()
    pipeline.learned(1000)
    assert command("backup", file, *pipeline.store_options)["offsets"] == {pipeline.topic: [1000]}
    pipeline.publish(EVENTS[1000:2000])
    before = pipeline.learned(2000).version

    assert "--force" in refusal("restore", file, *pipeline.store_options)
    assert pipeline.store.head() == before
    assert command("restore", file, "--force", *pipeline.store_options)["events"] == 1000
    pipeline.publish(EVENTS[2000:])
    pipeline.holds_exactly(EVENTS)
    assert pipeline.header().version.token != before.token


def test_a_damaged_backup_and_a_missing_model_are_named(embedded, tmp_path):
    file = tmp_path / "model.backup"
    assert "no model" in refusal("backup", file, *embedded.store_options)
    assert "no model" in refusal("rebuild", *embedded.options)
    embedded.learner()
    version = embedded.learned(0).version
    command("backup", file, *embedded.store_options)
    whole = file.read_bytes()
    file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    assert "not a usable backup" in refusal("restore", file, "--force", *embedded.store_options)
    assert embedded.store.head() == version


def test_rebuild_changes_settings_while_a_worker_serves(servers, streamrec):
    servers.publish(EVENTS[:2000])
    servers.learner(model={"taste_rank": 8})
    servers.learned(2000)
    site, old = Site.start(streamrec, "serve", *servers.options), servers.model()
    message = servers.learner(model={"taste_rank": 3}).refusal()
    assert "streamrec rebuild --taste-rank 3" in message

    rebuilding = streamrec.start("rebuild", "--taste-rank", 3, *servers.options)
    servers.wait_until(lambda: site.client.status().events == 2000 and not rebuilding.running)
    assert rebuilding.wait() == 0
    new = servers.model()
    assert new.settings.taste_rank == 3
    assert all(new.ratings(f"u{n}") == old.ratings(f"u{n}") for n in range(300))
    assert np.abs(predictions(new) - predictions(old)).max() > 1e-3

    servers.publish(EVENTS[2000:])
    version = str(servers.learned(3000).version)
    servers.wait_until(lambda: site.client.status().version == version)
    assert np.abs(served_predictions(site.client) - predictions(servers.model())).max() < 1e-4
    assert servers.header().settings.taste_rank == 3


@pytest.mark.parametrize("base", ["a backup", "nothing"])
@pytest.mark.parametrize("span", ["time", "offsets"])
def test_rebuild_skips_a_bad_deploy(pipeline, tmp_path, base, span):
    pipeline.publish(EVENTS[:500])
    pipeline.learner()
    pipeline.learned(500)
    command("backup", tmp_path / "backup", *pipeline.store_options)
    pipeline.publish(EVENTS[500:1000])
    began, _, ended = moment(), pipeline.publish(GARBAGE), moment()
    pipeline.publish(EVENTS[1000:2000])
    pipeline.learned(2300)

    options = {"time": f"--skip-time={began}..{ended}", "offsets": "--skip-offsets=0:1000..1299"}
    start = ["--from-backup", tmp_path / "backup"] if base == "a backup" else []
    assert command("rebuild", *start, options[span], *pipeline.options)["skipped"] == 300
    pipeline.publish(EVENTS[2000:])
    pipeline.holds_exactly(EVENTS)


def test_a_skipped_span_keeps_its_erasures_and_an_empty_one_changes_nothing(embedded):
    embedded.publish([*EVENTS[:1000], {"type": "erase_user", "user": "u1"}, *GARBAGE])
    embedded.learner()
    version = embedded.learned(1301).version
    for span in ("--skip-offsets=0:5000..6000", "--skip-time=2020-01-01..2020-01-02"):
        assert "nothing was changed" in refusal("rebuild", span, *embedded.options)
    assert "no partition 4" in refusal("rebuild", "--skip-offsets=4:0..1", *embedded.options)
    assert embedded.store.head() == version

    command("rebuild", "--skip-offsets=0:1000..1300", *embedded.options)
    answer = embedded.model().predict("u1", "spam")
    assert not answer.known_user and not answer.known_item
    assert "--from-backup" in refusal("rebuild", "--replay", *embedded.options)
