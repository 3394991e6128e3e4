"""The `streamrec` command.

A subcommand is the `command` of a module beside this one, or follows from a query in `api.py`.
"""

from importlib import import_module
from typing import Any

import click

from streamrec.errors import StreamrecError

_MODULES = {
    "demo": "demo",
    "up": "up",
    "learn": "learn",
    "serve": "serve",
    "publish": "publish",
    "evaluate": "evaluate",
    "concepts": "concepts",
    "import": "import_history",
    "export": "export",
    "backup": "backup",
    "restore": "restore",
    "rebuild": "rebuild",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from streamrec.cli.queries import NAMES

        return list(dict.fromkeys([*_MODULES, *NAMES]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            from streamrec.cli.queries import NAMES, command_for

            return command_for(cmd_name) if cmd_name in NAMES else None
        command: click.Command = import_module(f"streamrec.cli.{_MODULES[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StreamrecError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamrec")
def main() -> None:
    """A streaming recommender: a rating changes the next answer within milliseconds.

    Start with `streamrec demo`, which needs no server and no data.
    """
