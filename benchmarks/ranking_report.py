"""The ranking benchmark's tables."""

import math
from typing import NamedTuple

from benchmarks.ranking_tasks import LEADS, NEXT_CLICK, NEXT_ITEM, NEXT_ORDER, TARGETS, UNRATED
from benchmarks.table import measured_verdict, print_table, ratio

SERVED = "streamrec"
_TITLES = {
    NEXT_ITEM: "The next item: NDCG@10",
    UNRATED: "The next item, with each rating as an interaction: NDCG@10",
    NEXT_CLICK: "Diginetica's published protocol: 20 items, seen ones too",
    NEXT_ORDER: "The next order: NDCG@10, seen items too",
}
# Wang and others, 2020. It is quoted, not run.
_PUBLISHED = ["GCE-GNN, as published", "54.2", "19.0"]
_PUBLISHED_NOTE = (
    "GCE-GNN's figures are for all 60,858 cases, and it learns no test visit. "
    "Every other method goes on learning during the test.\n"
)


class _Column(NamedTuple):
    header: str
    task: tuple
    field: str
    digits: int


def report(results, counts):
    """`results` has each task's scores by method, and `counts` its number of queries."""
    for protocol, title in _TITLES.items():
        tasks = [task for task in results if task.protocol == protocol]
        if not tasks:
            continue
        if protocol == NEXT_CLICK:
            headers = {"hit_rate": "Hit rate, %", "mrr": "MRR, %"}
            columns = [_Column(header, tasks[0], field, 2) for field, header in headers.items()]
        else:
            columns = [_Column(task.data, task, "ndcg", 4) for task in tasks]
        cells = [_cells(column, results[column.task]) for column in columns]
        rows = [[label, *(column[label] for column in cells)] for label in cells[0]]
        rows.append(["Queries", *(counts[column.task] for column in columns)])
        if protocol == NEXT_CLICK:
            rows.insert(0, _PUBLISHED)
        print_table(["Method", *(column.header for column in columns)], rows, title)
        if protocol == NEXT_CLICK:
            print(_PUBLISHED_NOTE)
    tens = {task: scores for task, scores in results.items() if task.protocol != NEXT_CLICK}
    _print_each(tens, lambda s: f"{s.hit_rate:.1%} / {s.coverage:.1%}", "Hit rate / coverage")
    _print_each(results, lambda score: f"{score.seconds:.1f}", "Seconds, with training")


def report_settings(settings):
    rows = [
        [str(task), name, ", ".join(f"{key} {value}" for key, value in chosen.items())]
        for task, peers in settings.items()
        for name, chosen in peers.items()
        if chosen
    ]
    print_table(["Task", "Peer", "Settings"], rows, "The peers' settings")


def _cells(column, scores):
    """One column, by the label of each row."""
    _, task, field, digits = column
    figures = {
        name: (getattr(score, field), getattr(score, f"{field}_error"))
        for name, score in scores.items()
    }
    cells = {name: f"{v:.{digits}f} ± {e:.{digits}f}" for name, (v, e) in figures.items()}
    value, error = figures.pop(SERVED)
    for label, target in zip(("Required", "Goal"), TARGETS[task].get(field, ()), strict=False):
        cells[label] = f"{target:.{digits - 1}f}, {measured_verdict(value - target, error)}"
    if figures:
        (best, best_error), lead = max(figures.values()), LEADS.get(task, 1)
        cells["streamrec / best peer"] = ratio(value / best) if best else None
        # The errors are added as if independent, which overstates that of the difference.
        verdict = measured_verdict(value - lead * best, math.hypot(error, lead * best_error))
        cells["Target lead"] = f"{lead}×, {verdict}"
    return cells


def _print_each(results, cell, title):
    names = dict.fromkeys(name for scores in results.values() for name in scores)
    rows = [
        [name, *(cell(scores[name]) if name in scores else None for scores in results.values())]
        for name in sorted(names, key=lambda name: name == SERVED)
    ]
    print_table(["Method", *map(str, results)], rows, title)
