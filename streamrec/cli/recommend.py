from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.worker import (
    client_options,
    count_option,
    explain_option,
    filter_options,
)
from streamrec.cli.output import notice, print_json, print_table

if TYPE_CHECKING:
    from streamrec.client import Client


@click.command("recommend")
@click.argument("user", required=False)
@count_option
@option(
    "--rated",
    type=(str, float),
    multiple=True,
    metavar="ITEM RATING",
    help="A rating for this query alone, as for an anonymous visitor. Repeatable.",
)
@filter_options
@option("--include-seen", is_flag=True, help="Also list items that the user has rated or seen.")
@explain_option
@client_options
@json_option
def command(
    user: str | None,
    n: int,
    rated: tuple[tuple[str, float], ...],
    filters: dict[str, Any],
    include_seen: bool,
    explain: bool,
    client: "Client",
    as_json: bool,
) -> None:
    """Ask a worker for the best items for USER."""
    answer = client.recommend(
        user, n, ratings=dict(rated) or None, include_seen=include_seen, explain=explain, **filters
    )
    if as_json:
        print_json(answer)
        return
    if not answer.items:
        notice("Nothing to recommend: no item is left that is unseen and passes the filters.")
        return
    if answer.source == "trending":
        notice("With no history to go by, these are the trending items.")
    headers = ["Item", "Title", "Score", "Rating"]
    rows: list[list[object]] = [[one.item, one.title, one.score, one.rating] for one in answer]
    if explain:
        headers.append("Because of")
        for row, one in zip(rows, answer, strict=True):
            row.append("; ".join(reason.title or reason.item for reason in one.because or ()))
    print_table(headers, rows)
