"""Random choices that depend on nothing but the count of events, so that a replay repeats them."""

from streamrec.compiled.decorators import step
from streamrec.compiled.hashing import HASH_BITS, mix
from streamrec.model.storage.records import Totals

_DRAWS = 64  # for each event. Each use has its own, so that they are independent:
SAMPLING_DRAW, CONTEXT_DRAW = 0, _DRAWS - 1


@step
def chance(totals: Totals, draw: int) -> float:
    """A number from 0 up to 1."""
    return mix(totals.events * _DRAWS + draw) / (1 << HASH_BITS)
