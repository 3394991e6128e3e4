"""How good the lists are, by where sampled choices stood in them, and a signal when that falls."""

import math

from streamrec.compiled.decorators import step
from streamrec.model.ranking.training import Positions
from streamrec.model.storage.records import ListQuality

_LIST_LENGTH = 10
_RECENT_SAMPLES, _SETTLED_SAMPLES = 500.0, 1_000.0
_QUIET_SAMPLES, _QUIET_HITS = 300.0, 20.0  # before which nothing is known to compare with
_YOUTH = 10_000  # events, during which hits fall of themselves as the catalogue grows
_FALL = 0.25  # the signal tests for a hit rate of this share of the settled one
_THRESHOLD = 15.0  # of that log likelihood ratio
_HIGHEST, _CLEARS, _SUSPICIOUS = 1.5, 0.3, 0.4  # levels of the signal
_FOLLOWING_WHILE_WORSE = 0.1  # the settled rate then moves only if the change is there to stay


@step
def observe(quality: ListQuality, positions: Positions, weight: float, age: float) -> None:
    """`weight` is the sample's part in the signal, and `age` the model's."""
    quality.window = min(quality.window + 1, _RECENT_SAMPLES)
    share, is_hit = 1 / quality.window, positions.ours < _LIST_LENGTH
    quality.ndcg += share * (_gain(positions.ours) - quality.ndcg)
    quality.hits += share * (is_hit - quality.hits)
    quality.trending_ndcg += share * (_gain(positions.trending) - quality.trending_ndcg)
    quality.trending_hits += share * ((positions.trending < _LIST_LENGTH) - quality.trending_hits)

    if age < _YOUTH:
        return
    usual, samples = min(quality.settled_hits, 0.9), quality.settled_window
    if samples > _QUIET_SAMPLES and samples * usual > _QUIET_HITS:
        ratio = math.log(_FALL if is_hit else (1 - _FALL * usual) / (1 - usual))
        quality.worse = min(max(quality.worse + weight * ratio / _THRESHOLD, 0.0), _HIGHEST)
    if quality.worse >= 1 and not quality.alarm:
        quality.alarms, quality.changed_at = quality.alarms + 1, age
    quality.alarm = quality.worse >= 1 or (quality.alarm and quality.worse > _CLEARS)
    if is_suspicious(quality):
        weight *= _FOLLOWING_WHILE_WORSE
    if weight:
        # After an alarm a new normal is soon learned.
        most = _RECENT_SAMPLES if quality.alarm else _SETTLED_SAMPLES
        quality.settled_window = min(samples + weight, most)
        quality.settled_hits += weight / quality.settled_window * (is_hit - quality.settled_hits)


@step
def is_suspicious(quality: ListQuality) -> bool:
    return quality.worse > _SUSPICIOUS and not quality.alarm


@step
def _gain(position: int) -> float:
    return 1 / math.log2(2 + position) if position < _LIST_LENGTH else 0.0
