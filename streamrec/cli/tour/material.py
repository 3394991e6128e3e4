"""What the demo streams: a user's files, or generated ratings."""

import time
from dataclasses import dataclass
from typing import Any

from streamrec.cli.options.file import load_events, load_items
from streamrec.cli.options.model import GivenSettings
from streamrec.events.batch import EventBatch
from streamrec.events.columns import batch_from_events, slice_batch
from streamrec.events.files.choices import FileChoices
from streamrec.events.generated import SCALE, generate

_KEPT_FOR_LATER = 0.25  # of the generated ratings


@dataclass(frozen=True)
class Material:
    file: str | None  # None when the ratings are generated
    catalogue: EventBatch
    events: EventBatch
    later: EventBatch  # trickles in while the demo serves on, so that the console moves
    settings: dict[str, Any]  # of the model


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
