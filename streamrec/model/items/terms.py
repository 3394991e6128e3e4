"""Items' tags and title words, as an inverted index for their exact TF-IDF cosine.

It follows from the catalogue, and is not stored. No result may depend on the order of a term's
postings, which is another after a restart.
"""

import math
import re
from collections.abc import Mapping
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import inlined_step, kernel, step
from streamrec.compiled.records import Float32, Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables

TAG = 1 << 32  # in a term's code, above the checksum of its text
_WORDS = re.compile(r"\w{2,}").findall
_WORD_WEIGHT = 0.8  # beside a tag's 1
_COMMONEST = 0.2  # the weight of a term that every item has
_FEW_POSTINGS = 1024


def codes_of(title: str | None, tags: tuple[str, ...]) -> list[int]:
    words = map(crc32, map(str.encode, _WORDS((title or "").casefold())))
    return list(dict.fromkeys([*(TAG | crc32(tag.casefold().encode()) for tag in tags), *words]))


class Term(Record):
    latest: Int32  # posting
    items: Int32
    log_items: Float32
    weight: Float32  # as a tag or as a word
    asked: Float32  # its part in what the query at hand is looking for


class Posting(Record):
    item: Int32  # 0 once the item has been described anew
    term: Int32
    earlier: Int32  # posting of the same term


class Span(Record):
    """An item's postings."""

    start: Int32
    stop: Int32


class Census(Record):
    postings: Int64
    outdated: Int64
    items: Int64
    log_items: Float64


class Terms(Tables):
    census: Census
    terms: Rows[Term]
    postings: Rows[Posting]
    spans: Rows[Span]  # for each item

    def __init__(self) -> None:
        super().__init__()
        self._numbers: dict[int, int] = {}  # of the terms, by code

    @property
    def is_wasteful(self) -> bool:
        return 2 * self.census.outdated > self.census.postings + _FEW_POSTINGS

    def clear(self) -> None:
        self.terms.array[:], self.spans.array[:] = 0, 0
        self.census.reset()
        self._numbers.clear()

    def set(self, codes: Mapping[int, list[int]]) -> None:
        """Replace these items' terms."""
        numbers, flat = self._numbers, list(chain.from_iterable(codes.values()))
        terms = [numbers.setdefault(code, len(numbers)) for code in flat]
        self.terms.reserve(len(numbers))
        self.postings.reserve(self.census.postings + len(flat) + 1)
        items, lengths = [*codes], [*map(len, codes.values())]
        _set(self, *(np.array(column, np.int64) for column in (items, lengths, terms, flat)))


_Column = NDArray[np.int64]


@kernel
def _set(index: Terms, items: _Column, lengths: _Column, terms: _Column, codes: _Column) -> None:
    census, at = index.census, 0
    for number in range(len(items)):
        span = index.spans[items[number]]
        for posting in index.postings[span.start : span.stop]:
            _count(index.terms[posting.term], -1)
            posting.item = 0
        census.outdated += span.stop - span.start
        census.items += int(lengths[number] > 0) - int(span.stop > span.start)
        span.start = census.postings + 1
        span.stop = span.start + lengths[number]
        for place in range(span.start, span.stop):
            posting, term = index.postings[place], index.terms[terms[at]]
            posting.item, posting.term, posting.earlier = items[number], terms[at], term.latest
            term.latest, term.weight = place, 1.0 if codes[at] & TAG else _WORD_WEIGHT
            _count(term, 1)
            at += 1
        census.postings += lengths[number]
    census.log_items = math.log(max(census.items, 1))


@step
def _count(term: Term, change: int) -> None:
    term.items += change
    term.log_items = math.log(max(term.items, 1))


@inlined_step
def postings_of(index: Terms, item_row: int) -> range:
    return range(index.spans[item_row].start, index.spans[item_row].stop)


@inlined_step
def term_at(index: Terms, posting: int) -> Term:
    return index.terms[index.postings[posting].term]


@inlined_step
def _weight(index: Terms, term: Term) -> float:
    return term.weight * (index.census.log_items - term.log_items + _COMMONEST)


@step
def ask(index: Terms, item_row: int, amount: float) -> None:
    """Add this multiple of an item's unit vector to what is being looked for."""
    squares = 0.0
    for posting in postings_of(index, item_row):
        squares += _weight(index, term_at(index, posting)) ** 2
    for posting in postings_of(index, item_row):
        term = term_at(index, posting)
        term.asked += amount * _weight(index, term) / math.sqrt(squares)


@step
def stop_asking(index: Terms, item_row: int) -> None:
    for posting in postings_of(index, item_row):
        term_at(index, posting).asked = 0.0


@inlined_step
def cosine(index: Terms, item_row: int) -> float:
    """The sum of an item's cosines with those asked for, each times its amount."""
    total = squares = 0.0
    for posting in postings_of(index, item_row):
        term = term_at(index, posting)
        weight = _weight(index, term)
        total, squares = total + weight * term.asked, squares + weight * weight
    return total / math.sqrt(squares) if total else 0.0
