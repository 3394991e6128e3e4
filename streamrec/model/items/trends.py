"""Each item's three trends: counts of its events, which fade mainly as other events come.

A trend is stored as its logarithm plus a clock, so fading them all costs nothing: the clock rises.
A long pause raises it too. The pause may turn out to be a producer's wrong clock, so the events
that follow it are remembered for a while, and the fading can be undone.
"""

import math
from typing import Annotated, NamedTuple

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float32, Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.model import clock
from streamrec.model.storage.changes import mark_item
from streamrec.model.storage.records import Item
from streamrec.model.storage.tables import Model

_FAST_RATE = math.log(2) / 250  # halves in 250 events
# The others slow down as the stream grows, so that they suit small sites and large.
_MEDIUM_RATE = 1 / 4  # on the root of the age: halves in 5.5·√age events
_SLOW_RATE = 3  # on its logarithm: halves in a quarter of the age
_HEAD_START = 1000  # events, which keep those two from racing at first
_ORIGIN = 20.0  # puts a trend of zero in the distant past
_FAINTEST = -30.0  # the logarithm of a trend that counts as none
_REMEMBERED = 256  # events after a pause, by when the trends have found their feet again anyway


class Clocks(NamedTuple):
    fast: float
    medium: float
    slow: float


class Bump(Record):
    """An event, with its item's trends before it."""

    fast: Float64
    medium: Float64
    slow: Float64
    amount: Float32
    item: Int32


class Pause(Record):
    silence: Float64  # that can still be undone
    bumps: Int64


class Trends(Tables):
    model: Model
    pause: Pause
    bumps: Annotated[Rows[Bump], _REMEMBERED]


@step
def clocks(model: Model) -> Clocks:
    return _clocks_at(model, model.totals.age)


@step
def _clocks_at(model: Model, age: float) -> Clocks:
    origin = _ORIGIN + model.clock.silence
    return Clocks(
        origin + age * _FAST_RATE,
        origin + math.sqrt(age + _HEAD_START) * _MEDIUM_RATE,
        origin + math.log(age + _HEAD_START) * _SLOW_RATE,
    )


@step
def faded(trend: float, now: float) -> float:
    """The count that is left of a trend."""
    return math.exp(max(trend - now, _FAINTEST))


@step
def keep_time(trends: Trends, time: float) -> None:
    """Move the stream time for an event, and fade the trends if the site was silent."""
    model, pause = trends.model, trends.pause
    origin = model.clock.leapt_from
    if clock.advance(model.clock, time):
        _undo_silence(trends)
    elif model.clock.leapt_from != origin:  # the earlier leap is past doubt
        pause.silence, pause.bumps = 0.0, 0
    silence = clock.take_silence(model.clock)
    model.clock.silence += silence
    pause.silence += silence


@step
def bump(trends: Trends, item_row: int, amount: float) -> None:
    pause, item = trends.pause, trends.model.items[item_row]
    if pause.bumps == _REMEMBERED:
        pause.silence, pause.bumps = 0.0, 0
    if pause.silence:
        noted, held = trends.bumps[pause.bumps], item.features
        noted.fast, noted.medium, noted.slow = held.fast_trend, held.medium_trend, held.slow_trend
        noted.item, noted.amount = item_row, amount
        pause.bumps += 1
    _add(trends.model, item, amount)


@step
def _add(model: Model, item: Item, amount: float) -> None:
    now, held = clocks(model), item.features
    held.fast_trend = now.fast + math.log(amount + faded(held.fast_trend, now.fast))
    held.medium_trend = now.medium + math.log(amount + faded(held.medium_trend, now.medium))
    held.slow_trend = now.slow + math.log(amount + faded(held.slow_trend, now.slow))


@step
def take_back(model: Model, item: Item, amount: float, age: float) -> None:
    """What was added at this age of the model."""
    if amount:
        then, held = _clocks_at(model, age), item.features
        held.fast_trend = _less(held.fast_trend, then.fast + math.log(amount))
        held.medium_trend = _less(held.medium_trend, then.medium + math.log(amount))
        held.slow_trend = _less(held.slow_trend, then.slow + math.log(amount))
    limit(model, item)


@step
def _less(trend: float, part: float) -> float:
    return trend + math.log(max(1 - math.exp(min(part - trend, 0.0)), math.exp(_FAINTEST)))


@step
def limit(model: Model, item: Item) -> None:
    """Not every share is known, but no trend exceeds the choices that are left."""
    now, held = clocks(model), item.features
    if item.choices == 0:
        held.fast_trend = held.medium_trend = held.slow_trend = 0.0
        return
    most = math.log(item.choices)
    held.fast_trend = min(held.fast_trend, now.fast + most)
    held.medium_trend = min(held.medium_trend, now.medium + most)
    held.slow_trend = min(held.slow_trend, now.slow + most)


@step
def _undo_silence(trends: Trends) -> None:
    model, pause = trends.model, trends.pause
    model.clock.silence -= pause.silence
    for at in range(pause.bumps - 1, -1, -1):
        noted = trends.bumps[at]
        held = model.items[noted.item].features
        held.fast_trend, held.medium_trend, held.slow_trend = noted.fast, noted.medium, noted.slow
    for noted in trends.bumps[: pause.bumps]:
        _add(model, model.items[noted.item], noted.amount)
        limit(model, model.items[noted.item])
        mark_item(model, noted.item)
    pause.silence, pause.bumps = 0.0, 0
