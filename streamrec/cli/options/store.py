"""The options that choose the store. `store_options` gives a command `store: StoreSettings`."""

from typing import TYPE_CHECKING

from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import option, option_group
from streamrec.cli.options.log import data_folder, data_option
from streamrec.cli.output import print_json, print_line

if TYPE_CHECKING:
    from streamrec.checkpoint.header import Header
    from streamrec.model.results import Counts


def _settings(redis: str | None, model: str) -> StoreSettings:
    return StoreSettings(redis, data_folder(), model)


store_options = option_group(
    "store",
    _settings,
    option(
        "--redis",
        metavar="URL",
        help="redis://HOST:PORT, redis+sentinel://HOST:PORT,.../SERVICE or "
        "redis+cluster://HOST:PORT,...; rediss for TLS. With a password, prefer the variable.",
    ),
    data_option,
    option("--model", default="default", help="The model's name in the store."),
)

force_option = option("--force", is_flag=True, help="Replace a model that is already there.")


def report_model(
    verb: str, header: "Header", counts: "Counts | None", as_json: bool, skipped: int | None = None
) -> None:
    """Say what a command has put in the store, or taken from it."""
    figures = {"events": header.events}
    if counts is not None:
        figures |= {"ratings": counts.ratings, "users": counts.users, "items": counts.items}
    if skipped is not None:
        figures["skipped"] = skipped
    if as_json:
        print_json({"version": str(header.version), **figures, "offsets": header.offsets})
    else:
        listed = ", ".join(f"{count:,} {name}" for name, count in figures.items())
        print_line(f"{verb} version {header.version}: {listed}.")
