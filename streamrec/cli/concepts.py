"""`streamrec concepts`: the spectrum of a ratings file, and the items behind it."""

from typing import TYPE_CHECKING

import click

from streamrec.cli.options.declaring import json_option, option
from streamrec.cli.options.file import file_options, input_file, items_option
from streamrec.cli.output import print_json, print_line, print_table, progress
from streamrec.cli.stream_file import load_stream
from streamrec.events.files.choices import FileChoices

if TYPE_CHECKING:
    from streamrec.evaluation.concepts import Matrix, Spectrum
    from streamrec.model.results import SimilarItem

_BAR_WIDTH = 30


@click.command("concepts")
@click.argument("file", type=input_file)
@option(
    "--matrix",
    type=click.Choice(["ratings", "activity", "taste"]),
    help="The cells: the ratings (the default, if there are any), 1 for each rating or "
    "interaction, or the ratings less their baseline.",
)
@option("--centre", is_flag=True, help="Subtract the mean user first, which makes it PCA.")
@option("--rank", type=click.IntRange(1, 256), default=10, help="How many concepts to find.")
@option("--poles", type=click.IntRange(1), default=5, help="Items at each end of a concept.")
@option(
    "--energy",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.9,
    help="The share of the energy that the suggested rank should keep.",
)
@items_option
@file_options
@json_option
def command(
    file: str,
    matrix: "Matrix | None",
    centre: bool,
    rank: int,
    poles: int,
    energy: float,
    items_file: str | None,
    file_choices: FileChoices,
    as_json: bool,
) -> None:
    """Show a file's singular values, a rank, and each concept's items.

    With --items the items are listed by title.
    """
    from streamrec.evaluation.concepts import find_concepts
    from streamrec.events.batch import Kind

    events = load_stream(file, items_file, file_choices)
    matrix = matrix or ("ratings" if (events.kinds == Kind.RATE).any() else "activity")
    with progress("Finding concepts"):
        spectrum = find_concepts(events, matrix, rank, poles, energy, centre)
    if as_json:
        print_json(spectrum)
    else:
        _print_spectrum(spectrum, matrix, energy)
        _print_poles(spectrum)


def _print_spectrum(spectrum: "Spectrum", matrix: str, energy: float) -> None:
    largest = spectrum.singular_values[0]
    print_table(
        ("Concept", "Singular value", "Energy", "Kept", ""),
        [
            (
                at + 1,
                concept.singular_value,
                f"{concept.energy:.1%}",
                f"{spectrum.energy_kept[at]:.1%}",
                "#" * round(_BAR_WIDTH * concept.singular_value / largest),
            )
            for at, concept in enumerate(spectrum.concepts)
        ],
        f"The {matrix} matrix: {spectrum.users:,} users, {spectrum.items:,} items",
    )
    why = {
        "energy": f"the least that keeps {energy:.0%} of the energy",
        "elbow": f"the spectrum's elbow; these concepts keep less than {energy:.0%} of the energy",
    }
    print_line()
    print_line(f"Suggested rank: {spectrum.suggested_rank} ({why[spectrum.suggested_by]})")


def _print_poles(spectrum: "Spectrum") -> None:
    for number, concept in enumerate(spectrum.concepts, 1):
        print_line()
        print_table(
            ("Loading", "Item"),
            [_row(item) for item in concept.positive + concept.negative[::-1]],
            f"Concept {number}",
        )


def _row(item: "SimilarItem") -> tuple[str, str]:
    return f"{item.score:+.3f}", item.title or item.item
