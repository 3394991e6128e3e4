"""The values of events in JSON, as types that msgspec can check and describe."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta

from streamrec.events.fields import ACTIONS
from streamrec.events.limits import (
    MAX_ATTRIBUTES,
    MAX_ID_LENGTH,
    MAX_ORDER_ITEMS,
    MAX_TAG_LENGTH,
    MAX_TAGS,
    MAX_TITLE_LENGTH,
    MAX_WEIGHT,
)

TextId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Id = TextId | int
Order = Annotated[list[Id], Meta(min_length=1, max_length=MAX_ORDER_ITEMS)]
Action: Any = Literal[tuple(ACTIONS)]
Weight = Annotated[float, Meta(gt=0, le=MAX_WEIGHT)]
Timestamp = Annotated[float | str, Meta(description="Epoch seconds or milliseconds, or ISO 8601.")]
Title = Annotated[str, Meta(max_length=MAX_TITLE_LENGTH)]
Tags = Annotated[list[Annotated[str, Meta(max_length=MAX_TAG_LENGTH)]], Meta(max_length=MAX_TAGS)]
AttributeValues = Annotated[
    dict[str, bool | float | str | list[str] | None],
    Meta(max_length=MAX_ATTRIBUTES, description="Merged by name; null clears one."),
]

# The usual forms, which the decoder can take without a check in Python.
QuickId = TextId | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
QuickTimestamp = float | Annotated[datetime, Meta(tz=True)]
