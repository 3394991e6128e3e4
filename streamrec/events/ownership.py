"""Whose message it is, when it could not be read as an event. An erasure has to know."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from streamrec.events.fields import check_id, check_timestamp
from streamrec.events.mapping import EventMapping
from streamrec.events.parsing import parse_message
from streamrec.events.reasons import InvalidEvent

_QUOTED = r'"(?:[^"\\]|\\.)*+"?'  # an open quote matches too, or it would be tried again and again
_WORD = r"""[^\s"',;:=&|/\\(){}\[\]<>\x00-\x1f]++"""
_VALUE = rf"""\s*+(?:\{{\s*+"id"\s*+:\s*+)?(?!null\b)'?({_QUOTED}|{_WORD})"""
# The second names are tried only if the first find nothing. `new_user` is none, `app_user_id` is.
_KEYS = [
    rf"(?:(?:{names})(?:[_.-]?(?:id|name))?|[a-z]{{1,20}}[_.](?:{names})_?id)"
    for names in ("user|uid", "customer|visitor|member|shopper|buyer|reviewer")
]
# As in `"userId": 7` and `"user": {"id": 7}`; and in what is not JSON, `user_id=7` too.
_IN_JSON = [re.compile(rf'"{key}"\s*+:{_VALUE}', re.IGNORECASE) for key in _KEYS]
_IN_TEXT = [re.compile(rf"""\b{key}["']?\s*+[:=]{_VALUE}""", re.IGNORECASE) for key in _KEYS]
_SESSION = re.compile(
    rf"""(?:session|anonymous)(?:[_.-]?id)?["']?\s*+[:=]{_VALUE}""", re.IGNORECASE
)
_ANY_TEXT = re.compile(f"{_QUOTED}|{_WORD}")
_DISTINCTIVE = 8  # characters. A shorter id may well be another's rating, item or quantity.


class Claim(NamedTuple):
    users: list[str]  # the message belongs to whichever of these is an id
    time: float  # that it states, or NaN
    sessions: Sequence[str] = ()  # or to one of these, where it names no user


def claim_of(message: bytes, mapping: EventMapping) -> Claim:
    """By its user field; failing that, by a field named like one; failing that, by any long id."""
    fields, time = {}, math.nan
    with suppress(InvalidEvent):
        if isinstance(parsed := parse_message(message), dict):
            fields = replace(mapping, types={}).translate(parsed) or {}  # with no type ignored
        time = check_timestamp(fields.get("timestamp"))
    with suppress(InvalidEvent):
        return Claim([check_id(fields.get("user"))], time)

    text, sessions = message.decode(errors="replace"), []
    with suppress(InvalidEvent):
        sessions.append(check_id(fields.get("session")))
    if found := _SESSION.search(text):
        sessions.append(_unquoted(found[1]))
    for pattern in _IN_JSON if fields else _IN_TEXT:
        if found := pattern.search(text):
            return Claim([_unquoted(found[1])], time, sessions)
    texts = list(map(_unquoted, _ANY_TEXT.findall(text)))
    words = {*texts, *re.findall(_WORD, " ".join(texts))}
    long_ones = [word for word in words if len(word) >= _DISTINCTIVE]
    return Claim(long_ones, time, sessions + long_ones)


def _unquoted(text: str) -> str:
    try:
        return msgspec.json.decode(text, type=str)
    except msgspec.DecodeError:
        return text.strip('"')
