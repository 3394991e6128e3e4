"""How commands declare options, so that each one has its STREAMREC_ environment variable."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def option(flag: str, *declarations: str, **settings: Any) -> Decorator:
    """`click.option`, with `--some-name` also read from STREAMREC_SOME_NAME."""
    variable = "STREAMREC_" + flag.split("/")[0].lstrip("-").replace("-", "_").upper()
    settings.setdefault("show_default", True)
    return click.option(flag, *declarations, envvar=variable, show_envvar=True, **settings)


def option_group(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Declare options whose values reach the command as one argument, `name=build(**values)`.

    The parameters of `build` name the values that it takes.
    """
    taken = list(inspect.signature(build).parameters)

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in taken})
            return command(**values, **{name: built})

        decorated: Callable[..., Any] = gathered
        for declare in reversed(options):
            decorated = declare(decorated)
        return decorated

    return decorate


json_option = option(
    "--json", "as_json", is_flag=True, help="Print one JSON object on standard output."
)
