"""Applying the rules to a page's items: filters, then boosts, limits, pins and the offset.

Each is a lazy stage that does not know how long the list is to be. So a shorter list is the start
of a longer one, and pages neither overlap nor leave gaps.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from streamrec.model.lister import Entry
from streamrec.model.rules.checking import Rules
from streamrec.model.rules.conditions import Value, one_of
from streamrec.model.rules.matching import Bits, Matcher
from streamrec.model.rules.selection import Selection
from streamrec.model.sources import ALL, Source

_FIRST_BATCH, _GROWTH = 64, 4  # of a tail
_BELOW_CANDIDATES = 1.0  # by which the tail's best score lies under their lowest


def arrange(
    source: Source, rules: Rules, selection: Selection, matcher: Matcher, n: int
) -> list[Entry]:
    """From a source that has begun with the selection's filters."""
    wanted, pins = rules.offset + n, selection.pins
    quota = _Quota(rules.limits, matcher) if rules.limits else None
    # A pin takes the score of the item after it, so one more may be needed.
    best = source.candidates(ALL if quota or selection.boosts else wanted + len(pins) + bool(pins))
    entries = _ranked(source, best, selection, matcher, quota)
    if pins := [(position, item) for position, item in pins if source.passes(item)]:
        pinned = {item for _, item in pins}
        entries = (entry for entry in entries if entry[0] not in pinned)
    if quota:
        for _, item in pins:
            quota.admits(item, is_pinned=True)
        entries = (entry for entry in entries if quota.admits(entry[0]))
    return list(islice(_with_pins(entries, pins) if pins else entries, rules.offset, wanted))


class _Quota:
    """An item counts towards each of its values. One without the attribute is not limited."""

    def __init__(self, limits: dict[str, int], matcher: Matcher) -> None:
        self._limits, self._matcher = limits, matcher
        self._counts: Counter[tuple[str, Value, bool]] = Counter()  # to Python, true is 1

    def admits(self, item: int, is_pinned: bool = False) -> bool:
        """If it does, the item is counted."""
        keys = []
        for name in self._limits:
            held = self._matcher.attributes_for(name).of(item).get(name, [])
            values = held if isinstance(held, list) else [held]
            keys += [(name, value, isinstance(value, bool)) for value in values]
        if is_pinned or not any(map(self._is_full, keys)):
            self._counts.update(keys)
            return True
        return False

    def narrow(self, allowed: Bits) -> Bits:
        """Without the items that can no longer be admitted, which would take long to refuse."""
        for name in self._limits:
            if full := [key[1] for key in self._counts if key[0] == name and self._is_full(key)]:
                allowed = allowed & ~self._matcher.matching(one_of(name, full))
        return allowed

    def _is_full(self, key: tuple[str, Value, bool]) -> bool:
        return self._counts[key] >= self._limits[key[0]]


def _ranked(
    source: Source, best: list[Entry], selection: Selection, matcher: Matcher, quota: _Quota | None
) -> Iterator[Entry]:
    """Every item that the source has and the filters allow, by its boosted score."""
    boosts = selection.boosts
    if not boosts:
        yield from best
    allowed = matcher.everything() if selection.allowed is None else selection.allowed
    for bits, lift in boosts:  # what a boost favours gets candidates of its own
        source.allow(allowed & (bits if lift > 0 else ~bits))
        best += source.candidates(ALL)
    start = min(score for _, score in best) - _BELOW_CANDIDATES if best else None
    rest = _boosted(best, boosts, matcher) if boosts else []
    if start is not None:  # most lists end before the tail can have a part in them
        highest = start + sum(max(lift, 0.0) for _, lift in boosts)
        yield from (entry for entry in rest if entry[1] > highest)
        rest = [entry for entry in rest if entry[1] <= highest]
    yield from heapq.merge(rest, *_tails(source, allowed, boosts, quota, start), key=_falling)


def _falling(entry: Entry) -> float:
    return -entry[1]


def _boosted(best: list[Entry], boosts: list[tuple[Bits, float]], matcher: Matcher) -> list[Entry]:
    items, scores = [item for item, _ in best], np.array([score for _, score in best])
    scores += sum(lift * matcher.among(bits, items) for bits, lift in boosts)
    return sorted(zip(items, scores.tolist(), strict=True), key=_falling)


def _tails(
    source: Source,
    allowed: Bits,
    boosts: list[tuple[Bits, float]],
    quota: _Quota | None,
    start: float | None,
) -> list[Iterator[Entry]]:
    """A tail for each set of items that have the same boosts. Unboosted, the best has `start`."""
    sets = [(allowed, 0.0)]
    for bits, lift in boosts:
        halves = [((one & bits, total + lift), (one & ~bits, total)) for one, total in sets]
        sets = [half for half in chain.from_iterable(halves) if half[0].any()]
    begun = []
    for bits, lift in sets:
        source.allow(bits)
        if batch := source.tail(_FIRST_BATCH):
            begun.append((batch, bits, lift))
    shift = start - max(batch[0][1] for batch, _, _ in begun) if begun and start is not None else 0
    return [_tail(source, batch, bits, lift + shift, quota) for batch, bits, lift in begun]


def _tail(
    source: Source, batch: list[Entry], allowed: Bits, shift: float, quota: _Quota | None
) -> Iterator[Entry]:
    size = _FIRST_BATCH
    while batch:
        yield from ((item, score + shift) for item, score in batch)
        source.allow(quota.narrow(allowed) if quota else allowed)
        batch = source.tail(size := size * _GROWTH)


def _with_pins(entries: Iterator[Entry], pins: list[tuple[int, int]]) -> Iterator[Entry]:
    """A pin takes its neighbour's score, so scores still fall. One beyond the end moves up."""
    waiting, position, score = pins[::-1], 1, 0.0
    for item, score in entries:
        while waiting and waiting[-1][0] == position:
            yield waiting.pop()[1], score
            position += 1
        yield item, score
        position += 1
    yield from ((item, score) for _, item in reversed(waiting))
