"""The fields and types of events, declared once. Light to import: no numpy.

`check_event`, the batch, the encoder and the OpenAPI type all follow from `Event` and `SHAPES`.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, get_type_hints

from msgspec import Struct

from streamrec.events.fields import (
    ACTIONS,
    Attributes,
    Description,
    Scale,
    check_action,
    check_attributes,
    check_hidden,
    check_id,
    check_items,
    check_rating,
    check_tags,
    check_timestamp,
    check_title,
    check_weight,
    out_of_scale,
)
from streamrec.events.json_types import (
    Action,
    AttributeValues,
    Id,
    Order,
    Tags,
    Timestamp,
    Title,
    Weight,
)
from streamrec.events.limits import MAX_ATTRIBUTES
from streamrec.events.reasons import InvalidEvent, Reason, shown

DEFAULT_TYPE = "rate"  # of a message that names none
OWN_MARK = "streamrec"  # a field of the messages that we write, to which no mapping applies
MOST_IGNORED_NAMES = 100
_LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class Rule:
    """How a field is read from JSON."""

    check: Callable[[Any], Any]  # returns the value to keep, or raises InvalidEvent
    documented: Any  # its type in the OpenAPI schema
    required: bool = False  # in every type of event that has the field


def _id(name: str) -> Rule:
    return Rule(lambda value: check_id(value, name), Id, required=True)


class Event(Struct, omit_defaults=True, gc=False):
    """A valid event. Fields that its type does not have are None."""

    type: str = DEFAULT_TYPE  # the name of a `Kind`, in lower case
    user: Annotated[str | None, _id("user")] = None
    item: Annotated[str | None, _id("item")] = None
    rating: Annotated[float | None, Rule(check_rating, float | str, required=True)] = None
    weight: Annotated[float | None, Rule(check_weight, Weight)] = None
    timestamp: Annotated[float | None, Rule(check_timestamp, Timestamp)] = None
    title: Annotated[str | None, Rule(check_title, Title)] = None
    tags: Annotated[tuple[str, ...] | None, Rule(check_tags, Tags)] = None
    hidden: Annotated[bool | None, Rule(check_hidden, bool)] = None
    attributes: Annotated[Attributes | None, Rule(check_attributes, AttributeValues)] = None
    session: Annotated[str | None, _id("session")] = None
    items: Annotated[tuple[str, ...] | None, Rule(check_items, Order)] = None
    action: Annotated[str | None, Rule(check_action, Action)] = None


class Kind(IntEnum):
    """An event's type as a batch holds it. The numbers only tell the kinds apart."""

    RATE = 0
    UNRATE = 1
    INTERACT = 2
    ITEM = 3
    ERASE_USER = 4
    REMOVE_ITEM = 5
    PURGE = 6  # refit now, so that erased users leave the factors
    RETRACT = 7
    MERGE = 8


@dataclass(frozen=True, slots=True)
class Shape:
    """What one type of event holds."""

    fields: tuple[str, ...]  # in the order in which they are checked
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # by the field that is absent
    value: str | None = None  # the field that fills a batch's `values`
    spare: tuple[str, ...] = ()  # the event is whole without these, and must not be lost over one
    public: bool = True  # False for the learner's own events, which an HTTP write refuses


_PAIR = ("user", "item", "timestamp")
_VISITOR = {"user": "session"}
_ORDER = {"user": "session", "item": "items"}

SHAPES = {
    Kind.RATE: Shape((*_PAIR, "rating"), _VISITOR, value="rating"),
    Kind.UNRATE: Shape(_PAIR, _VISITOR),
    Kind.INTERACT: Shape((*_PAIR, "weight", "action"), _ORDER, value="weight", spare=("action",)),
    Kind.ITEM: Shape(
        ("item", "timestamp", *Description._fields), spare=("timestamp", "attributes")
    ),
    Kind.ERASE_USER: Shape(("user", "timestamp"), _VISITOR, spare=("timestamp",)),
    Kind.REMOVE_ITEM: Shape(("item", "timestamp"), spare=("timestamp",)),
    Kind.PURGE: Shape((), public=False),
    Kind.RETRACT: Shape(_PAIR, _ORDER),
    Kind.MERGE: Shape(("user", "session", "timestamp"), spare=("timestamp",)),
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
_READ_IN = {name: {"type", OWN_MARK, *shape.fields} for name, shape in SHAPE_OF.items()}
# An action as a batch holds it.
ACTION_OF = (None, *ACTIONS)
CODE_OF = {action: code for code, action in enumerate(ACTION_OF)}


class Ignored:
    """The fields that valid events had, and that were not learned."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}  # the first few, in the order in which they came
        self.unusable = 0  # values of known fields

    def add(self, name: str, *, is_known: bool = False) -> None:
        self.unusable += is_known
        if len(self.names) < MOST_IGNORED_NAMES:
            self.names[name[:_LONGEST_NAME]] = None


def check_event(fields: Any, scale: Scale | None = None, ignored: Ignored | None = None) -> Event:
    """The event that a decoded JSON object describes. Raises InvalidEvent."""
    if not isinstance(fields, dict):
        raise InvalidEvent(Reason.NOT_AN_OBJECT, "an event must be one JSON object")
    given = fields.get("type")
    try:
        kind = KIND_OF[DEFAULT_TYPE if given is None else given]
    except (KeyError, TypeError):  # a list or an object cannot be looked up
        raise unknown_type(given) from None
    event = Event(TYPE_OF[kind])
    shape, unusable = SHAPE_OF[event.type], []
    for name in shape.fields:
        value = fields.get(name)
        other = shape.stand_ins.get(name)
        if other and value in (None, "") and fields.get(other) is not None:
            name, value = other, fields[other]
        if value is not None:
            try:
                setattr(event, name, RULES[name].check(value))
            except InvalidEvent:
                if name not in shape.spare:
                    raise
                unusable += _salvage_attributes(event, value) if name == "attributes" else [name]
        elif RULES[name].required:
            raise InvalidEvent(Reason.MISSING_FIELD, f"{name} is missing")
    if shape.value == "weight" and event.weight is None:
        event.weight = check_weight(None, event.action)
    # The scale is the model's, so no rule can know it.
    if scale is not None and event.rating is not None and not scale[0] <= event.rating <= scale[1]:
        raise out_of_scale(event.rating, scale)
    if ignored is not None and (unusable or not _READ_IN[event.type].issuperset(fields)):
        for name in unusable:
            ignored.add(name, is_known=True)
        for name, value in fields.items():
            is_unused = name not in RULES or (value is not None and getattr(event, name) is None)
            if name not in _READ_IN[event.type] and is_unused:
                ignored.add(name)
    return event


def _salvage_attributes(event: Event, given: Any) -> list[str]:
    """A bad attribute must not hold up a change of stock. Returns the names of what is left out."""
    if not isinstance(given, dict) or len(given) > MAX_ATTRIBUTES:
        return ["attributes"]
    event.attributes, unusable = {}, []
    for name, value in given.items():
        try:
            event.attributes |= check_attributes({name: value}) or {}
        except InvalidEvent:
            unusable.append(f"attributes.{name}")
    return unusable


def unknown_type(name: object) -> InvalidEvent:
    return InvalidEvent(
        Reason.UNKNOWN_TYPE, f"type must be one of {', '.join(PUBLIC_TYPES)}, not {shown(name)}"
    )
