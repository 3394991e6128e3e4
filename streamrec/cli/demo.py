"""`streamrec demo`: ratings through the whole pipeline, in a place of their own."""

from contextlib import suppress

import click
from click.core import ParameterSource

from streamrec.checkpoint.settings import StoreSettings
from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.file import file_options, input_file, items_option
from streamrec.cli.options.log import log_options
from streamrec.cli.options.model import GivenSettings, model_options
from streamrec.cli.options.store import store_options
from streamrec.cli.options.worker import worker_options
from streamrec.events.files.choices import FileChoices
from streamrec.log.settings import LogSettings
from streamrec.signals import interrupt_on_sigterm
from streamrec.worker.settings import WorkerSettings


@click.command("demo")
@click.argument("file", type=input_file, required=False)
@items_option
@option("--shop", is_flag=True, help="Generate a shop's orders, and show the list of each page.")
@option("--exit", "then_exit", is_flag=True, help="Stop after the results instead of serving on.")
@json_option
@file_options
@model_options
@worker_options
@log_options
@store_options
def command(
    file: str | None,
    items_file: str | None,
    shop: bool,
    then_exit: bool,
    as_json: bool,
    file_choices: FileChoices,
    given_settings: GivenSettings,
    worker: WorkerSettings,
    log: LogSettings,
    store: StoreSettings,
) -> None:
    """Stream ratings through a learner and a worker, and show what they make of them.

    With no FILE the ratings are generated. The demo keeps to a temporary folder or, with --kafka
    and --redis, to a new topic and model. Only --data, --topic and --model typed on its command
    line send it elsewhere; their variables do not.
    """
    from streamrec.cli.tour.material import load_material, shop_material
    from streamrec.cli.tour.place import own_place, own_port
    from streamrec.cli.tour.run import run_demo

    if items_file and not file:
        raise click.UsageError("--items describes the items of a FILE of ratings; give both.")
    if shop and file:
        raise click.UsageError("--shop generates its own orders; leave out the FILE.")
    context = click.get_current_context()
    sources = {name: context.get_parameter_source(name) for name in context.params | {"data": 0}}
    typed = {name for name, source in sources.items() if source is ParameterSource.COMMANDLINE}
    if sources["port"] is ParameterSource.DEFAULT:
        worker = own_port(worker, then_exit)

    interrupt_on_sigterm()  # so that the folder is removed
    with suppress(*[] if then_exit else [KeyboardInterrupt]):
        if shop:
            material = shop_material(given_settings)
        else:
            material = load_material(file, items_file, file_choices, given_settings)
        with own_place(log, store, typed) as (log, store):
            run_demo(material, log, store, worker, as_json=as_json, serve_on=not then_exit)
