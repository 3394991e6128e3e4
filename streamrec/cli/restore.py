"""`streamrec restore`."""

from pathlib import Path

import click

from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import json_option
from streamrec.cli.options.store import force_option, report_model, store_options
from streamrec.cli.output import progress


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@force_option
@store_options
@json_option
def command(file: Path, force: bool, store: StoreSettings, as_json: bool) -> None:
    """Put a backup in the store. The learner reads on from the backup's offsets."""
    from msgspec.structs import replace

    from streamrec.checkpoint.backup import read_backup
    from streamrec.learner.kept_erasures import kept_in
    from streamrec.learner.takeover import install, refuse_to_overwrite
    from streamrec.model.recommender import Recommender

    with open_store(store) as opened, progress(f"Restoring {file}"):
        header, snapshot = read_backup(file)
        model = Recommender.restore(snapshot)
        if not force:
            refuse_to_overwrite(opened, store)
        model.adopt(kept_in(store.data, header))
        header = install(opened, replace(header, fresh_start=None), model)
    report_model("Restored", header, model.counts(), as_json)
