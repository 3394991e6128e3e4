import subprocess
import time

import pytest

from streamrec import Client
from streamrec.monitoring.tally import Gauge, Tally
from streamrec.monitoring.worker_metrics import WorkerMetrics
from tests.services import programs
from tests.services.waiting import wait_for
from tests.worker.sites import READ_KEY


def test_promtool_accepts_the_metrics(shop):
    text = shop.http.get("/metrics").text
    command = [programs.ensure("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_any_process_counts_the_requests_of_all(shop, redis_url):
    def counts():
        return [
            shop.metric("request_duration_seconds_count", route="similar", transport="http"),
            shop.metric("request_duration_seconds_count", route="similar", transport="queue"),
            shop.metric("requests_total", route="similar", code="4xx"),
        ]

    before = counts()
    with Client(redis_url, model=shop.model) as queue:
        for _ in range(20):
            shop.anew("GET", "/v1/similar?item=a", headers={"authorization": f"Bearer {READ_KEY}"})
            shop.anew("GET", "/v1/similar?item=a")
            queue.similar("a")

    expected = [before[0] + 40, before[1] + 20, before[2] + 20]
    wait_for(lambda: counts() == expected)
    assert all(counts() == expected for _ in range(3))


def test_the_models_figures_are_not_summed_over_processes(shop):
    shop.client.rate("u5", "love7", 2, wait=True)
    status = shop.client.status()

    for _ in range(3):
        assert shop.metric("model_ratings") == status.ratings
        assert shop.metric("prequential_rmse") == status.drift.rmse > 0
    assert shop.metric("drift_alarm") == status.drift.alarm
    assert status.drift.scores
    for signal, score in status.drift.scores.items():
        assert shop.metric("drift_score", signal=signal) == score
    for ranker in ("streamrec", "trending"):
        assert shop.metric("prequential_ndcg", ranker=ranker) == status.drift.ndcg[ranker] > 0
        assert shop.metric("prequential_hit_ratio", ranker=ranker) == status.drift.hit_ratio[ranker]
    assert shop.metric("freshness_seconds") > 0


def test_the_models_age_is_that_of_the_stalest_process(local):
    tally = Tally(3)  # the third has no model yet
    tally.gauges()[:2, Gauge.CURRENT_AS_OF] = time.time(), time.time() - 1000
    families = {one.name: one for one in WorkerMetrics(tally, local.client.status).collect()}

    assert 1000 <= families["streamrec_model_age_seconds"].samples[0].value < 2000


@pytest.mark.parametrize("site", ["shop", "local"])
def test_a_quiet_topic_is_not_a_stale_model(request, site):
    site = request.getfixturevalue(site)
    version = site.client.rate("u5", "love7", 2, wait=True).version
    written = time.time()

    wait_for(lambda: time.time() - site.metric("model_age_seconds") > written + 1.5)
    assert site.client.status().version == version
