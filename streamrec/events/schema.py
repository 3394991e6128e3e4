"""The fields and types of events, declared once. Light to import: no numpy.

`check_event`, the decoder's quick row, the batch, the encoder and the OpenAPI type all follow
from `Event` and `SHAPES`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, get_type_hints

from msgspec import Struct

from streamrec.events.fields import (
    DEFAULT_WEIGHT,
    Attributes,
    Description,
    Scale,
    check_attributes,
    check_hidden,
    check_id,
    check_rating,
    check_tags,
    check_timestamp,
    check_title,
    check_weight,
    out_of_scale,
)
from streamrec.events.json_types import (
    AttributeValues,
    Id,
    QuickId,
    QuickTimestamp,
    Tags,
    Timestamp,
    Title,
    Weight,
)
from streamrec.events.reasons import InvalidEvent, Reason, shown

DEFAULT_TYPE = "rate"  # of a message that names none
OWN_MARK = "streamrec"  # a field of the messages that we write, to which no mapping applies


@dataclass(frozen=True, slots=True)
class Rule:
    """How a field is read from JSON."""

    check: Callable[[Any], Any]  # returns the value to keep, or raises InvalidEvent
    documented: Any  # its type in the OpenAPI schema
    quick: Any = None  # its type in the decoder's quick row, if a quick shape has the field
    required: bool = False  # in every type of event that has the field
    default: Any = None  # stands in for a missing or null value


def _id(name: str) -> Rule:
    return Rule(lambda value: check_id(value, name), Id, QuickId, required=True)


class Event(Struct, omit_defaults=True, gc=False):
    """A valid event. Fields that its type does not have are None."""

    type: str = DEFAULT_TYPE  # the name of a `Kind`, in lower case
    user: Annotated[str | None, _id("user")] = None
    item: Annotated[str | None, _id("item")] = None
    rating: Annotated[float | None, Rule(check_rating, float | str, float, required=True)] = None
    weight: Annotated[float | None, Rule(check_weight, Weight, Weight, default=DEFAULT_WEIGHT)] = (
        None
    )
    timestamp: Annotated[float | None, Rule(check_timestamp, Timestamp, QuickTimestamp)] = None
    title: Annotated[str | None, Rule(check_title, Title)] = None
    tags: Annotated[tuple[str, ...] | None, Rule(check_tags, Tags)] = None
    hidden: Annotated[bool | None, Rule(check_hidden, bool)] = None
    attributes: Annotated[Attributes | None, Rule(check_attributes, AttributeValues)] = None


class Kind(IntEnum):
    """An event's type as a batch holds it. The numbers only tell the kinds apart."""

    RATE = 0
    UNRATE = 1
    INTERACT = 2
    ITEM = 3
    ERASE_USER = 4
    REMOVE_ITEM = 5
    PURGE = 6  # refit now, so that erased users leave the factors


@dataclass(frozen=True, slots=True)
class Shape:
    """What one type of event holds."""

    fields: tuple[str, ...]  # in the order in which they are checked
    value: str | None = None  # the field that fills a batch's `values`
    quick: bool = False  # is common, and so decoded in bulk; it must have a user and an item
    survives_bad_time: bool = False  # is whole without its time, and must not be lost over it
    public: bool = True  # False for the learner's own events, which an HTTP write refuses


SHAPES = {
    Kind.RATE: Shape(("user", "item", "timestamp", "rating"), value="rating", quick=True),
    Kind.UNRATE: Shape(("user", "item", "timestamp"), quick=True),
    Kind.INTERACT: Shape(("user", "item", "timestamp", "weight"), value="weight", quick=True),
    Kind.ITEM: Shape(("item", "timestamp", *Description._fields), survives_bad_time=True),
    Kind.ERASE_USER: Shape(("user", "timestamp"), survives_bad_time=True),
    Kind.REMOVE_ITEM: Shape(("item", "timestamp"), survives_bad_time=True),
    Kind.PURGE: Shape((), public=False),
}

# Everything from here on follows from the declarations above.

FIELDS = Event.__struct_fields__
RULES: dict[str, Rule] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Event, include_extras=True).items()
    if name != "type"
}
# Interned, because msgspec leaves the default type out of a message only if it is the same object.
KIND_OF = {sys.intern(kind.name.lower()): int(kind) for kind in Kind}
TYPE_OF = {kind: name for name, kind in KIND_OF.items()}
SHAPE_OF = {TYPE_OF[kind]: SHAPES[kind] for kind in Kind}
EVENT_TYPES = tuple(SHAPE_OF)
PUBLIC_TYPES = tuple(name for name, shape in SHAPE_OF.items() if shape.public)
VALUE_FIELD_OF = {name: shape.value for name, shape in SHAPE_OF.items() if shape.value}
DESCRIBING_TYPES = {
    name for name, shape in SHAPE_OF.items() if set(shape.fields) & set(Description._fields)
}
_CHECKS_OF = {
    name: (name, [(field, RULES[field].check) for field in shape.fields])
    for name, shape in SHAPE_OF.items()
}


def check_event(fields: Any, scale: Scale | None = None) -> Event:
    """The event that a decoded JSON object describes. Raises InvalidEvent."""
    if not isinstance(fields, dict):
        raise InvalidEvent(Reason.NOT_AN_OBJECT, "an event must be one JSON object")
    given = fields.get("type")
    try:
        name, checks = _CHECKS_OF[DEFAULT_TYPE if given is None else given]
    except (KeyError, TypeError):  # a list or an object cannot be looked up
        raise unknown_type(given) from None
    event = Event(name)
    for field, check in checks:
        if (value := fields.get(field)) is not None:
            try:
                setattr(event, field, check(value))
            except InvalidEvent:
                if not (field == "timestamp" and SHAPE_OF[name].survives_bad_time):
                    raise
        elif RULES[field].required:
            raise InvalidEvent(Reason.MISSING_FIELD, f"{field} is missing")
        else:
            setattr(event, field, RULES[field].default)
    # The scale is the model's, so no rule can know it.
    if scale is not None and event.rating is not None and not scale[0] <= event.rating <= scale[1]:
        raise out_of_scale(event.rating, scale)
    return event


def unknown_type(name: object) -> InvalidEvent:
    return InvalidEvent(
        Reason.UNKNOWN_TYPE, f"type must be one of {', '.join(PUBLIC_TYPES)}, not {shown(name)}"
    )
