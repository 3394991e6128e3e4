"""Numbered entries in bins by their worth, so that the best are found without sorting them all."""

from typing import Annotated

import numpy as np

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Int16
from streamrec.compiled.tables import Rows, Tables

BINS = 256  # eight for each doubling; the last holds the best, and bin 0 what is not above zero
_SHIFT = 20  # leaves a single-precision number its exponent and three more bits
_LOWEST = int(np.float32(2.0**-24).view(np.int32)) >> _SHIFT
_MOST_ENTRIES = 2**15


class Bins(Tables):
    """Each bin is a chain that ends in 0, so entries are numbered from 1."""

    firsts: Annotated[Rows[Int16], BINS]
    nexts: Annotated[Rows[Int16], _MOST_ENTRIES]


@step
def clear(bins: Bins) -> None:
    for at in range(BINS):
        bins.firsts[at] = 0


@inlined_step
def add(bins: Bins, entry: int, worth: float) -> None:
    bits: int = np.float32(worth).view(np.int32)  # type: ignore[assignment]
    at = np.uint64(min(max((bits >> _SHIFT) - _LOWEST, 1), BINS - 1) * (bits > 0))
    bins.nexts[np.uint64(entry)], bins.firsts[at] = bins.firsts[at], entry
