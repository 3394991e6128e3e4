"""A shop's own field names and event types, translated into ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from streamrec.errors import InvalidInput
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
# These mean in a shop's messages what they mean in ours. Its `remove_item` may be about a basket.
_UNMISTAKABLE = ("rate", "unrate", "interact", "erase_user")


class Meaning(NamedTuple):
    """What one of the shop's event types stands for."""

    type: str  # one of ours, or IGNORE
    value: float | None = None  # the weight or rating that all such events carry


@dataclass(frozen=True)
class EventMapping:
    """The default maps nothing."""

    paths: Mapping[str, str] = field(default_factory=dict)  # our field -> their dotted path
    types: Mapping[str, Meaning] = field(default_factory=dict)  # by their type, or OTHERS

    @classmethod
    def parse(cls, fields: Iterable[str] = (), types: Iterable[str] = ()) -> "EventMapping":
        """From settings such as `user=payload.userId`, and `purchase=interact:5` or `*=ignore`."""
        paths = dict(_pairs(fields, "--field", "user=payload.userId"))
        for name in paths:
            if name not in FIELDS:
                raise InvalidInput(f"--field: {name!r} is not one of {', '.join(FIELDS)}")
        pairs = _pairs(types, "--event-type", "purchase=interact:5")
        return cls(paths, {theirs: _meaning(ours) for theirs, ours in pairs})

    def __bool__(self) -> bool:
        return bool(self.paths or self.types)

    def translate(self, message: dict[str, Any]) -> dict[str, Any] | None:
        """The message under our names, or None if its type is one to ignore."""
        if OWN_MARK in message:
            return message
        fields, theirs = message.copy(), False
        for name, path, steps in self._renamed:
            value = message[path] if path in message else _follow(message, steps)
            if value is None:
                fields.pop(name, None)
            else:
                fields[name], theirs = value, True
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
        return fields

    @cached_property
    def _renamed(self) -> list[tuple[str, str, list[str]]]:
        return [(name, path, path.split(".")) for name, path in self.paths.items() if path != name]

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
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _pairs(settings: Iterable[str], flag: str, example: str) -> list[tuple[str, str]]:
    pairs = []
    for setting in settings:
        for entry in filter(None, map(str.strip, setting.split(","))):
            left, _, right = map(str.strip, entry.partition("="))
            if not left or not right:
                raise InvalidInput(f"{flag}: write it like {example}, not {entry!r}")
            pairs.append((left, right))
    return pairs


def _meaning(text: str) -> Meaning:
    kind, _, value = text.partition(":")
    if kind not in (*PUBLIC_TYPES, IGNORE):
        raise InvalidInput(
            f"--event-type: {kind!r} is not one of {', '.join(PUBLIC_TYPES)}, {IGNORE}"
        )
    if not value:
        return Meaning(kind)
    if kind not in VALUE_FIELD_OF:
        valued = " and ".join(sorted(VALUE_FIELD_OF))
        raise InvalidInput(f"--event-type: only {valued} take a number, not {kind}")
    return Meaning(kind, RULES[VALUE_FIELD_OF[kind]].check(value))
