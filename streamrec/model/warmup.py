"""Compiling the kernels, or loading them, before the first event or query has to wait for it."""

from collections.abc import Callable

import numpy as np

from streamrec.compiled.decorators import CACHE_FOLDER, IS_CACHED
from streamrec.linalg.revision import remove_given_pair
from streamrec.model import queries
from streamrec.model.predictor import Predictor
from streamrec.model.ranking import linking
from streamrec.model.settings import ModelSettings
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.changes import mark_rows

_DONE = CACHE_FOLDER / "complete"
_LIST_KERNELS: list[tuple[Callable[..., object], int]] = [  # with how many numbers each takes
    (queries.passes_filters, 1),
    (queries.best_candidates, 1),
    (queries.next_by_search, 1),
    (queries.similar_candidates, 2),
    (queries.next_similar, 2),
    (queries.together_candidates, 2),
    (queries.own_items, 1),
    (queries.next_newest, 2),
    (queries.score_listed, 1),
    (queries.rate_listed, 1),
    (queries.explain_list, 1),
]


def is_compiled() -> bool:
    """Whether warming up will take a second, and not a minute."""
    return IS_CACHED and _DONE.exists()


def warm_up(settings: ModelSettings | None = None, learning: bool = True) -> None:
    if not learning:
        _query(Predictor(settings))
        return
    from streamrec.model.recommender import Recommender

    model = Recommender(settings)
    low, high = model.settings.scale or (1, 5)
    model.describe("0", title="A title", tags=["a tag"])
    for number in range(48):
        model.learn(number % 7, number % 11, (low, high)[number % 3 == 0])
    model.erase_user(0)
    model.remove_item(1)
    model.purge()
    copy = Recommender.restore(model.snapshot())
    copy.learn_many([1], [2], [high])
    model.apply(copy.take_changes())
    Recommender.rebuilt(model, model.settings)
    matrices = copy._learner.matrices
    for matrix in (matrices.activity, matrices.taste):  # so few events may never take this route
        matrix.svd.entry(remove_given_pair, 0, 0, 0.0)
    _query(model)
    if IS_CACHED and not is_compiled():
        _DONE.touch()


def _query(model: Predictor) -> None:
    model.predict(2, 2, explain=True)
    model._index.unsort()
    model._catalogue.terms.set({})
    linking.compile_kernels(model._model)
    model.recommend(2)
    model.ratings(2)
    # A model with no items, or none of an earlier format, calls none of these.
    for kernel, numbers in _LIST_KERNELS:
        model._queries.entry(kernel, *[0] * numbers)
    _match_attributes(model)
    chunk_lists.relink(model._model, np.empty(0, np.int32))
    mark_rows(model._model.changed.items, np.empty(0, np.int32))


def _match_attributes(model: Predictor) -> None:
    for price in (1, 2):  # the second time, only what has changed is tested
        model._catalogue.attributes.replace({0: {"price": price}})
        model.recommend(where={"price": 1}, only=[])


if __name__ == "__main__":
    warm_up()
