"""`streamrec backup`."""

from collections.abc import Iterator
from pathlib import Path

import click

from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.store import report_model, store_options
from streamrec.cli.output import progress
from streamrec.errors import StreamrecError


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@option("--url", help="Take it from the worker at this address, not from the store.")
@option("--api-key", help="The worker's key. Prefer the variable: arguments show in `ps`.")
@store_options
@json_option
def command(
    file: Path, url: str | None, api_key: str | None, store: StoreSettings, as_json: bool
) -> None:
    """Write the model and its offsets to one file. Learners and workers carry on."""
    from streamrec.checkpoint.backup import write_backup

    with progress(f"Writing {file}"):
        header = write_backup(file, _from_worker(url, api_key) if url else _from_store(store))
    report_model("Backed up", header, None, as_json)


def _from_store(settings: StoreSettings) -> Iterator[bytes]:
    from streamrec.checkpoint.backup import backup_chunks
    from streamrec.learner.takeover import load_whole, whole_state

    with open_store(settings) as store:
        try:
            loaded = load_whole(store, settings)
        except StreamrecError as error:
            raise StreamrecError(
                f"{str(error).rstrip('.')}. A running worker has a copy: name it with --url."
            ) from None
    header, snapshot = loaded.header, whole_state(loaded.model)
    del loaded
    yield from backup_chunks(header, snapshot)


def _from_worker(url: str, api_key: str | None) -> Iterator[bytes]:
    from streamrec.client import Client

    yield from Client(url, api_key).backup()
