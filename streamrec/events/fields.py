"""What each field of an event may hold. Every way in ends in these checks."""

import math
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple
from uuid import UUID

from streamrec.events.limits import (
    EPOCH_UNITS,
    MAX_ATTRIBUTE_LENGTH,
    MAX_ATTRIBUTE_NAME_LENGTH,
    MAX_ATTRIBUTE_NUMBER,
    MAX_ATTRIBUTES,
    MAX_EPOCH_SECONDS,
    MAX_ID_LENGTH,
    MAX_ORDER_ITEMS,
    MAX_RATING,
    MAX_TAG_LENGTH,
    MAX_TAGS,
    MAX_TITLE_LENGTH,
    MAX_WEIGHT,
)
from streamrec.events.reasons import InvalidEvent, Reason, shown

Scale = tuple[float, float]
ANY_SCALE: Scale = (-MAX_RATING, MAX_RATING)
DEFAULT_WEIGHT = 1.0
ACTIONS = {"view": 1.0, "cart": 3.0, "purchase": 5.0, "dislike": 1.0}  # and their default weights
SESSION_MARK = "\udcfe"  # begins a session's key; no id has a lone surrogate

Attribute = bool | int | float | str | tuple[str, ...]
Attributes = dict[str, Attribute | None]  # None clears one

_LONGEST_NUMBER_ID = 10 ** (MAX_ID_LENGTH - 1)
_EXACT_FLOATS = 2.0**53


def check_id(value: Any, name: str = "an id") -> str:
    """A user or item id as text. The number 42 means "42"."""
    if type(value) is str:
        if 0 < len(value) <= MAX_ID_LENGTH and (value.isprintable() or is_text(value)):
            return value
    elif type(value) is int:
        if -_LONGEST_NUMBER_ID < value < _LONGEST_NUMBER_ID:
            return str(value)
    elif isinstance(value, str):
        return check_id(str.__str__(value), name)
    elif isinstance(value, UUID):
        return str(value)
    elif isinstance(value, Integral) and not isinstance(value, bool):
        return check_id(int(value), name)
    elif (number := _number(value)).is_integer() and abs(number) < _EXACT_FLOATS:
        return str(int(number))  # data frames turn whole numbers into floats
    raise InvalidEvent(
        Reason.INVALID_ID,
        f"{name} must be a whole number, or text of 1 to {MAX_ID_LENGTH} characters with no NUL",
    )


def visitor_key(user: Any, session: Any = None) -> str | None:
    """The checked id under which the model holds a user or, if there is none, a session."""
    if user is not None:
        return check_id(user, "user")
    return None if session is None else SESSION_MARK + check_id(session, "session")


def user_and_session(key: str) -> tuple[str | None, str | None]:
    """The reverse of `visitor_key`."""
    return (None, key[1:]) if key.startswith(SESSION_MARK) else (key or None, None)


def check_items(value: Any) -> tuple[str, ...]:
    """The distinct items of an order, in their order."""
    if not _is_list(value) or not len(value):
        raise InvalidEvent(Reason.INVALID_ID, "items must be a list of at least one id")
    if len(value) > MAX_ORDER_ITEMS:
        raise InvalidEvent(Reason.TOO_LARGE, f"an order may hold {MAX_ORDER_ITEMS:,} items")
    items = [check_id(item, f"items[{at}]") for at, item in enumerate(value)]
    return tuple(dict.fromkeys(sorted(items) if isinstance(value, set | frozenset) else items))


def check_action(value: Any) -> str | None:
    if value is None or (isinstance(value, str) and value in ACTIONS):
        return value and str(value)
    raise InvalidEvent(
        Reason.UNKNOWN_TYPE, f"action must be one of {', '.join(ACTIONS)}, not {shown(value)}"
    )


def check_rating(value: Any, scale: Scale | None = None) -> float:
    """A rating, from a number or a numeric string."""
    rating = value if type(value) is float else _number(value)
    if not -MAX_RATING <= rating <= MAX_RATING:
        bounds = "" if math.isnan(rating) else f" between {-MAX_RATING:g} and {MAX_RATING:g}"
        raise InvalidEvent(
            Reason.INVALID_RATING, f"rating must be a number{bounds}, not {shown(value)}"
        )
    if scale is not None and not scale[0] <= rating <= scale[1]:
        raise out_of_scale(rating, scale)
    return rating


def out_of_scale(rating: float, scale: Scale) -> InvalidEvent:
    return InvalidEvent(
        Reason.OUT_OF_SCALE, f"rating {rating:g} is outside the scale {scale[0]:g}:{scale[1]:g}"
    )


def check_weight(value: Any, action: str | None = None) -> float:
    """An interaction's weight. None gives the action's, or 1."""
    if value is None:
        return ACTIONS[action] if action else DEFAULT_WEIGHT
    weight = _number(value)
    if not 0 < weight <= MAX_WEIGHT:
        raise InvalidEvent(
            Reason.INVALID_WEIGHT,
            f"weight must be a number above 0 and at most {MAX_WEIGHT:g}, not {shown(value)}",
        )
    return weight


def check_timestamp(value: Any) -> float:
    """Epoch seconds, from an epoch time, ISO 8601 or a datetime (UTC unless it has a zone).

    None gives NaN, which stands for the stream time.
    """
    if value is None:
        return math.nan
    if type(value) in (float, int) and 0 <= value < MAX_EPOCH_SECONDS:
        return float(value)
    number = _number(value)
    if math.isnan(number):
        number = _calendar_seconds(value)
    for unit in EPOCH_UNITS:
        if 0 <= number < MAX_EPOCH_SECONDS * unit:
            return number / unit
    raise InvalidEvent(
        Reason.INVALID_TIMESTAMP,
        "timestamp must be epoch seconds, epoch milliseconds or ISO 8601, from 1970 on, "
        f"not {shown(value)}",
    )


class Description(NamedTuple):
    """The fields that an `item` event has beside its id and time. None leaves one as it was."""

    title: str | None = None
    tags: tuple[str, ...] | None = None
    hidden: bool | None = None
    attributes: Attributes | None = None  # merged by name


def check_description(
    title: Any = None, tags: Any = None, hidden: Any = None, attributes: Any = None
) -> Description:
    return Description(
        check_title(title), check_tags(tags), check_hidden(hidden), check_attributes(attributes)
    )


def check_title(value: Any) -> str | None:
    if value is None:
        return None
    if type(value) is int:
        value = shown(value)  # a film may be called 1917
    if isinstance(value, str) and len(value) <= MAX_TITLE_LENGTH and is_text(value):
        return str(value)
    raise InvalidEvent(
        Reason.INVALID_DESCRIPTION,
        f"title must be text of at most {MAX_TITLE_LENGTH} characters with no NUL",
    )


def check_tags(value: Any) -> tuple[str, ...] | None:
    """Distinct tags in their order. A lone string is one tag, and empty ones are left out."""
    if value is None:
        return None
    listed = [value] if isinstance(value, str) else value
    if _is_list(listed) and len(listed) <= MAX_TAGS:
        tags = [shown(tag) if type(tag) is int else tag for tag in listed]
        if all(map(_is_tag, tags)):
            if isinstance(listed, set | frozenset):
                tags.sort()  # a set's order differs between runs
            return tuple(dict.fromkeys(str(tag) for tag in tags if tag))
    raise InvalidEvent(
        Reason.INVALID_DESCRIPTION,
        f"tags must be a list of at most {MAX_TAGS} texts of at most {MAX_TAG_LENGTH} characters",
    )


def check_hidden(value: Any) -> bool | None:
    if value is None:
        return None
    if isinstance(value, bool) or _numpy_kind(value) == "b":
        return bool(value)
    raise InvalidEvent(
        Reason.INVALID_DESCRIPTION, f"hidden must be true or false, not {shown(value)}"
    )


def past_limit(held: Attributes, changes: Attributes) -> list[str]:
    """The new names that would give an item more attributes than it may have."""
    if len(held) + len(changes) <= MAX_ATTRIBUTES:
        return []
    return [name for name, value in (held | changes).items() if value is not None][MAX_ATTRIBUTES:]


def check_attributes(value: Any) -> Attributes | None:
    if value is None:
        return None
    if not isinstance(value, Mapping) or len(value) > MAX_ATTRIBUTES:
        raise InvalidEvent(
            Reason.INVALID_DESCRIPTION,
            f"attributes must map at most {MAX_ATTRIBUTES} names to values",
        )
    return {check_attribute_name(name): check_attribute(name, held) for name, held in value.items()}


def check_attribute_name(name: Any) -> str:
    """In a rule, `$` begins an operator and `tags` means the item's tags."""
    is_name = isinstance(name, str) and 0 < len(name) <= MAX_ATTRIBUTE_NAME_LENGTH and is_text(name)
    if is_name and name != "tags" and not name.startswith("$"):
        return str(name)
    raise InvalidEvent(
        Reason.INVALID_DESCRIPTION,
        f"an attribute's name must be text of 1 to {MAX_ATTRIBUTE_NAME_LENGTH} characters, other "
        f"than tags and with no $ in front, not {shown(name)}",
    )


def check_attribute(name: str, value: Any) -> Attribute | None:
    if value is None:
        return None
    if isinstance(value, bool) or _numpy_kind(value) == "b":
        return bool(value)
    if isinstance(value, str):
        if len(value) <= MAX_ATTRIBUTE_LENGTH and is_text(value):
            return str(value)
    elif isinstance(value, Real | Decimal):
        number = int(value) if isinstance(value, Integral) else _number(value)
        if abs(number) <= MAX_ATTRIBUTE_NUMBER:
            return number
    elif _is_list(value) and len(value) <= MAX_TAGS and all(map(_is_tag, value)):
        return check_tags(value)
    raise InvalidEvent(
        Reason.INVALID_DESCRIPTION,
        f"attribute {shown(name)} must be a number within ±2^53, true, false, null, text of at "
        f"most {MAX_ATTRIBUTE_LENGTH} characters, or a list of at most {MAX_TAGS} short texts",
    )


def _is_list(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes) or _numpy_kind(value) is not None
    return isinstance(value, Collection) and not isinstance(value, Mapping) and not is_scalar


def _is_tag(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= MAX_TAG_LENGTH and is_text(value)


def is_text(text: str) -> bool:
    """False for what other systems cannot store: a NUL, or half of a surrogate pair."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return False
    return "\0" not in text


def _number(value: Any) -> float:
    """NaN unless the value is a number or a numeric string."""
    if isinstance(value, str):
        numeric = value.isascii() and "_" not in value  # float() alone would read "4_5" as 45
    else:
        numeric = type(value) is not bool and isinstance(value, int | float | Real | Decimal)
    try:
        return float(value) if numeric else math.nan
    except (ValueError, OverflowError, TypeError):
        return math.nan


def _calendar_seconds(value: Any) -> float:
    """NaN unless the value is a date, a datetime or ISO 8601 text."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.upper())
        elif _numpy_kind(value) == "M":
            value = value.astype("datetime64[us]").item()
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    except (ValueError, OverflowError):
        pass
    return math.nan


def _numpy_kind(value: Any) -> str | None:
    """The kind of a numpy scalar, found without importing numpy."""
    return value.dtype.kind if getattr(value, "shape", None) == () else None
