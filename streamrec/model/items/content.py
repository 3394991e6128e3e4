"""Items' content vectors: tags and title words, reduced by an SVD as in latent semantic indexing.

The SVD is fitted again when a quarter of the catalogue has changed. Until then a new item is
projected onto it, and a tag that it has not seen gets a direction of its own.
"""

import math
from hashlib import blake2b
from itertools import chain, count
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.records import Float32s, Int64, Record
from streamrec.compiled.tables import Rows
from streamrec.linalg.subspace import RUN, Cells, leading_triplets
from streamrec.model.items.catalogue import Catalogue
from streamrec.model.items.summary import ACTIVITY_SHRINKAGE, TASTE_SHRINKAGE
from streamrec.model.items.terms import TAG, codes_of
from streamrec.model.state import LEARNER_ONLY
from streamrec.model.storage.changes import mark_row
from streamrec.model.storage.groups import Group
from streamrec.model.storage.records import Item
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import TASTE_START
from streamrec.model.storage.weights import CONTENT_WIDTH

Floats = NDArray[np.floating]

_WORD_WEIGHT = 0.4  # beside a tag's 1, since a title says less of an item's kind
_MOST_TERMS = 50_000  # the rarer ones would hardly reach the leading directions
_ROUNDS = 4  # of subspace iteration
_PRIOR_ITEMS = 2.0  # the weight of the belief that content says nothing
_SHORT = 1e-3  # the squared length below which a vector is not made longer
# A fit rewrites every item, described or not. So it waits for these changes, added up.
_CHANGES, _CHANGES_PER_FITTED_ITEM, _CHANGES_PER_ITEM = 8, 1 / 4, 1 / 200
# It also goes along with a refit, up to so many described items, where it costs little beside it.
_CHEAP_ITEMS, _CHEAP_ITEMS_PER_EVENT = 100, 1 / 50


class Term(Record):
    """A tag or a title word."""

    vector: Annotated[Float32s, (CONTENT_WIDTH,)]
    code: Int64


class Progress(Record):
    terms: Int64
    fitted_items: Int64
    changes: Int64  # to the catalogue, since the last fit
    fits: Int64


class ContentFit:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._store, self._model, self.catalogue = store, store.model, catalogue
        self._terms: Rows[Term] = Rows(Term)
        self._progress = Progress()
        self._group = Group("terms", lambda: self._progress.terms)
        self._group.store(f"{LEARNER_ONLY}terms", self._terms)
        store.records[f"{LEARNER_ONLY}content_fit"] = self._progress.array
        store.parts.append(self._group)
        self._places: dict[int, int] = {}  # of the terms, by code
        self._places_fit = 0

    @property
    def is_stale(self) -> bool:
        return self._progress.changes > 0

    def describe(self, item: int) -> bool:
        """Bring an item's vector up to date. True if that changed every item's."""
        progress, sizes = self._progress, self._model.sizes
        self._note_change(item)
        sizes.content = sizes.items
        patience = _CHANGES + int(progress.fitted_items * _CHANGES_PER_FITTED_ITEM)
        if not progress.fits or progress.changes > patience + int(sizes.items * _CHANGES_PER_ITEM):
            self.fit()
            return True
        if self._places_fit != progress.fits:
            codes = self._terms.column(Term.code)[: progress.terms].tolist()
            self._places, self._places_fit = dict(zip(codes, count())), progress.fits
        codes = self._codes(item)
        known = [self._places[code] for code in codes if code in self._places]
        total = self._terms.column(Term.vector)[known].sum(axis=0)
        for code in codes:
            if code & TAG and code not in self._places:
                total += _own_direction(code)
        self._vectors()[item] = _unit(total)
        return False

    def forget(self, item: int) -> None:
        self._note_change(item)
        self._vectors()[item] = 0

    def _note_change(self, item: int) -> None:
        self._progress.changes += 1
        mark_row(self._model.changed.content, item)

    def fit_if_cheap(self, events_held: int) -> None:
        cheap = _CHEAP_ITEMS + events_held * _CHEAP_ITEMS_PER_EVENT
        if self.is_stale and self._progress.fitted_items <= cheap:
            self.fit()

    def fit(self) -> None:
        items, progress = self.catalogue.items(), self._progress
        listed = list(map(self._codes, items))
        lengths = np.fromiter(map(len, listed), np.intp, len(listed))
        codes, terms, counts = np.unique(
            np.fromiter(chain.from_iterable(listed), np.int64),
            return_inverse=True,
            return_counts=True,
        )
        is_tag = codes >= TAG
        weights = np.where(is_tag, 1.0, _WORD_WEIGHT) * np.log(1 + len(items) / counts) ** 0.5
        kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_TERMS])
        kept = kept[is_tag[kept] | (counts[kept] > 1)]
        columns = np.full(len(codes), -1)
        columns[kept] = np.arange(len(kept))
        rows = np.repeat(np.arange(len(items)), lengths)
        rows, terms = rows[columns[terms] >= 0], terms[columns[terms] >= 0]

        self._vectors()[:] = 0
        self._group.reserve(len(kept))
        self._terms.array[:] = 0
        if len(kept):
            values = weights[terms] / np.sqrt(np.bincount(rows, weights[terms] ** 2))[rows]
            cells = _in_runs((len(items), len(kept)), rows, columns[terms], values)
            u, s, v = leading_triplets(cells, CONTENT_WIDTH, np.zeros((0, 0)), _ROUNDS)
            self._vectors()[items, : len(s)] = _unit(u * s)
            self._terms.column(Term.code)[: len(kept)] = codes[kept]
            self._terms.column(Term.vector)[: len(kept), : len(s)] = v * weights[kept, None]
        progress.terms, progress.fitted_items = len(kept), len(items)
        progress.changes, progress.fits = 0, progress.fits + 1
        self._group.mark_all()
        self._store.content.mark_all()

    def learn_from_ratings(self) -> Floats:
        """Regress the items' biases and vectors on their content, which is all that an unrated
        item has. Stores the weights for the bias, and returns those for the vector."""
        model, content = self._model, self._vectors()
        used = np.flatnonzero(model.items.column(Item.weighted_events)[: len(content)] > 0)
        x, start = content[used].astype(np.float64), model.shape.activity_start
        vectors = model.vectors.array.reshape(-1, model.shape.width)[used]

        def regress(shrunk: Floats, evidence: object, shrinkage: float) -> Floats:
            """On values that were shrunk by evidence / (evidence + shrinkage)."""
            amounts = model.items.column(evidence)[used]
            kept = x * (amounts / (amounts + shrinkage))[:, None]
            gram = kept.T @ x + _PRIOR_ITEMS * np.eye(CONTENT_WIDTH)
            return np.linalg.solve(gram, x.T @ shrunk)

        sums, variances = model.items.column(Item.residual_sum), model.items.column(Item.variance)
        biases = sums[used] * variances[used]
        model.learned.content[:] = regress(biases, Item.precision, 1 / model.learned.item_prior)
        return np.hstack(
            [
                np.zeros((CONTENT_WIDTH, TASTE_START)),
                regress(vectors[:, TASTE_START:start], Item.weighted_ratings, TASTE_SHRINKAGE),
                regress(vectors[:, start:], Item.weighted_events, ACTIVITY_SHRINKAGE),
            ]
        )

    def _vectors(self) -> NDArray[np.float32]:
        return self._model.content.array.reshape(-1, CONTENT_WIDTH)[: self._model.sizes.content]

    def _codes(self, item: int) -> list[int]:
        return codes_of(self.catalogue.titles.get(item), self.catalogue.tags.get(item, ()))


def _own_direction(code: int) -> Floats:
    signs = np.frombuffer(blake2b(b"%d" % code, digest_size=CONTENT_WIDTH).digest(), np.uint8) & 1
    return np.where(signs, 1, -1) / math.sqrt(CONTENT_WIDTH)


def _unit(vectors: Floats) -> Floats:
    """Rows of length 1, but short for those that the SVD has all but left out."""
    unit: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + _SHORT)[..., None]
    return unit


def _in_runs(
    shape: tuple[int, int],
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    values: NDArray[np.float64],
) -> Cells:
    """Cells that are sorted by row, with each row filled up to whole runs."""
    lengths = np.bincount(rows, minlength=shape[0])
    runs = -(-lengths // RUN)
    shifts = (np.cumsum(runs) - runs) * RUN - (np.cumsum(lengths) - lengths)
    places = np.arange(len(rows)) + shifts[rows]
    cells = Cells(
        shape,
        np.repeat(np.arange(shape[0], dtype=np.int32), runs),
        np.zeros(runs.sum() * RUN, np.int32),
        np.zeros(runs.sum() * RUN, np.float32),
    )
    cells.columns[places], cells.values[places] = columns, values
    return cells
