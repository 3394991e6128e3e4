import subprocess
import sys
from pathlib import Path

import click

from streamrec.cli.main import main
from tests.cli.terminal import on_a_terminal
from tests.evaluation.streams import tastes, write_csv
from tests.services.processes import clean_environment

DOCS = Path(__file__).resolve().parents[2] / "docs"


def options():
    context = click.Context(main)
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        for one in getattr(command, "commands", {name: command}).values():
            yield from (declared for declared in one.params if isinstance(declared, click.Option))


def test_every_option_has_help_and_a_variable_named_after_it():
    for option in options():
        assert option.help, option
        if option.name not in ("user", "session", "item", "items", "text"):  # of a query
            assert option.envvar == "STREAMREC_" + option.opts[0][2:].upper().replace("-", "_")


def test_the_docs_name_every_option():
    manual = " ".join(page.read_text() for page in DOCS.glob("*.md"))
    words = set(manual.replace("`", " ").replace(",", " ").split())
    assert not {o.opts[0] for o in options() if not words & {*o.opts, *o.secondary_opts, o.envvar}}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "streamrec", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "polars", "kafka", "redis", "granian", "rich"}


def test_progress_goes_to_the_terminal_and_leaves_the_result_clean(tmp_path):
    rows = tastes()
    shown, terminal = on_a_terminal("evaluate", write_csv(tmp_path / "r.csv", rows), cwd=tmp_path)
    assert "Predicting, then learning" in terminal and f"of {len(rows):,}" in terminal
    assert shown.startswith(f"{len(rows):,} events") and "\x1b" not in shown


def test_a_kernel_cache_that_cannot_be_written_is_named_and_done_without(tmp_path):
    (tmp_path / "file").touch()  # no folder can be made in it, even by root
    program = (
        "from streamrec import ThinSVD as T; s = T(1); s.add_to_cell(0, 0, 2.0); print(s.shape)"
    )
    environment = clean_environment({"NUMBA_CACHE_DIR": tmp_path / "file" / "cache"})
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "(1, 1)\n")
    assert "NUMBA_CACHE_DIR" in done.stderr and "Traceback" not in done.stderr
