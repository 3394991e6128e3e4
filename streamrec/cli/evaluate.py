"""`streamrec evaluate`: how well streamrec and the classic methods do on a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.evaluate_lists import print_lists, score_lists
from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.file import file_options, input_file, items_option
from streamrec.cli.options.model import GivenSettings, model_options
from streamrec.cli.output import notice, print_json, print_line, print_table, progress
from streamrec.cli.stream_file import load_stream
from streamrec.errors import InvalidInput
from streamrec.evaluation.methods.registry import CLASSIC, SERVED, STREAMING, single_methods
from streamrec.events.files.choices import FileChoices

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch

_DEFAULT_HOLDOUT = 0.2
_PROTOCOLS = {
    "prequential": "Prequential: {scored:,} ratings, each predicted and then learned",
    "holdout": "Holdout: {scored:,} ratings held out at random (share {holdout:g}, seed {seed})",
    "test": "Test file: {scored:,} ratings, none of them learned",
}


@click.command("evaluate")
@click.argument("file", type=input_file)
@option("--test", "test_file", type=input_file, help="Learn FILE, then score this file's ratings.")
@option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    is_flag=False,
    flag_value=_DEFAULT_HOLDOUT,
    metavar="[SHARE]",
    help=f"Score a random share of the ratings ({_DEFAULT_HOLDOUT} if not said); learn the rest.",
)
@option("--seed", type=click.IntRange(0), default=0, help="For the holdout and ranking samples.")
@option(
    "--method",
    "methods",
    type=click.Choice([SERVED, *CLASSIC, "all"]),
    multiple=True,
    metavar="NAME",
    help=f"Repeatable: {', '.join([SERVED, *CLASSIC])} or all. By default, streamrec and baseline.",
)
@option("--ranking", is_flag=True, help="Also score top-10 lists, beside simple live methods.")
@option(
    "--orders/--no-orders",
    default=None,
    help="Whether a user's interactions with one timestamp are an order, so that lists are also "
    "scored against the next order. By default the file decides.",
)
@option("--queries", type=click.IntRange(1), default=5000, help="How many lists to score at most.")
@option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the errors in this .png, .svg or .pdf file.",
)
@items_option
@file_options
@model_options
@json_option
def command(
    file: str,
    test_file: str | None,
    holdout: float | None,
    seed: int,
    methods: tuple[str, ...],
    ranking: bool,
    orders: bool | None,
    queries: int,
    plot: Path | None,
    items_file: str | None,
    file_choices: FileChoices,
    given_settings: GivenSettings,
    as_json: bool,
) -> None:
    """Measure streamrec and the classic methods on a ratings file.

    By default each rating is predicted and then learned, in time order. The classic methods other
    than mean and baseline learn a whole set at once, so with one of them every method is scored
    on --test or on a --holdout split.
    """
    from streamrec.evaluation.plot import new_figure, save_plot
    from streamrec.evaluation.prequential import prequential
    from streamrec.evaluation.split import on_holdout, on_test
    from streamrec.events.batch import Kind

    if test_file and holdout:
        raise click.UsageError("give --test or --holdout, not both")
    figure = new_figure(plot) if plot else None
    settings = given_settings.over()
    events = load_stream(file, items_file, file_choices, settings.scale)
    result = _summary(events)
    needs_ratings = bool(test_file or holdout or plot or set(methods) - {SERVED})
    report = None
    if (events.kinds == Kind.RATE).any():
        names = _chosen(methods, events)
        if not (test_file or holdout or set(names) <= set(STREAMING)):
            notice("Not every method can learn a rating at a time, so all run on a holdout split.")
            holdout = _DEFAULT_HOLDOUT
        if test_file:
            test = load_stream(test_file, None, file_choices, settings.scale)
            report = on_test(events, test, names, settings, progress)
        elif holdout:
            report = on_holdout(events, names, holdout, seed, settings, progress)
            result |= {"holdout": holdout, "seed": seed}
        else:
            report = prequential(events, names, settings, progress)
        result |= {"protocol": report.protocol, "scored": len(report.actual)}
        result["methods"] = {name: score._asdict() for name, score in report.scores().items()}
    elif needs_ratings:
        raise InvalidInput(f"{file} has no ratings to predict; score it with --ranking alone")
    if ranking or orders or not report:
        result |= score_lists(events, orders, queries, seed, settings)
    (print_json if as_json else _print)(result)
    if plot and figure and report:
        save_plot(figure, report, _PROTOCOLS[report.protocol].format(**result), plot)


def _summary(events: "EventBatch") -> dict[str, Any]:
    from itertools import compress

    from streamrec.events.batch import Kind

    acted = (events.kinds != Kind.ITEM).tolist()
    return {
        "events": sum(acted),
        "users": len(set(events.users) - {""}),
        "items": len(set(compress(events.items, acted)) - {""}),
        "methods": {},
    }


def _chosen(methods: tuple[str, ...], events: "EventBatch") -> list[str]:
    tagged = any(said.tags for said in events.descriptions.values())
    if "content" in methods and not tagged:
        raise InvalidInput("the content method needs item tags: give an item file with --items")
    if "all" not in methods:
        return list(dict.fromkeys(methods or ("baseline", SERVED)))
    if not tagged:
        notice("The content method is left out: it needs an item file with tags (--items).")
    return [*single_methods(tagged), "blend", SERVED]


def _print(result: dict[str, Any]) -> None:
    print_line("{events:,} events, {users:,} users, {items:,} items".format(**result))
    if result["methods"]:
        print_line()
        rows = [
            (name, f"{score['rmse']:.4f}", f"{score['mae']:.4f}", score["seconds"])
            for name, score in result["methods"].items()
        ]
        title = _PROTOCOLS[result["protocol"]].format(**result)
        print_table(("Method", "RMSE", "MAE", "Seconds"), rows, title)
    if served := result["methods"].get(SERVED):
        print_line(f"streamrec's 90% interval held {served['interval_coverage']:.1%} of them.")
    print_lists(result)
