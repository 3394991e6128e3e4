from typing import TYPE_CHECKING

import click

from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.worker import client_options, explain_option
from streamrec.cli.output import print_json, print_line, print_table

if TYPE_CHECKING:
    from streamrec.client import Client


@click.command("predict")
@click.argument("user")
@click.argument("item")
@explain_option
@client_options
@json_option
def command(user: str, item: str, explain: bool, client: "Client", as_json: bool) -> None:
    """Ask a worker what rating USER would give ITEM."""
    answer = client.predict(user, item, explain=explain)
    if as_json:
        print_json(answer)
        return
    known = {"user": answer.known_user, "item": answer.known_item}
    notes = [f"baseline {answer.baseline:.2f}"]
    notes += [f"unknown {what}" for what, is_known in known.items() if not is_known]
    print_line(f"{answer.rating:.2f} ± {answer.std:.2f} ({', '.join(notes)})")
    if answer.because:
        print_line()
        rows = [(one.item, one.title, one.rating, one.contribution) for one in answer.because]
        print_table(["Item", "Title", "Rating", "Contribution"], rows, title="Because of")
