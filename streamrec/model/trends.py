"""Each item's three trends: counts of its events that fade with the clocks of `clock.py`.

A long pause fades them all at once. The pause may turn out to be a wrong clock, so the events
that follow it are remembered for a while, and the fading can be undone.
"""

import math

from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record, Tables
from streamrec.model import clock
from streamrec.model.changes import mark_item
from streamrec.model.layout import FAST, record
from streamrec.model.ranking_training import note_trend

_REMEMBERED = 256  # events, by when the trends have found their feet again anyway
SINCE_PAUSE = record(
    before=("f8", (_REMEMBERED, 3)),  # the item's trends before each event
    amounts=("f4", (_REMEMBERED,)),
    items=("i4", (_REMEMBERED,)),
    silence="f8",  # that can still be undone
    count="i8",
)
_FAINTEST = -30.0  # the logarithm of a trend that counts as none


@step
def keep_time(learner: Tables, time: float) -> None:
    """Move the stream time for an event, and fade the trends if the site was silent."""
    totals, since = learner.model.totals, learner.since_pause
    origin = totals.leapt_from
    if clock.advance(totals, time):
        _undo_silence(learner)
    elif totals.leapt_from != origin:  # the earlier leap is past doubt
        since.silence, since.count = 0.0, 0
    silence = clock.take_silence(totals)
    totals.silence += silence
    since.silence += silence


@step
def bump(learner: Tables, item: int, time: float, amount: float) -> None:
    totals, since = learner.model.totals, learner.since_pause
    thing = learner.model.items[item]
    amount *= clock.timeliness(totals, time)
    if since.count == _REMEMBERED:
        since.silence, since.count = 0.0, 0
    if since.silence:
        since.items[since.count], since.amounts[since.count] = item, amount
        for lane in range(3):
            since.before[since.count, lane] = thing.standing[FAST + lane]
        since.count += 1
    _add(totals, thing, amount)
    note_trend(learner, item, amount, clock.trend_clocks(totals)[1])


@step
def _add(totals: Record, thing: Record, amount: float) -> None:
    for lane, now in enumerate(clock.trend_clocks(totals)):
        faded = math.exp(max(thing.standing[FAST + lane] - now, _FAINTEST))
        thing.standing[FAST + lane] = now + math.log(amount + faded)


@step
def limit(totals: Record, thing: Record) -> None:
    """After an event is taken back: its share is not known, but no trend exceeds what is left."""
    for lane, now in enumerate(clock.trend_clocks(totals)):
        most = now + math.log(thing.activity_mass) if thing.activity_mass > 0 else 0.0
        thing.standing[FAST + lane] = min(thing.standing[FAST + lane], most)


@step
def _undo_silence(learner: Tables) -> None:
    model, since = learner.model, learner.since_pause
    model.totals.silence -= since.silence
    learner.tuning.trend_clock -= since.silence
    for at in range(since.count - 1, -1, -1):
        for lane in range(3):
            model.items[since.items[at]].standing[FAST + lane] = since.before[at, lane]
    for at in range(since.count):
        thing = model.items[since.items[at]]
        _add(model.totals, thing, since.amounts[at])
        limit(model.totals, thing)
        mark_item(model, since.items[at])
    since.silence, since.count = 0.0, 0
