"""A request's filters as checked rules. What depends on the model is left to `selection.py`."""

import math
from collections.abc import Mapping
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from streamrec.errors import InvalidInput
from streamrec.events.columns import id_column
from streamrec.events.fields import check_id
from streamrec.events.reasons import shown
from streamrec.model.filters import (
    MAX_BOOST,
    MAX_BOOSTS,
    MAX_LIMITS,
    MAX_OFFSET,
    MAX_PINS,
    Filters,
    checked,
)
from streamrec.model.ranking.marks import ALL_SEEN
from streamrec.model.rules.conditions import (
    TAGS,
    AllOf,
    Condition,
    Reader,
    as_number,
    is_list,
    one_of,
)
from streamrec.model.storage.records import ACTION_BITS


class Rules(NamedTuple):
    only: list[str] | None
    exclude: list[str]
    where: Condition | None  # with `tags`
    boosts: list[tuple[Condition, float]]  # each with the logarithm of its factor
    pins: dict[str, int]
    limits: dict[str, int]
    offset: int
    seen: int  # the bits of the actions that do not rule an item out, or ALL_SEEN
    names: dict[str, str]  # the attributes that some item must have, each with its rule

    def without(self, items: list[str]) -> "Rules":
        return self._replace(exclude=self.exclude + items)


def rules_of(filters: Filters) -> Rules:
    return _read(checked(filters)) if filters else _NO_RULES


def whole_number(name: str, value: Any, least: int = 0, most: float = math.inf) -> int:
    is_whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if is_whole and least <= value <= most:
        return int(value)
    bounds = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
    raise InvalidInput(f"{name} must be a whole number, {bounds}, not {shown(value)}")


def _read(filters: Filters) -> Rules:
    given: dict[str, Any] = {name: one for name, one in filters.items() if one is not None}
    reader, conditions = Reader(), []
    if "where" in given:
        conditions.append(reader.read("where", given["where"]))
    tags = given.get("tags", [])
    if "tags" in given and (tags := id_column("tags", [tags] if isinstance(tags, str) else tags)):
        conditions.append(one_of(TAGS, tags))
    boosts = _boosts(given["boost"], reader) if "boost" in given else []
    limits = _limits(given["limit_per"]) if "limit_per" in given else {}
    return Rules(
        id_column("only", given["only"]) if "only" in given else None,
        id_column("exclude", given["exclude"]) if "exclude" in given else [],
        AllOf(tuple(conditions)) if conditions else None,
        boosts,
        _pins(given["pin"]) if "pin" in given else {},
        limits,
        whole_number("`offset`", given.get("offset", 0), 0, MAX_OFFSET),
        _seen(given.get("include_seen", False)),
        dict.fromkeys(limits, "limit_per") | reader.names,
    )


def _boosts(given: Any, reader: Reader) -> list[tuple[Condition, float]]:
    if not is_list(given) or len(given := [*islice(given, MAX_BOOSTS + 1)]) > MAX_BOOSTS:
        raise InvalidInput(f"`boost` must be a list of at most {MAX_BOOSTS} objects")
    boosts = []
    for boost in given:
        if not isinstance(boost, Mapping) or boost.keys() != {"where", "by"}:
            raise InvalidInput("each `boost` must have `where` and `by`, and nothing else")
        if not 1 / MAX_BOOST <= (factor := as_number(boost["by"])) <= MAX_BOOST:
            raise InvalidInput(
                f"`boost`: `by` must be a number from {1 / MAX_BOOST:g} to {MAX_BOOST:g}, "
                f"not {shown(boost['by'])}"
            )
        boosts.append((reader.read("boost", boost["where"]), math.log(factor)))
    return [(condition, lift) for condition, lift in boosts if lift]


def _pins(given: Any) -> dict[str, int]:
    if not isinstance(given, Mapping) or len(given) > MAX_PINS:
        raise InvalidInput(f"`pin` must map at most {MAX_PINS} items to positions")
    pins = {
        check_id(item, "an item in `pin`"): whole_number("a position in `pin`", position, 1)
        for item, position in given.items()
    }
    if len(set(pins.values())) < len(pins):
        raise InvalidInput("`pin` puts two items at one position")
    return pins


def _limits(given: Any) -> dict[str, int]:
    is_mapping = isinstance(given, Mapping) and len(given) <= MAX_LIMITS
    if not is_mapping or not all(isinstance(name, str) for name in given):
        raise InvalidInput(f"`limit_per` must map at most {MAX_LIMITS} attributes to counts")
    return {name: whole_number("a count in `limit_per`", most, 1) for name, most in given.items()}


def _seen(given: Any) -> int:
    if isinstance(given, int | np.bool_) and given in (False, True):
        return ALL_SEEN if given else 0
    bits = 0
    for action in given if is_list(given) else [given]:
        if not isinstance(action, str) or action not in ACTION_BITS:
            raise InvalidInput(
                f"`include_seen` must be true, false or a list from {', '.join(ACTION_BITS)}, "
                f"not {shown(action)}"
            )
        bits |= ACTION_BITS[action]
    return bits


_NO_RULES = _read({})
