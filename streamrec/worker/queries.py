"""The answer to each query. HTTP and the Redis queue both end here; any thread may call."""

import secrets
import time
from collections.abc import Callable
from typing import Any

from msgspec import to_builtins

from streamrec import api
from streamrec.events.fields import check_timestamp
from streamrec.model.predictor import Predictor
from streamrec.worker.lag import LagMeter
from streamrec.worker.replica import Replica

_NOBODY = secrets.token_hex(16)  # a column of users has no null, but an unknown one is the same
_RUNAWAY = (
    "The model's error has run away, so its answers are wrong. The learner mends it at the next "
    "refit; `streamrec rebuild` does so now."
)


class Queries:
    """A query goes to the model's method of its name, unless it has a method here."""

    def __init__(self, replica: Replica, lag: LagMeter, model_name: str) -> None:
        self._replica = replica
        self._lag = lag
        self._model_name = model_name
        self.by_name: dict[str, Callable[[Any], object]] = {
            name: getattr(self, name, None) or self._from_model(name, declared.answer)
            for name, declared in api.QUERIES.items()
        }

    def _from_model(self, name: str, answer_type: type[Any]) -> Callable[[api.Query], object]:
        replica, answer_of = self._replica, getattr(answer_type, "of", answer_type)

        def answer(query: api.Query) -> object:
            given = to_builtins(query)  # without the fields that are at their default
            with replica.lock:
                return answer_of(getattr(replica.loaded(), name)(**given), replica.version)

        return answer

    def predict_many(self, query: api.PredictManyQuery) -> api.PredictManyAnswer:
        replica, when, pairs = self._replica, query.timestamp, query.pairs
        users: list[Any] = [_NOBODY if user is None else user for user, _ in pairs]
        items: list[Any] = [item for _, item in pairs]
        with replica.lock:
            model = replica.loaded()
            if query.explain:
                predictions = [
                    model.predict(user, item, when, ratings=query.ratings, explain=True)
                    for user, item in pairs
                ]
            else:
                times = None if when is None else [check_timestamp(when)] * len(pairs)
                predictions = model.predict_many(users, items, times, ratings=query.ratings)
            return api.PredictManyAnswer(predictions, replica.version)

    def ratings(self, query: api.RatingsQuery) -> api.RatingsAnswer:
        with self._replica.lock:
            ratings = self._replica.loaded().ratings(query.user)
            return api.RatingsAnswer(ratings[: query.n], self._replica.version)

    def rejections(self, _: api.RejectionsQuery) -> api.RejectionsAnswer:
        header = self._replica.header
        return api.RejectionsAnswer(header.recent_rejections, str(header.version))

    def status(self, _: api.StatusQuery | None = None) -> api.Status:
        replica = self._replica
        with replica.lock:
            ready, header = replica.model is not None, replica.header
            model = Predictor() if replica.model is None else replica.model
            counts, drift = model.counts(), model.drift()
        pulse, lag = replica.pulse, self._lag.of(header)
        runaway = _RUNAWAY if drift.runaway else None
        return api.Status(
            model=self._model_name,
            ready=ready,
            version=str(header.version),
            events=counts.events,
            rejected=sum(header.rejected.values()),
            ratings=counts.ratings,
            interactions=counts.interactions,
            users=counts.users,
            items=counts.items,
            lag=lag,
            model_age_seconds=max(time.time() - replica.current_as_of, 0.0),
            freshness_seconds=replica.freshness,
            learner_alive=pulse is not None,
            store_reachable=replica.reachable,
            problem=replica.problem or runaway or replica.learner_problem(lag),
            scale=header.settings.scale,
            stream_time=counts.stream_time,
            unpurged_erasures=counts.unpurged_erasures,
            drift=drift,
            dropped=counts.outdated_events + counts.erased_events,
        )
