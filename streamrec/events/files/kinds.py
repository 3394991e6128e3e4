"""What each row of a table is: a rating, a view, a purchase, a return."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamrec.events.columns import Floats
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.roles import Roles, simplified
from streamrec.events.files.table import Table, as_text
from streamrec.events.mapping import IGNORE, OTHERS, EventMapping, Meaning, parse_meaning
from streamrec.events.reasons import shown
from streamrec.events.schema import CODE_OF, KIND_OF

_ROW_TYPES = ("rate", "unrate", "interact", "retract", "merge", "erase_user", "remove_item")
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
    if any(word in choices.mapping.types or word.lower() in _ROW_TYPES for word in words):
        return True
    if "rating" in roles and not table.columns[roles["rating"]].null_count():
        return False
    is_plain = "rating" in roles or simplified((table.names or [])[roles[role]]) == "type"
    return not is_plain or any(_meaning(word, EventMapping()) for word in words)


def read_kinds(table: Table, roles: Roles, choices: FileChoices) -> Kinds:
    """Rows of a type that is unknown are refused, and those of one to ignore are left out."""
    words = _words(table, roles)
    distinct = words.unique(maintain_order=True).head(_MOST_WORDS)
    meanings = [
        _meaning(word, choices.mapping) if word else _usual(roles, choices) for word in distinct
    ]
    codes = words.replace_strict(distinct, range(len(distinct)), default=len(distinct)).to_numpy()
    known = [meaning or Meaning("") for meaning in (*meanings, None)]
    table.refuse(
        np.array([meaning.type not in (*_ROW_TYPES, IGNORE) for meaning in known])[codes],
        lambda row: _advice(words[row]),
    )
    is_ignored = np.array([meaning.type == IGNORE for meaning in known])[codes]
    table.pass_over(is_ignored, "of a type that is set to be ignored")
    return Kinds(
        np.array([KIND_OF.get(meaning.type, 0) for meaning in known], np.uint8)[codes],
        np.array([CODE_OF[meaning.action] for meaning in known], np.uint8)[codes],
        np.array([meaning.value for meaning in known], np.float64)[codes],
    )


def are_order_lines(roles: Roles) -> bool:
    return bool({"order", "quantity"} & roles.keys()) and not {"type", "action"} & roles.keys()


def _words(table: Table, roles: Roles) -> pl.Series:
    """Each row's type, or the action of an interaction, or ""."""
    types, actions = (
        as_text(table.columns[roles[role]]).fill_null("")
        if role in roles
        else pl.repeat("", len(table.numbers), eager=True)
        for role in ("type", "action")
    )
    return actions.zip_with(types.is_in(["", "interact"]) & (actions != ""), types)


def _meaning(word: str, mapping: EventMapping) -> Meaning | None:
    if word not in mapping.types and word.lower() in _ROW_TYPES:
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
    usual = parse_meaning("purchase" if are_order_lines(roles) else "interact")
    return choices.mapping.types.get(OTHERS, usual)


def _advice(word: str) -> str:
    return (
        f"{shown(word)} is no type of row that is known; say what it is, as in "
        f"--event-type {shown(word + '=view')}, or =cart, =purchase, =retract or =ignore"
    )
