"""Ids and times from any library, as a request carries them. The worker checks the rest."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from streamrec.client.answers import finite
from streamrec.errors import InvalidInput
from streamrec.events.fields import check_id, check_rating, check_timestamp, check_weight


def as_sent(arguments: Mapping[str, Any], *left_out: str) -> dict[str, Any]:
    """`arguments` are a method's `locals()`: its parameters have the names of the fields."""
    return {
        field: _WRITERS[field](value) if field in _WRITERS else value
        for field, value in arguments.items()
        if value is not None and field != "self" and field not in left_out
    }


def ids(name: str, values: Any) -> list[str]:
    """A lone string is one id or tag, not a list of its letters."""
    is_lone = isinstance(values, str) or not isinstance(values, Iterable)
    return [check_id(one, name) for one in ([values] if is_lone else values)]


def _by_item(name: str, check: Callable[[Any], Any], values: Any) -> dict[str, Any]:
    if not hasattr(values, "items"):
        raise InvalidInput(f"`{name}` must be a mapping, by item")
    return {check_id(item, "item"): check(value) for item, value in values.items()}


def _pairs(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[str | None, str]]:
    return [
        (None if user is None else check_id(user, "user"), check_id(item, "item"))
        for user, item in pairs
    ]


_WRITERS: Mapping[str, Callable[[Any], Any]] = {
    **{name: partial(check_id, name=name) for name in ("user", "session", "item")},
    **{name: partial(ids, name) for name in ("items", "only", "exclude", "tags")},
    **{name: partial(finite, name) for name in ("where", "boost")},
    "pairs": _pairs,
    "ratings": partial(_by_item, "ratings", check_rating),
    "pin": partial(_by_item, "pin", lambda position: position),
    "weight": check_weight,
    "timestamp": check_timestamp,
    "include_seen": lambda seen: [seen] if isinstance(seen, str) else seen,
}
