"""Which of a model's items a request's rules speak of."""

from difflib import get_close_matches
from typing import NamedTuple

from streamrec.errors import InvalidInput
from streamrec.events.limits import MAX_ATTRIBUTE_NAME_LENGTH
from streamrec.events.reasons import shown
from streamrec.model.items.attributes import Attributes, Items
from streamrec.model.lister import NO_ITEMS
from streamrec.model.rules.checking import Rules
from streamrec.model.rules.matching import Bits, Matcher
from streamrec.model.storage.ids import Ids

_NAMES_COMPARED = 1000  # with a misspelt one, at most


class Selection(NamedTuple):
    """It holds until the model changes."""

    allowed: Bits | None  # None for all items
    excluded: Items
    boosts: list[tuple[Bits, float]]
    pins: list[tuple[int, int]]  # positions and rows, in order


_EVERYTHING = Selection(None, NO_ITEMS, [], [])


def select(rules: Rules, items: Ids, matcher: Matcher) -> Selection:
    for name, rule in rules.names.items():
        _require(name, rule, matcher.attributes_for(name))
    if rules.only is None and not (rules.where or rules.exclude or rules.boosts or rules.pins):
        return _EVERYTHING
    allowed = None if rules.where is None else matcher.matching(rules.where)
    if rules.only is not None:
        only = matcher.of_items(items.look_up(rules.only))
        allowed = only if allowed is None else allowed & only
    return Selection(
        allowed,
        items.look_up(rules.exclude),
        [(matcher.matching(condition), lift) for condition, lift in rules.boosts],
        sorted((position, items.rows.get(item, 0)) for item, position in rules.pins.items()),
    )


def _require(name: str, rule: str, attributes: Attributes) -> None:
    """A misspelt name would otherwise empty the list, or under `$ne` filter nothing."""
    if not attributes.has(name):
        names = attributes.names()[:_NAMES_COMPARED]
        close = get_close_matches(name[:MAX_ATTRIBUTE_NAME_LENGTH], names, 1)
        hint = f"; did you mean {shown(close[0])}?" if close else ""
        raise InvalidInput(f"`{rule}`: no item has the attribute {shown(name)}{hint}")
