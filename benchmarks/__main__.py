"""Run the benchmarks, each in a process of its own, one after another."""

import subprocess
import sys

import click

NAMES = [
    "learning",
    "top_n",
    "rules",
    "export",
    "drain",
    "freshness",
    "serving",
    "files",
    "methods",
    "accuracy",
    "features",
    "ranking",
    "together",
    "drift",
]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--quick", is_flag=True, help="A smoke run on small inputs.")
def main(names, quick):
    for name in names or NAMES:
        print(f"## {name}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *["--quick"] * quick]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
