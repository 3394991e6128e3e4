"""Options that follow from the fields of a query in `api.py`, and the query that they spell."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click
import msgspec

from streamrec.api import Query
from streamrec.cli.options.declaring import Decorator, option
from streamrec.errors import InvalidInput
from streamrec.events.fields import ACTIONS
from streamrec.parameters import Form, Parameter, QueryDecoder, parameters_of

_FLAGS = {"n": ("--n", "-n"), "tags": ("--tag", "--tags")}
# What a query is about has no variable: STREAMREC_ITEMS, for one, names a file for `publish`.
_SUBJECTS = ("user", "session", "item", "items", "text")
_ARGUMENT = "_argument"  # ends the name of a field's value where it is given by position
_SETTINGS: dict[Form, dict[str, Any]] = {
    Form.TEXT: {},
    Form.NUMBER: {"type": int},
    Form.FLAG: {"is_flag": True},
    Form.LIST: {"multiple": True},
    Form.JSON: {"metavar": "JSON"},
    Form.FLAG_OR_WORDS: {"multiple": True, "metavar": f"[{'|'.join(ACTIONS)}]"},
}
_rated_option = option(
    "--rated",
    type=(str, float),
    multiple=True,
    metavar="ITEM RATING",
    help="One of --ratings. Repeatable.",
)


class QueryCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--include-seen` takes the next word only if that is a value, and not a user."""
        spelt = list(args)
        for at, (word, following) in enumerate(zip(args, [*args[1:], ""], strict=False)):
            is_value = not {*ACTIONS, "true", "false"}.isdisjoint(following.split(","))
            if word == "--include-seen" and not (is_value or following.startswith("[")):
                spelt[at] += "=true"
        return super().parse_args(ctx, spelt)


def query_options(query_type: type[Query], arguments: tuple[str, ...] = ()) -> Decorator:
    """An option for each field, and for `arguments` a position too. See `read_query`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        parameters = sorted(parameters_of(query_type), key=lambda one: one.name not in _SUBJECTS)
        declarations = [_argument(one) for one in parameters if one.name in arguments]
        declarations += [declare for one in parameters for declare in _options(one)]
        for declare in reversed(declarations):
            command = declare(command)
        return command

    return decorate


def read_query(query_type: type[Query], values: Mapping[str, Any]) -> dict[str, Any]:
    """The checked fields that a command was given, as keyword arguments for a client or model."""
    try:
        query = QueryDecoder(query_type).from_pairs(_pairs(values))
        given: dict[str, Any] = msgspec.to_builtins(query)
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    return given


def _argument(parameter: Parameter) -> Decorator:
    is_list, shown = parameter.form is Form.LIST, parameter.name.upper()
    if is_list:
        shown += "..."
    return click.argument(
        parameter.name + _ARGUMENT,
        required=False,  # the option may stand in for it
        nargs=-1 if is_list else 1,
        metavar=shown if parameter.required else f"[{shown}]",
    )


def _options(parameter: Parameter) -> Iterator[Decorator]:
    name, settings = parameter.name, dict(_SETTINGS[parameter.form])
    if parameter.form is Form.NUMBER:
        settings["default"] = parameter.default
    declare = click.option if name in _SUBJECTS else option
    flags = _FLAGS.get(name, (f"--{name.replace('_', '-')}",))
    about = parameter.about + (" Repeatable." if "multiple" in settings else "")
    yield declare(*flags, name, help=about, **settings)
    if name == "ratings":
        yield _rated_option


def _pairs(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if name == "rated":
            if value:
                yield "ratings", json.dumps(dict(value))
        elif value is not None:
            for one in value if isinstance(value, tuple) else [value]:
                yield name.removesuffix(_ARGUMENT), str(one)
