"""The items most like one: by who chose them together, by audience, and by their texts.

Each of the three is a cosine, weighed by the evidence for it. So an item with few events is placed
by its tags and title, and two that one user happened to share are not twins.
"""

import math

from streamrec.compiled.decorators import step
from streamrec.compiled.vectors import LANES, assign, lanes, load, store
from streamrec.linalg.ridge import multiply
from streamrec.model.items import terms
from streamrec.model.items.summary import content_of
from streamrec.model.ranking import best, candidates, interests, lists, search, tallies
from streamrec.model.ranking.marks import EXCLUDED, mark_of
from streamrec.model.ranking.ranker import Ranker, list_best
from streamrec.model.ranking.tallies import MOST_BY_TEXT, UNSEEN_EVENTS, Part
from streamrec.model.storage.records import Item
from streamrec.model.storage.tables import TASTE_START, Model

_NEIGHBOURS, _TWO_HOPS, _BY_TEXT, _BY_SVD = 64, 32, 96, 96  # candidates from each source
_HALF_TRUSTED = 10.0  # users who chose an item, at which its audience counts half
_DOUBT = 10.0  # are added to a row's, so that a chance meeting of rare items is small
_HALF_TOGETHER = 0.1  # the cosine of links that counts half
# The most that each can give. They add up like independent chances, so the sum stays below 1.
_LINKS, _AUDIENCE, _TEXT = 0.7, 0.5, 0.8
_TEXT_BESIDE_EVIDENCE = 0.6  # what is left of the text's weight where the audience is known
_TEXT_OF_OBSCURE = 0.6  # the most that it loses where the other item is far less known
_TWO_HOPS_WORTH, _TASTE_WORTH = 0.25, 0.25  # beside a direct link's, and activity's, 1
_BY_POPULARITY, _BY_CONTENT = 0.05, 0.5  # in the search for candidates, beside activity's 1
_TINY = 1e-9  # keeps a division from being 0/0


@step
def list_similar(ranker: Ranker, item_row: int, n: int) -> int:
    """Write the best `n` candidates to `ranker.listed`, scored by the logarithm of their odds."""
    heap, count = ranker.best, ranker.count
    _gather(ranker, item_row)
    count.candidates = 0
    candidates.take_neighbours(ranker, _NEIGHBOURS, _TWO_HOPS, _BY_TEXT)
    _aim(ranker, item_row)
    candidates.take(ranker, search.find_best(ranker.search, _BY_SVD))
    interests.aim(ranker.interests)
    best.begin(heap, n)
    for other in ranker.candidates[: count.candidates]:
        likeness = _likeness(ranker, item_row, int(other))
        if likeness > 0:
            best.offer(heap, other, math.log(likeness / (1 - likeness)) + lists.tilt(ranker, other))
    _forget(ranker, item_row)
    return list_best(ranker, 0, best.finish(heap), 0.0)


@step
def list_next_similar(ranker: Ranker, item_row: int, n: int) -> int:
    """Of the search's next `n` items, those that anything ties to this one."""
    found, kept = lists.list_by_search(ranker, n), 0
    _gather(ranker, item_row)
    for at in range(found):
        ranker.listed[kept] = ranker.listed[at]
        kept += _likeness(ranker, item_row, ranker.listed[at].item) > 0
    _forget(ranker, item_row)
    return kept


@step
def _gather(ranker: Ranker, item_row: int) -> None:
    mark_of(ranker.marks, item_row).flags |= EXCLUDED
    terms.ask(ranker.terms, item_row, 1.0)
    tallies.add_row(ranker.tallies, item_row, Part(1.0, 1.0, 1.0))
    tallies.add_two_hops(ranker.tallies)
    # The rare terms first, so that the common ones cannot use up the room.
    tallies.add_shared_terms(ranker.tallies, item_row, MOST_BY_TEXT // 16)
    tallies.add_shared_terms(ranker.tallies, item_row, MOST_BY_TEXT)


@step
def _forget(ranker: Ranker, item_row: int) -> None:
    terms.stop_asking(ranker.terms, item_row)
    tallies.clear(ranker.tallies)


@step
def _trust(item: Item) -> float:
    return item.choices / (item.choices + _HALF_TRUSTED)


@step
def _aim(ranker: Ranker, item_row: int) -> None:
    model, finder, shape = ranker.model, ranker.search, ranker.model.shape
    trust = _trust(model.items[item_row])
    assign(finder.weights, load(finder.weights) * 0.0)
    assign(finder.origin, load(finder.weights))
    finder.weights.popularity = _BY_POPULARITY * trust
    multiply(finder.direction, 0.0)
    for lane in range(shape.activity_start, shape.width, LANES):
        store(finder.direction, lane, lanes(model.vectors, item_row * shape.width + lane) * trust)
    if model.sizes.content:
        store(finder.direction, shape.width, content_of(model, item_row) * _BY_CONTENT)


@step
def _likeness(ranker: Ranker, item_row: int, other: int) -> float:
    model = ranker.model
    own_trust, others_trust = _trust(model.items[item_row]), _trust(model.items[other])
    trust = math.sqrt(own_trust * others_trust)
    tally = ranker.tallies.entries[mark_of(ranker.marks, other).tally]
    events, others = model.link_rows[item_row].events, model.link_rows[other].events
    weight = (tally.after + tally.before + tally.two_hops * _TWO_HOPS_WORTH) * (
        events + UNSEEN_EVENTS
    )
    links = weight * weight / (weight + 1)  # one user's link counts half
    links /= math.sqrt((events + _DOUBT) * (others + _DOUBT))
    by_links = _LINKS * links / (links + _HALF_TOGETHER) * (trust > 0)
    by_audience = _AUDIENCE * trust * max(_audience_cosine(model, item_row, other), 0.0) ** 2
    text = min(terms.cosine(ranker.terms, other), 1.0)
    by_text = _TEXT * text * (1 - (1 - _TEXT_BESIDE_EVIDENCE) * own_trust)
    by_text *= 1 - _TEXT_OF_OBSCURE * max(own_trust - others_trust, 0.0)
    return 1 - (1 - by_links) * (1 - by_audience) * (1 - by_text)


@step
def _audience_cosine(model: Model, one: int, other: int) -> float:
    """Of the two items' activity and taste together."""
    vectors, width = model.vectors, model.shape.width
    both = first = second = 0.0
    for lane in range(TASTE_START, width):
        weight = 1.0 if lane >= model.shape.activity_start else _TASTE_WORTH
        x, y = vectors[one * width + lane], vectors[other * width + lane]
        both, first, second = both + weight * x * y, first + weight * x * x, second + weight * y * y
    return both / math.sqrt(first * second + _TINY)
