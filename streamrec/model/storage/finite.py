"""The check that keeps NaN and infinity out of checkpoints."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from streamrec.model.state import NonFiniteModel, State


def _floats(dtype: np.dtype[Any], start: int = 0) -> Iterator[tuple[int, np.dtype[Any]]]:
    """The offset and type of each floating-point field, in nested records too."""
    for kind, offset, *_ in (dtype.fields or {}).values():
        yield from (
            [(start + offset, kind)] if kind.base.kind == "f" else _floats(kind, start + offset)
        )


@cache
def _float_runs(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A view of a record's floating-point fields, with neighbours joined into one."""
    runs: list[list[Any]] = []  # offset, type, count
    end = -1
    for offset, kind in _floats(dtype):
        count = kind.itemsize // kind.base.itemsize
        if offset == end and runs[-1][1] == kind.base:
            runs[-1][2] += count
        else:
            runs.append([offset, kind.base, count])
        end = offset + kind.itemsize
    return np.dtype(
        {
            "names": [f"at {offset}" for offset, _, _ in runs],
            "formats": [(kind, (count,)) for _, kind, count in runs],
            "offsets": [offset for offset, _, _ in runs],
            "itemsize": dtype.itemsize,
        }
    )


def require_finite(state: State) -> State:
    for name, array in state.items():
        parts = [array] if array.dtype.kind == "f" else []
        if array.dtype.names and name != "slots":  # slots hold nothing but checked input
            floats = array.view(_float_runs(array.dtype))
            parts = [floats[run] for run in floats.dtype.names or ()]
        if not all(np.isfinite(part).all() for part in parts):
            raise NonFiniteModel(f"The model's table {name!r} holds NaN or infinity.")
    return state
