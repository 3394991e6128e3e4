"""A command for each query that `api.py` declares."""

from typing import TYPE_CHECKING, Any

import click

from streamrec.api import QUERIES
from streamrec.cli.answers import print_answer
from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.query import QueryCommand, query_options, read_query
from streamrec.cli.options.worker import client_options
from streamrec.cli.output import print_json

if TYPE_CHECKING:
    from streamrec.client import Client

NAMES = [name for name, declared in QUERIES.items() if declared.route is None]


def command_for(name: str) -> click.Command:
    declared = QUERIES[name]

    @click.command(name, cls=QueryCommand, help=declared.query.__doc__)
    @query_options(declared.query, declared.arguments)
    @client_options
    @json_option
    def command(client: "Client", as_json: bool, **values: Any) -> None:
        answer = client.ask(name, **read_query(declared.query, values))
        (print_json if as_json else print_answer)(answer)

    return command
