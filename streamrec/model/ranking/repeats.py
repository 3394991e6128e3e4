"""How often, how lately and how regularly a user has had an item, in five bytes of its slot."""

import math

from streamrec.compiled.decorators import inlined_step, step
from streamrec.model.storage.records import FULL_WEIGHT, MOST_TIMES, Slot

_HABIT_KEPT = 0.8  # from one visit of the user's to the next
_LONG_AGO = 16  # visits, from which it fades more slowly
_VISITS = 2**15  # a slot counts them modulo this
_STEPS_PER_DOUBLING = 8  # of an interval, so that a byte holds a century of seconds


@inlined_step
def visits_since(held: Slot, visits: float) -> int:
    return (int(visits) - held.visit) % _VISITS


@inlined_step
def habit(held: Slot, visits: float) -> float:
    """The share of the user's recent visits in which they had the item."""
    since = visits_since(held, visits)
    return (
        held.habit / FULL_WEIGHT * _HABIT_KEPT ** min(since, _LONG_AGO) / max(since / _LONG_AGO, 1)
    )


@inlined_step
def interval(held: Slot) -> float:
    """The usual seconds between two visits with the item."""
    return math.exp2(held.interval / _STEPS_PER_DOUBLING)


@step
def note(held: Slot, visits: int, time: float) -> None:
    """Count an interaction, before the slot takes its time."""
    if held.times == 0 or visits_since(held, visits):
        held.habit = round((habit(held, visits) + 1 - _HABIT_KEPT) * FULL_WEIGHT)
        if held.times:
            steps = min(math.log2(2 + abs(time - held.time)) * _STEPS_PER_DOUBLING, FULL_WEIGHT)
            held.interval = round((held.interval + steps) / 2 if held.interval else steps)
    held.times, held.visit = min(held.times + 1, MOST_TIMES), visits % _VISITS
