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
    """How a title has the words that are searched for."""

    SINGULAR = 1  # only once their plural endings are gone
    INSIDE = 2  # within its own words
    STARTS = 3  # at the starts of its own words
    WORDS = 4  # as whole words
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
        longest, joined, distinct = stems[0], "".join(words), set(words)
        found: dict[int, int] = {}
        for item, folded in self._folded.items():
            has_stems = longest in folded and all(stem in folded for stem in stems)
            fit = _fit(distinct, folded) if has_stems else None
            if fit == Fit.WORDS or (joined in folded.replace(" ", "") and _has_run(folded, joined)):
                fit = _closeness(joined, distinct, self._titles[item], folded)
            if fit:
                found[item] = fit
        return found


def _fit(words: set[str], folded: str) -> Fit:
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


def _closeness(joined: str, words: set[str], title: str, folded: str) -> Fit:
    """For a title that has all of the words."""
    names, brackets = [folded], _BRACKETED.findall(title)
    if brackets:
        names.append(_fold(_BRACKETED.sub("", title)))
    if joined in [name.replace(" ", "") for name in names]:
        return Fit.EXACT
    names += [_fold(other) for other in brackets if not other.isdigit()]
    is_name = any(words ^ {*name.split()} <= _ARTICLES for name in names)
    return Fit.NAME if is_name else Fit.WORDS
