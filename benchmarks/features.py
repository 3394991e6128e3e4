"""What each feature of the context and each parameter of the fold-in adds to prequential RMSE."""

import math
from concurrent.futures import ThreadPoolExecutor

import click
import numpy as np

from benchmarks import data
from benchmarks.changing import changing
from benchmarks.table import print_table
from streamrec import Recommender
from streamrec.events.batch import Kind
from streamrec.events.columns import concatenate
from streamrec.model.storage.upgrade import leaves
from streamrec.model.storage.weights import Context, FoldInWeights

WORTH_KEEPING = 0.0003
# The value at which a parameter has no effect, where that is not 0.
NO_EFFECT = {"ageing": -30.0, "terms.fit": 1.0, "terms.correction": 1.0, "terms.filters": 1.0}
NO_PRIOR = -30.0


def streams():
    public = {name: data.public(name) for name in data.PUBLIC_SETS}
    return {
        **public,
        **{
            f"{name}, described": concatenate([data.catalogue(name), public[name]])
            for name in public
        },
        "planted": data.planted(),
        "noise": data.noise(),
        "long-tailed": data.long_tailed(200_000),
        "reshuffled": changing("tastes reshuffled", 100_000, 100_000),
    }


def leave_out(model, group, name):
    """Hold a weight where it has no effect."""
    learner, learned = model._learner, model._model.learned
    weights, newton = (
        (learned.context, learner.context_newton)
        if group == "context"
        else (learned.fold_in, learner.tuning.newton)
    )
    at = names(type(weights)).index(name)
    is_prior = name.startswith("priors.") and not name.endswith("tilt")
    value = NO_PRIOR if is_prior else NO_EFFECT.get(name, 0.0)
    weights.numbers()[at] = newton.least[at] = newton.most[at] = value
    newton.variances[at] = newton.covariance[at, at] = 0


def names(weights):
    return [path.rstrip(".") for path in leaves(weights.dtype)]


def rmse(events, without=()):
    model = Recommender()
    for group, name in without:
        leave_out(model, group, name)
    errors = (model.prequential(events)["rating"] - events.values)[events.kinds == Kind.RATE]
    return math.sqrt(np.mean(errors**2))


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on small inputs.")
def main(quick):
    sets = {name: data.first(s, 20_000) if quick else s for name, s in streams().items()}
    whole = [rmse(events) for events in sets.values()]

    def row(weight):
        rises = [
            rmse(events, [weight]) - base for events, base in zip(sets.values(), whole, strict=True)
        ]
        verdict = "keep" if max(rises) >= WORTH_KEEPING else "**adds nothing**"
        return [" ".join(weight), *(f"{rise:+.4f}" for rise in rises), verdict]

    weights = [("context", name) for name in names(Context)]
    weights += [("fold-in", name) for name in names(FoldInWeights)]
    with ThreadPoolExecutor(2) as threads:
        print_table(["Without", *sets, ""], threads.map(row, weights), "The rise in RMSE")


if __name__ == "__main__":
    main()
