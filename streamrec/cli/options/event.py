"""The options that map a shop's own messages onto events."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from streamrec.cli.options.declaring import option, option_group

if TYPE_CHECKING:
    from streamrec.events.mapping import EventMapping


def _mapping(fields: Sequence[str], event_types: Sequence[str]) -> "EventMapping":
    from streamrec.events.mapping import EventMapping

    return EventMapping.parse(fields, event_types)


# The command receives `mapping: EventMapping`.
event_options = option_group(
    "mapping",
    _mapping,
    option(
        "--field",
        "fields",
        multiple=True,
        metavar="NAME=PATH",
        help="Where your messages hold a field, such as user=payload.userId or, for one of your "
        "types, 'order:items=lines.*.sku'. Repeatable.",
    ),
    option(
        "--event-type",
        "event_types",
        multiple=True,
        metavar="YOURS=TYPE",
        help="What one of your event types means, such as review=rate, order=purchase "
        "or '*=ignore' for all others. Repeatable.",
    ),
)
