"""One event, as it travels in JSON. Light to import: no numpy."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from msgspec import Struct

from streamrec.events.fields import (
    Scale,
    check_hidden,
    check_id,
    check_rating,
    check_tags,
    check_timestamp,
    check_title,
    check_weight,
)
from streamrec.events.reasons import InvalidEvent, Reason, shown

# In the order of `batch.Kind`. `purge` is the learner's own, for the refit after an erasure.
EventType = Literal["rate", "unrate", "interact", "item", "erase_user", "remove_item", "purge"]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
PUBLIC_TYPES = EVENT_TYPES[:-1]


class Event(Struct, omit_defaults=True, gc=False):
    """A valid event. Fields that its type does not have are None."""

    type: EventType = "rate"
    user: str | None = None
    item: str | None = None
    rating: float | None = None
    weight: float | None = None
    timestamp: float | None = None  # epoch seconds
    title: str | None = None
    tags: tuple[str, ...] | None = None
    hidden: bool | None = None


FIELDS = Event.__struct_fields__
OWN_MARK = "streamrec"  # a field of the messages that we write, to which no mapping applies


def check_event(fields: Any, scale: Scale | None = None) -> Event:
    """The event that a decoded JSON object describes. Raises InvalidEvent."""
    if not isinstance(fields, dict):
        raise InvalidEvent(Reason.NOT_AN_OBJECT, "an event must be one JSON object")
    kind = fields.get("type")
    match kind:
        case "rate" | None:
            event = _about_a_pair("rate", fields)
            event.rating = check_rating(_required(fields, "rating"), scale)
            return event
        case "interact":
            event = _about_a_pair("interact", fields)
            event.weight = check_weight(fields.get("weight"))
            return event
        case "unrate":
            return _about_a_pair("unrate", fields)
        case "item":
            return Event(
                "item",
                item=_id(fields, "item"),
                timestamp=_time_if_usable(fields),
                title=check_title(fields.get("title")),
                tags=check_tags(fields.get("tags")),
                hidden=check_hidden(fields.get("hidden")),
            )
        case "erase_user":
            return Event("erase_user", user=_id(fields, "user"), timestamp=_time_if_usable(fields))
        case "remove_item":
            return Event("remove_item", item=_id(fields, "item"), timestamp=_time_if_usable(fields))
        case "purge":
            return Event("purge")
    raise unknown_type(kind)


def unknown_type(kind: object) -> InvalidEvent:
    return InvalidEvent(
        Reason.UNKNOWN_TYPE, f"type must be one of {', '.join(PUBLIC_TYPES)}, not {shown(kind)}"
    )


def _about_a_pair(kind: EventType, fields: Mapping[str, Any]) -> Event:
    event = Event(kind, _id(fields, "user"), _id(fields, "item"))
    if (timestamp := fields.get("timestamp")) is not None:
        event.timestamp = check_timestamp(timestamp)
    return event


def _time_if_usable(fields: Mapping[str, Any]) -> float | None:
    """An erasure or a description is whole without its time, and must not be lost over it."""
    try:
        return check_timestamp(_required(fields, "timestamp"))
    except InvalidEvent:
        return None


def _id(fields: Mapping[str, Any], name: str) -> str:
    return check_id(_required(fields, name), name)


def _required(fields: Mapping[str, Any], name: str) -> Any:
    if (value := fields.get(name)) is None:
        raise InvalidEvent(Reason.MISSING_FIELD, f"{name} is missing")
    return value
