"""Compiling the kernels, or loading them, before the first event or query has to wait for it."""

from streamrec.linalg.compiled import CACHE_FOLDER, IS_CACHED
from streamrec.linalg.revision import remove_given_pair
from streamrec.model import chunk_lists, queries
from streamrec.model.changes import mark_rows
from streamrec.model.predictor import Predictor
from streamrec.model.settings import ModelSettings

_DONE = CACHE_FOLDER / "complete"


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
    for matrix in copy._store.matrices:  # so few events may never have taken the core route
        matrix.factors.tables.entry(remove_given_pair, 0, 0, 0.0)
    _query(model)
    if IS_CACHED and not is_compiled():
        _DONE.touch()


def _query(model: Predictor) -> None:
    model.predict(2, 2, explain=True)
    model._store.unsort_index()
    model.recommend(2)
    model.ratings(2)
    queries.explain_ranking(model._model, 0, 0, 0.0)
    chunk_lists.relink(model._model, model._work.excluded[:0])
    mark_rows(model._model.index.stale, model._work.excluded[:0])


if __name__ == "__main__":
    warm_up()
