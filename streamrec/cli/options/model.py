"""The options that shape a model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from streamrec.cli.options.declaring import option, option_group

if TYPE_CHECKING:
    from streamrec.model.settings import ModelSettings


@dataclass(frozen=True)
class GivenSettings:
    """Only the settings that the user gave, so that a stored model keeps the others."""

    values: dict[str, Any]  # by ModelSettings field; `scale` is None after `--scale any`

    def over(self, base: "ModelSettings | None" = None) -> "ModelSettings":
        """`base`, or the defaults, with the given settings laid over it."""
        from msgspec.structs import asdict

        from streamrec.model.settings import ModelSettings

        return ModelSettings(**asdict(base or ModelSettings()) | self.values)


def _given(activity_rank: int | None, taste_rank: int | None, scale: str | None) -> GivenSettings:
    ranks = {"activity_rank": activity_rank, "taste_rank": taste_rank}
    values: dict[str, Any] = {name: rank for name, rank in ranks.items() if rank is not None}
    if scale is not None:
        values["scale"] = parse_scale(scale)
    given = GivenSettings(values)
    given.over()  # refuse bad values before any work starts
    return given


def parse_scale(text: str) -> tuple[float, float] | None:
    if text == "any":
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise click.BadParameter(
            f"write the lowest and highest rating, such as 1:5, not {text!r}", param_hint="--scale"
        ) from None
    return low, high


# The command receives `given_settings: GivenSettings`.
model_options = option_group(
    "given_settings",
    _given,
    option(
        "--scale",
        metavar="LOW:HIGH",
        help="Reject ratings outside this range, such as 1:5. A new model takes `any`.",
    ),
    option(
        "--activity-rank",
        type=int,
        help="Rank of the SVD of who rated what; 0 leaves it out. A new model takes 16.",
    ),
    option(
        "--taste-rank",
        type=int,
        help="Rank of the SVD of the ratings' residuals; 0 leaves it out. A new model takes 8.",
    ),
)
