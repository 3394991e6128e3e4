"""A ratings file and its item file as one stream, for the commands that study a file."""

from typing import TYPE_CHECKING

from streamrec.cli.options.file import load_events, load_items
from streamrec.events.files.choices import FileChoices

if TYPE_CHECKING:
    from streamrec.events.batch import EventBatch
    from streamrec.events.fields import Scale


def load_stream(
    file: str, items_file: str | None, choices: FileChoices, scale: "Scale | None" = None
) -> "EventBatch":
    """The catalogue, if there is one, and then the file's events in time order."""
    from streamrec.events.studying import among_users

    items = load_items(items_file, choices) if items_file else None
    return among_users(load_events(file, choices, scale, items))
