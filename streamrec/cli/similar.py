from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.worker import client_options, count_option, filter_options
from streamrec.cli.output import notice, print_json, print_table

if TYPE_CHECKING:
    from streamrec.client import Client


@click.command("similar")
@click.argument("item")
@count_option
@filter_options
@client_options
@json_option
def command(item: str, n: int, filters: dict[str, Any], client: "Client", as_json: bool) -> None:
    """Ask a worker for the items most like ITEM."""
    answer = client.similar(item, n, **filters)
    if as_json:
        print_json(answer)
    elif answer.items:
        print_table(["Item", "Title", "Score"], [(x.item, x.title, x.score) for x in answer])
    else:
        notice("No similar items: the item is unknown, or no other passes the filters.")
