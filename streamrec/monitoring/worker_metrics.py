"""A worker's Prometheus metrics. One scrape covers all of its processes."""

import time
from collections.abc import Callable, Iterator

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from streamrec.api import Status
from streamrec.model.results import Drift
from streamrec.monitoring.tally import BUCKETS, CODES, SERIES, Gauge, Tally

# The metric, its field in `Status` or `Drift`, and its help.
_WORKER = (
    ("worker_ready", "ready", "1 once a model is loaded."),
    ("learner_alive", "learner_alive", "1 while a learner holds the model's lease."),
    ("store_reachable", "store_reachable", "1 while the checkpoint store answers."),
)
_MODEL = (
    ("worker_lag", "lag", "Messages in the log that the answers do not reflect yet."),
    ("freshness_seconds", "freshness_seconds", "From the log to the answers, at the last batch."),
    ("model_events", "events", "Valid events that the model has read."),
    ("model_rejected_events", "rejected", "Events rejected since the model began."),
    ("model_dropped_events", "dropped", "Events dated before a later rating or an erasure."),
    ("model_ratings", "ratings", "Ratings held."),
    ("model_interactions", "interactions", "Interactions held."),
    ("model_users", "users", "Users known."),
    ("model_items", "items", "Items known."),
    ("model_unpurged_erasures", "unpurged_erasures", "Erasures still waiting for their refit."),
)
_DRIFT = (
    ("prequential_rmse", "rmse", "Recent RMSE of predictions made before learning each rating."),
    ("prequential_mae", "mae", "Recent mean absolute error of the same predictions."),
    ("baseline_rmse", "baseline_rmse", "Recent RMSE of the biases alone."),
    ("baseline_mae", "baseline_mae", "Recent mean absolute error of the biases alone."),
    ("mean_residual", "mean_residual", "Recent mean of rating minus prediction."),
    ("interval_coverage_ratio", "coverage", "Recent ratings inside the 90% interval."),
    ("rating_shift_ratio", "rating_shift", "Distance of recent from settled ratings, 0 to 1."),
    ("new_user_ratio", "new_user_share", "Recent events with a new user."),
    ("new_item_ratio", "new_item_share", "Recent events with a new item."),
    ("subspace_turn_radians", "subspace_turn", "Turn of the item subspace at the last refit."),
    ("energy_kept_ratio", "energy_kept", "The activity matrix's energy that its SVD keeps."),
    ("drift_alarm", "alarm", "1 from a change in the stream until the model has adapted."),
    ("model_runaway", "runaway", "1 while the error is far above that of guessing the mean."),
)
_LABELLED_DRIFT = (
    ("drift_score", "scores", "signal", "The alarm rises when a signal reaches 1."),
    ("prequential_ndcg", "ndcg", "ranker", "Recent NDCG@10 of lists made before each choice."),
    ("prequential_hit_ratio", "hit_ratio", "ranker", "Recent choices that such a list held."),
)


class WorkerMetrics(Collector):
    """Requests are summed over the processes. All hold the same model, so one speaks for it."""

    def __init__(self, tally: Tally, status: Callable[[], Status]) -> None:
        self._tally = tally
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        status, gauges = self._status(), self._tally.gauges()
        yield CounterMetricFamily(
            "streamrec_model_reloads",
            "Whole models loaded from the store, over all processes.",
            gauges[:, Gauge.RELOADS].sum(),
        )
        yield from _gauges(_WORKER, status)
        if status.ready:
            as_of = gauges[:, Gauge.CURRENT_AS_OF]
            yield GaugeMetricFamily(
                "streamrec_model_age_seconds",
                "Since the answers were last known to be up to date, in the stalest process.",
                max(time.time() - as_of.min(where=as_of > 0, initial=time.time()), 0),
            )
            yield from _gauges(_MODEL, status)
            yield from _drift(status.drift)

    def _requests(self) -> Iterator[Metric]:
        durations = HistogramMetricFamily(
            "streamrec_request_duration_seconds",
            "From a request's arrival in the worker to its answer.",
            labels=["transport", "route"],
        )
        requests = CounterMetricFamily(
            "streamrec_requests", "Requests answered.", labels=["transport", "route", "code"]
        )
        bounds = [*map(floatToGoString, BUCKETS), "+Inf"]
        for labels, buckets, seconds, codes in zip(SERIES, *self._tally.totals(), strict=True):
            durations.add_metric(labels, list(zip(bounds, buckets.tolist(), strict=True)), seconds)
            for code, count in zip(CODES, codes.tolist(), strict=True):
                requests.add_metric([*labels, code], count)
        yield durations
        yield requests


def _drift(drift: Drift) -> Iterator[Metric]:
    yield from _gauges(_DRIFT, drift)
    for name, field, label, documentation in _LABELLED_DRIFT:
        family = GaugeMetricFamily(f"streamrec_{name}", documentation, labels=[label])
        for value, figure in getattr(drift, field).items():
            family.add_metric([value], figure)
        yield family
    yield CounterMetricFamily(
        "streamrec_drift_alarms", "Alarms raised since the model began.", drift.alarms
    )


def _gauges(table: tuple[tuple[str, str, str], ...], source: object) -> Iterator[Metric]:
    for name, field, documentation in table:
        # None leaves the family without a sample: a zero would read as a perfect model.
        yield GaugeMetricFamily(f"streamrec_{name}", documentation, getattr(source, field))
