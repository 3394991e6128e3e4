"""Online Newton steps, which need no step size: recursive least squares, linearised.

The weights are any record of `Float64`s.
"""

import math
from typing import Annotated

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float64s, Record
from streamrec.compiled.vectors import Vector, add_outers, assign, clamp, dot, load, times


class Newton(Record):
    """How sure the weights are, and what was believed of them before any data."""

    covariance: Annotated[Float64s, ("weights", "weights")]
    variances: Annotated[Float64s, ("weights",)]
    least: Annotated[Float64s, ("weights",)]
    most: Annotated[Float64s, ("weights",)]


@step
def improve(weights: Record, newton: Newton, gradient: Vector, error: float) -> None:
    """Learn from one error. It and the prediction's gradient are in units of the noise."""
    direction = times(gradient, newton.covariance)
    spread = 1.0 + max(dot(gradient, direction), 0.0)
    improved = load(weights) + direction * (error / spread)
    assign(weights, clamp(improved, load(newton.least), load(newton.most)))
    root = direction * (1.0 / math.sqrt(spread))  # the same on both sides keeps the symmetry exact
    add_outers(newton.covariance, (root,), (root * -1.0,))


@step
def forget(newton: Newton, share: float) -> None:
    """Move the variances back towards their initial values, so that learning never stops."""
    for j in range(len(newton.variances)):
        newton.covariance[j, j] += share * (newton.variances[j] - newton.covariance[j, j])
