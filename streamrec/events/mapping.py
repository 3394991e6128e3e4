"""A shop's own field names and event types, translated into ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from streamrec.errors import InvalidInput
from streamrec.events.fields import ACTIONS, check_attribute_name
from streamrec.events.schema import (
    EVENT_TYPES,
    FIELDS,
    OWN_MARK,
    PUBLIC_TYPES,
    RULES,
    VALUE_FIELD_OF,
)

IGNORE = "ignore"
OTHERS = "*"
_EVERY = "*"  # element of a list, in a path
_ATTRIBUTE = "attributes."  # begins the name of a field that is one attribute
# These mean in a shop's messages what they mean in ours. Its `remove_item` may be about a basket.
_UNMISTAKABLE = ("rate", "unrate", "interact", "erase_user")

Paths = Mapping[str, str]  # our field -> their dotted path
_Lookups = list[tuple[str, str, list[str]]]  # our field, their path, and its steps


class Meaning(NamedTuple):
    """What one of the shop's event types stands for."""

    type: str  # one of ours, or IGNORE
    value: float | None = None  # the weight or rating that all such events carry
    action: str | None = None


@dataclass(frozen=True)
class EventMapping:
    """The default maps nothing."""

    paths: Paths = field(default_factory=dict)
    types: Mapping[str, Meaning] = field(default_factory=dict)  # by their type, or OTHERS
    paths_by_type: Mapping[str, Paths] = field(default_factory=dict)  # laid over `paths`

    @classmethod
    def parse(cls, fields: Iterable[str] = (), types: Iterable[str] = ()) -> "EventMapping":
        """From settings such as `user=payload.userId` or `order:items=lines.*.sku`, and
        `order=purchase` or `*=ignore`."""
        by_type: dict[str, dict[str, str]] = {}
        for target, path in _pairs(fields, "--field", "user=payload.userId"):
            theirs, _, name = target.rpartition(":")
            by_type.setdefault(theirs, {})[_field(name, path, theirs)] = path
        pairs = _pairs(types, "--event-type", "order=purchase")
        return cls(
            by_type.pop("", {}), {theirs: parse_meaning(ours) for theirs, ours in pairs}, by_type
        )

    def __bool__(self) -> bool:
        return bool(self.paths or self.types or self.paths_by_type)

    @cached_property
    def roots(self) -> set[str]:
        """The fields at the top of a message that the mapping reads."""
        every = [
            path for one in (self.paths, *self.paths_by_type.values()) for path in one.values()
        ]
        return {*every, *(path.partition(".")[0] for path in every)}

    def translate(self, message: dict[str, Any]) -> dict[str, Any] | None:
        """The message under our names, or None if its type is one to ignore."""
        if OWN_MARK in message:
            return message
        fields, theirs = message.copy(), False
        lookups = self._lookups_for(message) if self.paths_by_type else self._lookups[""]
        for name, path, steps in lookups:
            value = message[path] if path in message else _follow(message, steps)
            if value is None:
                fields.pop(name, None)
                continue
            theirs = True
            if "." in name:  # one attribute
                others = held if isinstance(held := fields.get("attributes"), dict) else {}
                name, value = "attributes", others | {name.removeprefix(_ATTRIBUTE): value}
            fields[name] = value
        if not theirs:  # with none of the shop's fields, it is read under the standard names
            fields = message.copy()
        meaning = self._meaning_of(fields, theirs)
        if meaning is None:
            return fields
        if meaning.type == IGNORE:
            return None
        fields["type"] = meaning.type
        if meaning.value is not None:
            fields[VALUE_FIELD_OF[meaning.type]] = meaning.value
        if meaning.action is not None:
            fields["action"] = meaning.action
        return fields

    def _lookups_for(self, message: dict[str, Any]) -> _Lookups:
        path = self.paths.get("type", "type")
        kind = message[path] if path in message else _follow(message, path.split("."))
        return self._lookups.get(str(kind) if type(kind) in (str, int) else "", self._lookups[""])

    @cached_property
    def _lookups(self) -> dict[str, _Lookups]:
        """By their type; under "" for any other."""
        lookups = {}
        for theirs, own in {"": {}, **self.paths_by_type}.items():
            paths = {**self.paths, **own}
            lookups[theirs] = [(n, path, path.split(".")) for n, path in paths.items() if path != n]
            if "items" in own and "item" not in own:  # or an `item` would take the order's place
                lookups[theirs] = [one for one in lookups[theirs] if one[0] != "item"]
        return lookups

    def _meaning_of(self, fields: dict[str, Any], theirs: bool) -> Meaning | None:
        kind = fields.get("type")
        if type(kind) in (str, int) and str(kind) in self.types:
            return self.types[str(kind)]
        if kind in (_UNMISTAKABLE if theirs else EVENT_TYPES):
            return None
        is_typed = kind is not None or (theirs and "type" in self.paths)
        if not is_typed and fields.get("rating") is not None:
            return None  # a rating, which needs no type
        return self.types.get(OTHERS)


def _follow(value: Any, steps: list[str]) -> Any:
    for step in (remaining := iter(steps)):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step == _EVERY:
            rest = list(remaining)
            found = [_follow(element, rest) for element in value]
            if _EVERY not in rest:
                return found
            return [one for inner in found for one in (inner if type(inner) is list else [inner])]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _field(name: str, path: str, their_type: str) -> str:
    if name.startswith(_ATTRIBUTE):
        check_attribute_name(name.removeprefix(_ATTRIBUTE))
    elif name not in FIELDS:
        raise InvalidInput(f"--field: {name!r} is not one of {', '.join(FIELDS)}, attributes.NAME")
    if name == "type" and their_type:
        raise InvalidInput("--field: the type must be in the same place in every message")
    return "items" if name == "item" and _EVERY in path.split(".") else name


def _pairs(settings: Iterable[str], flag: str, example: str) -> list[tuple[str, str]]:
    pairs = []
    for setting in settings:
        for entry in filter(None, map(str.strip, setting.split(","))):
            left, _, right = map(str.strip, entry.partition("="))
            if not left or not right:
                raise InvalidInput(f"{flag}: write it like {example}, not {entry!r}")
            pairs.append((left, right))
    return pairs


def parse_meaning(text: str) -> Meaning:
    word, _, value = text.partition(":")
    if word not in (known := (*ACTIONS, *PUBLIC_TYPES, IGNORE)):
        raise InvalidInput(f"--event-type: {word!r} is not one of {', '.join(known)}")
    kind, action = ("interact", word) if word in ACTIONS else (word, None)
    if not value:
        return Meaning(kind, None, action)
    if kind not in VALUE_FIELD_OF:
        raise InvalidInput(
            f"--event-type: only an action, interact and rate take a number, not {kind}"
        )
    return Meaning(kind, RULES[VALUE_FIELD_OF[kind]].check(value), action)
