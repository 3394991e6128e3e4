"""A small network that scores alternatives, and learns which of them gets chosen.

The score is a linear term plus a layer of ReLU units, half of which add and half subtract. With
those signs fixed, bounding an input's weights makes the score rise with it everywhere.
It has several sets of weights, its experts, and the caller says which one a case is for.
"""

import math
from typing import Annotated

from streamrec.compiled.decorators import inlined_step, kernel, step
from streamrec.compiled.records import Float32, Float32s, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import Vector, add_outers, assign, clamp, dot, load, times

UNITS = 32
UNIT_WEIGHT = 0.5  # the size of each unit's part in the score
_SAMPLED_BELOW = 1 / 64  # probability, which bounds the work of a step
_FOCUS, _USUAL_CHANCE = 0.3, 1 / 30  # a step weighs the choice's chance to this power
_SIZES_KEPT = 0.99  # of the running mean of the squared gradients, at each step
_SMALLEST_GRADIENT = 0.02  # so that a weight that is rarely touched takes no giant step
_STEEP = 1e30  # takes any positive number beyond 1


class Weights(Record):
    hidden: Annotated[Float32s, ("inputs", UNITS)]
    direct: Annotated[Float32s, ("inputs",)]
    # The range that it has learned from. A network extrapolates, so inputs are clamped to it.
    lowest: Annotated[Float32s, ("inputs",)]
    highest: Annotated[Float32s, ("inputs",)]


class Limits(Record):
    signs: Annotated[Float32s, (UNITS,)]  # times UNIT_WEIGHT
    # Of each input's direct weight. From 0 up, the score can only rise with the input.
    least: Annotated[Float32s, ("inputs",)]


class Alternative(Record):
    inputs: Annotated[Float32s, ("inputs",)]
    score: Float32


class Network(Tables):
    experts: Rows[Weights]
    limits: Limits
    alternatives: Rows[Alternative]

    def __init__(self, experts: int, inputs: int, alternatives: int) -> None:
        super().__init__(
            experts=Rows(Weights, experts, inputs=inputs),
            limits=Limits(inputs=inputs),
            alternatives=Rows(Alternative, alternatives, inputs=inputs),
        )
        limits = self.limits
        limits.signs[:] = [UNIT_WEIGHT, -UNIT_WEIGHT] * (UNITS // 2)
        limits.least[:] = -math.inf


class Steps(Record):
    """What RMSprop remembers, with one size for all the weights of an input."""

    count: Int64
    hidden_sizes: Annotated[Float32s, ("inputs",)]
    direct_sizes: Annotated[Float32s, ("inputs",)]


class Trainer(Tables):
    network: Network
    steps: Rows[Steps]  # for each expert
    gradient: Weights

    def __init__(self, network: Network) -> None:
        inputs = len(network.limits.least)
        steps = Rows[Steps](Steps, len(network.experts), inputs=inputs)
        super().__init__(network=network, steps=steps, gradient=Weights(inputs=inputs))


@inlined_step
def _clamped(weights: Weights, one: Alternative) -> Vector:
    return clamp(load(one.inputs), load(weights.lowest), load(weights.highest))


@inlined_step
def _is_active(sums: Vector) -> Vector:
    zero = sums * 0.0
    return clamp(sums * _STEEP, zero, zero + 1.0)


@step
def score(network: Network, expert: int, count: int) -> None:
    """Score the first `count` alternatives."""
    weights, signs = network.experts[expert], load(network.limits.signs)
    for one in network.alternatives[:count]:
        x = _clamped(weights, one)
        sums = times(x, weights.hidden)
        one.score = dot(x, load(weights.direct)) + dot(sums * _is_active(sums), signs)


@step
def learn(trainer: Trainer, expert: int, count: int, chosen: int, rate: float) -> None:
    """One step on the softmax over the alternatives last scored."""
    network, gradient = trainer.network, trainer.gradient
    weights, alternatives = network.experts[expert], network.alternatives
    best, total = -math.inf, 0.0
    for one in alternatives[:count]:
        best = max(best, one.score)
    for one in alternatives[:count]:
        one.score = math.exp(one.score - best)
        total += one.score
    # Only the top of a list is seen, so a choice that had no chance of reaching it teaches less.
    weight = (alternatives[chosen].score / total / _USUAL_CHANCE) ** _FOCUS
    direct, owed = load(weights.direct) * 0.0, 0.0
    for at in range(count):
        # Unlikely alternatives are sampled: one stands for those before it.
        chance = alternatives[at].score / total
        is_unlikely = chance < _SAMPLED_BELOW
        owed += chance
        counted = _SAMPLED_BELOW * (owed > _SAMPLED_BELOW / 2) if is_unlikely else chance
        counted = counted if at < count - 1 else owed
        owed, error = owed - counted, weight * ((at == chosen) - counted)
        if error:
            x = _clamped(weights, alternatives[at])
            slopes = _is_active(times(x, weights.hidden)) * load(network.limits.signs)
            add_outers(gradient.hidden, (x,), (slopes * error,))
            direct += x * error
    assign(gradient.direct, direct)
    _take_step(trainer, expert, rate)
    x, lowest, highest = load(alternatives[chosen].inputs), weights.lowest, weights.highest
    assign(lowest, clamp(load(lowest), load(lowest), x))
    assign(highest, clamp(load(highest), x, x * 0.0 + math.inf))


@step
def _take_step(trainer: Trainer, expert: int, rate: float) -> None:
    """Along the gradient, which is left at zero."""
    weights, limits = trainer.network.experts[expert], trainer.network.limits
    gradient, steps = trainer.gradient, trainer.steps[expert]
    steps.count += 1
    share = max(1 / steps.count, 1 - _SIZES_KEPT)
    for at in range(len(weights.direct)):
        slope, squares = gradient.direct[at], 0.0
        for unit in range(UNITS):
            squares += gradient.hidden[at, unit] ** 2
        steps.direct_sizes[at] += share * (slope * slope - steps.direct_sizes[at])
        steps.hidden_sizes[at] += share * (squares / UNITS - steps.hidden_sizes[at])
        moved = weights.direct[at] + _step_size(rate, steps.direct_sizes[at]) * slope
        weights.direct[at] = max(moved, limits.least[at])
        is_free = limits.least[at] < 0
        size = _step_size(rate, steps.hidden_sizes[at])
        for unit in range(UNITS):
            moved = weights.hidden[at, unit] + size * gradient.hidden[at, unit]
            weights.hidden[at, unit] = moved if is_free or moved * limits.signs[unit] >= 0 else 0.0
            gradient.hidden[at, unit] = 0.0


@inlined_step
def _step_size(rate: float, mean_square: float) -> float:
    return rate / (math.sqrt(mean_square) + _SMALLEST_GRADIENT)


@kernel
def score_and_learn(trainer: Trainer, expert: int, count: int, chosen: int, rate: float) -> None:
    score(trainer.network, expert, count)
    learn(trainer, expert, count, chosen, rate)
