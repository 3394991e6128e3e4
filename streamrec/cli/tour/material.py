"""What the demo streams: a user's files, generated ratings, or a generated shop."""

import time
from dataclasses import dataclass
from typing import Any

from streamrec.cli.options.file import load_events, load_items
from streamrec.cli.options.model import GivenSettings
from streamrec.events.batch import EventBatch
from streamrec.events.columns import batch_from_events, slice_batch
from streamrec.events.files.choices import FileChoices
from streamrec.events.generated import SCALE, generate
from streamrec.events.generated_shop import generate_shop
from streamrec.events.schema import check_event

_KEPT_FOR_LATER = 0.25  # of the generated ratings


@dataclass(frozen=True)
class Material:
    file: str | None  # None when the ratings are generated
    catalogue: EventBatch
    events: EventBatch
    later: EventBatch  # trickles in while the demo serves on, so that the console moves
    settings: dict[str, Any]  # of the model
    is_shop: bool = False


def shop_material(given: GivenSettings) -> Material:
    nothing = batch_from_events([])
    midnight = time.time() // 86_400 * 86_400  # so that every run shows the same lists
    events = batch_from_events([check_event(one) for one in generate_shop(end=midnight)])
    return Material(None, nothing, events, nothing, given.values, is_shop=True)


def load_material(
    file: str | None, items_file: str | None, choices: FileChoices, given: GivenSettings
) -> Material:
    nothing = batch_from_events([])
    if file is not None:
        catalogue = load_items(items_file, choices) if items_file else nothing
        events = load_events(file, choices, given.over().scale)
        return Material(file, catalogue, events, nothing, given.values)

    stream = generate(end=time.time())
    count = len(stream.ratings)
    first = round(count * (1 - _KEPT_FOR_LATER))
    now, later = slice_batch(stream.ratings, 0, first), slice_batch(stream.ratings, first, count)
    now.timestamps[:] += later.timestamps[-1] - now.timestamps[-1]
    later.timestamps[:] = float("nan")
    return Material(None, stream.catalogue, now, later, {"scale": SCALE} | given.values)
