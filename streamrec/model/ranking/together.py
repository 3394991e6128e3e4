"""What is bought with a basket, whose items have no order.

The network is no help here: it foretells what follows the last few items. The score is a sum of
five terms, fitted as a softmax to items hidden from the second quarter of online-retail's orders.
The main one is the root of the summed squares of an item's shares in the basket's rows of the
neighbour table, so that one strong tie outweighs many faint ones.
"""

import math

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Int32
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.compiled.vectors import LANES, assign, lanes, load, store
from streamrec.linalg.ridge import inner, multiply
from streamrec.model.items import terms
from streamrec.model.items.summary import content_of
from streamrec.model.ranking import best, candidates, interests, lists, search
from streamrec.model.ranking.marks import mark_of
from streamrec.model.ranking.ranker import Ranker, list_best
from streamrec.model.ranking.tallies import share_unit
from streamrec.model.storage.records import BUCKET_LINKS

_LINKED, _BY_SVD = 128, 64  # candidates from each source
_BY_LINKS, _BY_TREND, _BY_AUDIENCE, _BY_TEXT, _BY_HAVING_HAD = 1.35, 0.35, 2.4, 1.5, 1.6
_FAINTEST_SHARE, _FAINTEST_TREND = 0.01, 0.2
_TINY = 1e-9  # keeps a division from being 0/0
_ADD, _OFFER, _CLEAR = range(3)


class Together(Tables):
    ranker: Ranker
    basket: Rows[Int32]  # the caller puts it here
    ties: Singles  # for each item, its summed squares; all zero between two lists


@step
def list_together(together: Together, size: int, n: int) -> int:
    """Write the best `n` candidates to `ranker.listed`, and leave the search aimed."""
    ranker, heap = together.ranker, together.ranker.best
    _visit_links(together, size, _ADD)
    best.begin(heap, _LINKED)
    _visit_links(together, size, _OFFER)
    ranker.count.candidates = 0
    candidates.take(ranker, _LINKED)
    _aim(together, size)
    candidates.take(ranker, search.find_best(ranker.search, _BY_SVD))

    interests.aim(ranker.interests)
    for item_row in together.basket[:size]:
        terms.ask(ranker.terms, item_row, 1 / math.sqrt(size))
    best.begin(heap, n)
    for item_row in ranker.candidates[: ranker.count.candidates]:
        best.offer(heap, item_row, _score(together, item_row))
    for item_row in together.basket[:size]:
        terms.stop_asking(ranker.terms, item_row)
    _visit_links(together, size, _CLEAR)
    return list_best(ranker, 0, best.finish(heap), 0.0)


@step
def _visit_links(together: Together, size: int, job: int) -> None:
    model, ties = together.ranker.model, together.ties
    for item_row in together.basket[:size]:
        row = model.link_rows[item_row]
        share = share_unit(row)
        for first in row.buckets[: row.size]:
            for link in model.links[first : first + BUCKET_LINKS]:
                if job == _ADD and model.items[link.item].choices > 0:
                    ties[link.item] += (share * (link.after + link.before)) ** 2
                elif job == _OFFER and ties[link.item] > 0:
                    best.offer_if_open(together.ranker.best, link.item, ties[link.item])
                    ties[link.item] *= -1  # so that it is offered once
                elif job == _CLEAR:
                    ties[link.item] = 0.0


@step
def _aim(together: Together, size: int) -> None:
    """At the score, without its links and with content for text."""
    ranker, finder = together.ranker, together.ranker.search
    model, shape, direction = ranker.model, ranker.model.shape, finder.direction
    assign(finder.origin, load(ranker.interests.now))
    assign(finder.weights, load(finder.weights) * 0.0)
    finder.weights.medium_trend = _BY_TREND
    multiply(direction, 0.0)
    for item_row in together.basket[:size]:
        for lane in range(shape.activity_start, shape.width, LANES):
            row = lanes(model.vectors, item_row * shape.width + lane)
            store(direction, lane, lanes(direction, lane) + row)
    length = math.sqrt(inner(direction, 0, direction, 0, shape.width) + _TINY)
    multiply(direction, _BY_AUDIENCE / length)
    for item_row in together.basket[: size if model.sizes.content else 0]:
        row = content_of(model, item_row) * (_BY_TEXT / size)
        store(direction, shape.width, lanes(direction, shape.width) + row)


@inlined_step
def _score(together: Together, item_row: int) -> float:
    ranker, model = together.ranker, together.ranker.model
    item, width = model.items[item_row], model.shape.width
    trend = math.exp(item.features.medium_trend - ranker.interests.now.medium_trend)
    audience = inner(ranker.search.direction, 0, model.vectors, item_row * width, width)
    return (
        _BY_LINKS * math.log(math.sqrt(abs(together.ties[item_row])) + _FAINTEST_SHARE)
        + _BY_TREND * math.log(trend + _FAINTEST_TREND)
        + audience * min(item.choices, 1.0)
        + _BY_TEXT * terms.cosine(ranker.terms, item_row)
        + _BY_HAVING_HAD * (model.slots[mark_of(ranker.marks, item_row).own_slot].times > 0)
        + lists.tilt(ranker, item_row)
    )
