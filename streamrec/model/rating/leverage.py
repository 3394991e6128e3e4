"""How far each of a user's ratings moves a prediction: the dual form of the fold-in.

For features x, the fold-in gives x·w = Σᵢ (Xᵢ·v) yᵢ with v = Σx. So Xᵢ·v is the leverage of the
i-th rating. Explanations and the gradients of `tuning.py` both come from it.
"""

from streamrec.compiled.decorators import step
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.linalg.ridge import combine, inner
from streamrec.model.rating.fold_in import LEVEL_LANES, FoldIn, width_of
from streamrec.model.storage.tables import TASTE_START


class Leverage(Tables):
    fold: FoldIn
    weighted_x: Singles
    v: Singles

    def __init__(self, fold: FoldIn) -> None:
        super().__init__(fold=fold)
        self.weighted_x.resize(len(fold.x))
        self.v.resize(len(fold.x))


@step
def solve(leverage: Leverage, level: float, scalars: float, factors: float) -> None:
    """Find v for the item last predicted, with these weights on three parts of its features: the
    user's level; the item's bias and popularity; and its factors and content."""
    fold, width = leverage.fold, width_of(leverage.fold.model)
    for lane in range(width):
        weight = factors if lane >= TASTE_START else level if lane in LEVEL_LANES else scalars
        leverage.weighted_x[lane] = fold.x[lane] * weight
    combine(leverage.weighted_x, fold.Sigma, width, width, leverage.v)


@step
def of_row(leverage: Leverage, row: int) -> float:
    width = width_of(leverage.fold.model)
    return inner(leverage.fold.X, row * width, leverage.v, 0, width)


@step
def add_parts(leverage: Leverage, weight: float, parts: Rows[float]) -> None:
    """Add each rating's part in x·w, times `weight`, to `parts`: one for each of the entries."""
    fold = leverage.fold
    for row in range(fold.count.rows):
        parts[fold.rows[row].entry] += weight * of_row(leverage, row) * fold.y[row]
