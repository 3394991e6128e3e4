"""streamrec's lists beside its peers': the next item on four sets, Diginetica's published protocol,
and the next order."""

import sys
from functools import partial
from importlib.util import find_spec

import click
from threadpoolctl import threadpool_limits

from benchmarks.data import PUBLIC_SETS, SHOP_SETS
from benchmarks.ranking_peers import CHOICES, SASREC, SLOW, peer, settings_for
from benchmarks.ranking_report import SERVED, report, report_settings
from benchmarks.ranking_tasks import NEXT_CLICK, TARGETS, prepare
from benchmarks.tuning import best_settings
from streamrec.evaluation.rankers import Served


def peer_loss(name, task, activity, measure, **settings):
    score = measure({name: peer(name, activity, **settings)})[name]
    return -(score.mrr if task.protocol == NEXT_CLICK else score.ndcg)


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="A smoke run on the start of each stream.")
@click.option("--skip-slow", is_flag=True, help="Leave out ALS, item kNN and SASRec.")
@click.option("--alone", is_flag=True, help="Leave out every peer.")
@click.option(
    "--set",
    "sets",
    type=click.Choice([*PUBLIC_SETS, *SHOP_SETS]),
    multiple=True,
    help="Only this set; repeatable.",
)
@click.option("--tune", is_flag=True, help="Search the peers' settings again; can take hours.")
@click.option("--queries", default=5000, show_default=True, help="For the next item.")
def main(quick, skip_slow, alone, sets, tune, queries):
    left_out = set(SLOW if skip_slow else ())
    if not (alone or skip_slow or find_spec("torch")):
        print("SASRec is left out: it needs PyTorch, from the `sasrec` extra.\n")
        left_out.add(SASREC)
    results, settings, counts, sasrecs = {}, {}, {}, {}
    for task in TARGETS:
        if sets and task.data not in sets:
            continue
        activity, steps, measure = prepare(task, queries, quick)
        peers = {} if alone else settings_for(task)
        peers = {name: chosen for name, chosen in peers.items() if name not in left_out}
        results[task], settings[task], counts[task] = {}, peers, len(steps)
        for name in peers:
            with threadpool_limits(1, "blas"):  # as `implicit` asks
                if tune and name in CHOICES:
                    loss = partial(peer_loss, name, task, activity, measure)
                    peers[name] = best_settings(loss, CHOICES[name], peers[name])
                if name == SASREC and task.data in sasrecs:
                    ranker = sasrecs[task.data]
                else:
                    ranker = peer(name, activity, **peers[name])
                if name == SASREC:
                    sasrecs = {task.data: ranker}
                results[task] |= measure({name: ranker})
            print(f"{task}, {name}: {results[task][name][0]:.4g}", file=sys.stderr, flush=True)
        with threadpool_limits(1, "blas"):
            results[task] |= measure({SERVED: Served(activity)})
    report(results, counts)
    if not alone:
        report_settings(settings)


if __name__ == "__main__":
    main()
