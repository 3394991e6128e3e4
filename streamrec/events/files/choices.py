"""What a user may say about a file to settle what the file leaves open."""

from dataclasses import dataclass, field
from typing import Literal

from streamrec.events.mapping import EventMapping

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True, kw_only=True)
class FileChoices:
    columns: str | None = None  # "user,item,rating,-" by position, or "user=Customer" by name
    item_columns: str | None = None  # likewise, for the item file
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    interactions: bool = False  # rows are views or purchases, not ratings
    skip_bad_rows: bool = False  # report them and go on, rather than stop
    mapping: EventMapping = field(default_factory=EventMapping)  # of the events, not the items
