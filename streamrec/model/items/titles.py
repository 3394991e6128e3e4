"""Finding items by their title, whatever its case, accents and punctuation."""

import re
import unicodedata
from enum import IntEnum

_DROPPED = re.compile("[\u0300-\u036f'\u2019]")  # accents and apostrophes
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_WORDS = re.compile(r"[^\W_]+").findall
_PLURAL = re.compile(r"(?<=\w{3})(ies|(?<=[sxh])es|(?<!s)s)$")
_BRACKETED = re.compile(r"\(([^()]*)\)")
_ARTICLES = {"the", "a", "an"}


class Fit(IntEnum):
    SINGULAR = 1  # the title has the words, once their plural endings are gone
    INSIDE = 2  # of its own words
    STARTS = 3  # of its own words
    WORDS = 4
    NAME = 5  # they are all of the title but its brackets and articles, or all of a bracket
    EXACT = 6


def _fold(text: str) -> str:
    """Its words, with a space on either side of each.

    >>> _fold("Léon: WALL·E's")
    ' leon wall es '
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)
    return f" {' '.join(_WORDS(_DROPPED.sub('', text.lower())))} "


class TitleSearch:
    def __init__(self, titles: dict[int, str]) -> None:
        self._titles = titles
        self._folded: dict[int, str] | None = None  # until the first search, since few sites search

    def note(self, item: int) -> None:
        """Its title has changed."""
        if self._folded is not None:
            self._folded.pop(item, None)
            if item in self._titles:
                self._folded[item] = _fold(self._titles[item])

    def find(self, text: str) -> dict[int, int]:
        """How well each title fits that has all of the words, or has them run together."""
        if self._folded is None:
            self._folded = {item: _fold(title) for item, title in self._titles.items()}
        words = _fold(text).split()
        if not words:
            return {
                item: Fit.INSIDE for item, title in self._titles.items() if text.strip() in title
            }
        stems = sorted({_PLURAL.sub("", word) for word in words}, key=len, reverse=True)
        longest, joined = stems[0], "".join(words)
        found: dict[int, int] = {}
        for item, folded in self._folded.items():
            if longest in folded and all(stem in folded for stem in stems):
                found[item] = _fit(words, folded)
            if joined in folded.replace(" ", "") and _has_run(folded, joined):
                found[item] = Fit.WORDS
        for item in [item for item, fit in found.items() if fit == Fit.WORDS]:
            found[item] = _closeness(words, self._titles[item])
        return found


def _fit(words: list[str], folded: str) -> Fit:
    for fit, form in ((Fit.WORDS, " {} "), (Fit.STARTS, " {}"), (Fit.INSIDE, "{}")):
        if all(form.format(word) in folded for word in words):
            return fit
    return Fit.SINGULAR


def _has_run(folded: str, joined: str) -> bool:
    """Whether some of the title's words in a row spell this, as "wall e" does "walle"."""
    words = folded.split()
    for first in range(len(words)):
        left = joined
        for word in words[first:]:
            if not left.startswith(word):
                break
            if not (left := left[len(word) :]):
                return True
    return False


def _closeness(words: list[str], title: str) -> Fit:
    """For a title that has all of the words."""
    whole, name = _fold(title).split(), _fold(_BRACKETED.sub("", title)).split()
    if "".join(words) in ("".join(whole), "".join(name)):
        return Fit.EXACT
    others = [_fold(other).split() for other in _BRACKETED.findall(title) if not other.isdigit()]
    is_name = any({*words} - _ARTICLES == {*one} - _ARTICLES for one in (whole, name, *others))
    return Fit.NAME if is_name else Fit.WORDS
