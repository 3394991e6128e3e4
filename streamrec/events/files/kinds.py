"""What each row of a table is: a rating, a view, a purchase, a return."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamrec.events.columns import Floats
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.report import listed
from streamrec.events.files.roles import Roles, simplified
from streamrec.events.files.table import Table, as_text
from streamrec.events.mapping import IGNORE, OTHERS, EventMapping, Meaning, parse_meaning
from streamrec.events.reasons import shown
from streamrec.events.schema import CODE_OF, KIND_OF, PUBLIC_TYPES

_ROW_TYPES = tuple(name for name in PUBLIC_TYPES if name != "item")
_USUAL_WORDS = {
    "view": "(page|product|item|detail)?(view|click)(ed)?|viewitem|pv",
    "cart": "(add(ed)?to)?(cart|basket|bag)",
    "purchase": "purchased?|transaction|order(ed|completed)?|buy|bought",
    "dislike": "disliked?|thumbs?down",
    "retract": "(refund|return)(ed)?",
    "rate": "rating|rated",
}
_MOST_WORDS = 1000  # a column with more does not hold types


class Kinds(NamedTuple):
    kinds: NDArray[np.uint8]
    actions: NDArray[np.uint8]
    values: Floats  # that `--event-type` gives; otherwise NaN


def holds_kinds(table: Table, roles: Roles, role: str, choices: FileChoices) -> bool:
    """Whether a column that is named like the event's type holds that."""
    words = as_text(table.sample(roles[role])).unique().drop_nulls().to_list()
    ours = _ROW_TYPES if role == "type" else ()
    if any(word in choices.mapping.types or word.lower() in ours for word in words):
        return True
    if "rating" in roles and not table.columns[roles["rating"]].null_count():
        return False
    is_plain = "rating" in roles or (role == "type" and _is_called_type(table, roles))
    return not is_plain or any(_meaning(word, EventMapping()) for word in words)


def read_kinds(table: Table, roles: Roles, choices: FileChoices) -> Kinds:
    """Rows of a type that is unknown are refused, and those of one to ignore are left out."""
    types, actions = (table.texts(roles.get(role)).fill_null("") for role in ("type", "action"))
    is_interaction = types == "interact"
    words = actions.zip_with((is_interaction | (types == "")) & (actions != ""), types)
    distinct = words.unique(maintain_order=True).head(_MOST_WORDS)
    trusted = set(types.unique()) if _is_called_type(table, roles) else set()
    meanings = {
        word: _meaning(word, choices.mapping, word in trusted) if word else _usual(roles, choices)
        for word in distinct
    }
    if guessed := [
        f"{shown(word)} as {meaning.action or meaning.type}"
        for word, meaning in meanings.items()
        if meaning
        and word.lower() not in ("", *_ROW_TYPES)
        and not {word, OTHERS} & choices.mapping.types.keys()
    ]:
        table.report.note(f"read {', '.join(guessed[:20])}; --event-type says otherwise")
    codes = words.replace_strict(distinct, range(len(distinct)), default=len(distinct)).to_numpy()
    known = [meaning or Meaning("interact") for meaning in (*meanings.values(), None)]

    # A row that is said to be an interaction is whole without its word, as a message is.
    is_unknown = np.array([meaning is None for meaning in (*meanings.values(), None)])[codes]
    is_plain = is_unknown & (is_interaction.to_numpy() | choices.interactions)
    if is_plain.any():
        unknown = words.filter(is_plain).unique(maintain_order=True)
        table.report.note(f"rows of {listed(unknown)} are interactions with no action")
    is_item = np.array([meaning.type == "item" for meaning in known])[codes]
    table.refuse((is_unknown & ~is_plain) | is_item, lambda row: _advice(words[row]))
    is_ignored = np.array([meaning.type == IGNORE for meaning in known])[codes]
    table.pass_over(is_ignored, "of a type that is set to be ignored")
    return Kinds(
        np.array([KIND_OF.get(meaning.type, 0) for meaning in known], np.uint8)[codes],
        np.array([CODE_OF[meaning.action] for meaning in known], np.uint8)[codes],
        np.array([meaning.value for meaning in known], np.float64)[codes],
    )


def are_order_lines(roles: Roles) -> bool:
    return bool({"order", "quantity"} & roles.keys()) and not {"type", "action"} & roles.keys()


def _is_called_type(table: Table, roles: Roles) -> bool:
    return "type" in roles and (not table.names or simplified(table.names[roles["type"]]) == "type")


def _meaning(word: str, mapping: EventMapping, is_type: bool = False) -> Meaning | None:
    """Outside a column called `type`, a shop's `remove_item` may be about a basket."""
    is_ours = word.lower() in _ROW_TYPES and (is_type or word.lower() != "remove_item")
    if is_ours and word not in mapping.types:
        return Meaning(word.lower())
    usual = (ours for ours, words in _USUAL_WORDS.items() if re.fullmatch(words, simplified(word)))
    return (
        mapping.types.get(word)
        or mapping.types.get(OTHERS)
        or next(map(parse_meaning, usual), None)
    )


def _usual(roles: Roles, choices: FileChoices) -> Meaning:
    """Of a row that names no type."""
    if not choices.interactions and "rating" in roles:
        return Meaning("rate")
    is_purchase = are_order_lines(roles) and not choices.interactions
    usual = parse_meaning("purchase" if is_purchase else "interact")
    return choices.mapping.types.get(OTHERS, usual)


def _advice(word: str) -> str:
    return (
        f"{shown(word)} is no type of row that is known; say what it is, as in "
        f"--event-type {shown(word + '=view')}, or =cart, =purchase, =retract or =ignore"
    )
