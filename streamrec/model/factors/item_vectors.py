"""An item's rows of the two SVDs, written into its vector for the workers."""

import math

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.tables import Singles, Tables
from streamrec.compiled.vectors import LANES, Vector, dot, lanes, load, store, times
from streamrec.linalg.ridge import combine, inner
from streamrec.model.factors.matrices import Matrices, RevisedMatrix
from streamrec.model.items.summary import ACTIVITY_SHRINKAGE, TASTE_SHRINKAGE, summarise
from streamrec.model.storage.tables import TASTE_START, Model
from streamrec.model.storage.weights import CONTENT_WIDTH

_LONGEST = 3.0  # taste vector, where the typical one is 1
_TINY = 1e-9  # keeps a division from being 0/0


class ItemVectors(Tables):
    model: Model
    matrices: Matrices
    from_content: Singles  # a regression: for each number of the content, a whole vector
    guess: Singles  # what that gives for one item

    def __init__(self, matrices: Matrices) -> None:
        super().__init__(model=matrices.model, matrices=matrices)
        self.from_content.resize(CONTENT_WIDTH * self.model.shape.width)
        self.guess.resize(self.model.shape.width)


@step
def _projected(matrix: RevisedMatrix, item_row: int) -> tuple[Vector, float]:
    row = times(load(matrix.svd.Q[item_row].vector), matrix.projection.transform)
    return row, math.sqrt(dot(row, row)) + _TINY


@step
def write_item(vectors: ItemVectors, item_row: int) -> None:
    model, taste = vectors.model, vectors.matrices.taste
    item, start = model.items[item_row], item_row * model.shape.width
    summarise(model, item_row)

    # A taste row is a sum over the item's raters, so their number divides it into its factors.
    row, norm = _projected(taste, item_row)
    length = min(norm * taste.projection.unit / (item.weighted_ratings + TASTE_SHRINKAGE), _LONGEST)
    item.taste_norm = length if item.ratings else 0.0
    store(model.vectors, start + TASTE_START, row * (item.taste_norm / norm))

    # Of an activity row only the direction says anything that the popularity does not.
    row, norm = _projected(vectors.matrices.activity, item_row)
    item.activity_norm = item.weighted_events / (item.weighted_events + ACTIVITY_SHRINKAGE)
    store(model.vectors, start + model.shape.activity_start, row * (item.activity_norm / norm))

    if item_row < model.sizes.content:
        # What shrinking has taken from each part is filled with what the content suggests.
        content, shape = model.content[item_row * CONTENT_WIDTH :], model.shape
        combine(content, vectors.from_content, CONTENT_WIDTH, shape.width, vectors.guess)
        share = TASTE_SHRINKAGE / (item.weighted_ratings + TASTE_SHRINKAGE)
        item.taste_norm += _add_guess(vectors, start, 0, shape.activity_start, share)
        share = ACTIVITY_SHRINKAGE / (item.weighted_events + ACTIVITY_SHRINKAGE)
        item.activity_norm += _add_guess(vectors, start, shape.activity_start, shape.width, share)


@step
def _add_guess(vectors: ItemVectors, start: int, first: int, stop: int, share: float) -> float:
    """To these lanes of the vector at `start`. Returns the length of what was added."""
    held, guess = vectors.model.vectors, vectors.guess
    for lane in range(first, stop, LANES):
        store(held, start + lane, lanes(held, start + lane) + lanes(guess, lane) * share)
    return share * math.sqrt(inner(guess, first, guess, first, stop - first))


@kernel
def set_taste_unit(matrices: Matrices) -> None:
    ratings = lengths = _TINY
    for item_row in range(matrices.model.sizes.items):
        count = matrices.model.items[item_row].weighted_ratings
        ratings += count
        lengths += count * _projected(matrices.taste, item_row)[1] / (count + TASTE_SHRINKAGE)
    matrices.taste.projection.unit = ratings / lengths


@kernel
def write_items(vectors: ItemVectors, start: int, stop: int) -> None:
    for item_row in range(start, stop):
        write_item(vectors, item_row)
