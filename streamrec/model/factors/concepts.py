"""The served model's concepts, read from its item vectors."""

from collections.abc import Callable

import numpy as np

from streamrec.errors import InvalidInput
from streamrec.model.results import Concept, SimilarItem
from streamrec.model.storage.records import Item
from streamrec.model.storage.tables import TASTE_START, Model


def concepts(
    model: Model, matrix: str, poles: int, listed: Callable[[int, float], SimilarItem]
) -> list[Concept]:
    spectra = model.spectra
    if matrix == "activity":
        start, values, energy = (
            model.shape.activity_start,
            spectra.activity_values,
            spectra.activity_energy,
        )
    elif matrix == "taste":
        start, values, energy = TASTE_START, spectra.taste_values, spectra.taste_energy
    else:
        raise InvalidInput(f"matrix must be 'activity' or 'taste', not {matrix!r}")
    shown = np.flatnonzero(model.items.column(Item.known) > model.items.column(Item.hidden))
    vectors = model.vectors.array.reshape(-1, model.shape.width)

    def pole(lane: int, sign: int) -> list[SimilarItem]:
        loadings = sign * vectors[shown, lane]
        best = np.flatnonzero(loadings > 0)
        if len(best) > poles:
            best = best[np.argpartition(-loadings[best], poles)[:poles]]
        best = best[np.argsort(-loadings[best], kind="stable")]
        return [listed(int(shown[at]), sign * float(loadings[at])) for at in best]

    return [
        Concept(value, min(value**2 / energy, 1.0), pole(lane, 1), pole(lane, -1))
        for lane, value in enumerate(values[values > 0].tolist(), start)
    ]
