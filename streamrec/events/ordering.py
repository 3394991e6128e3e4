"""Times that keep a batch's order around its erasures and removals.

Kafka keeps order within a partition, and a removal travels on another one than its item's ratings.
Only timestamps can then say which came first. So the events on an id that a batch erases or
removes all get a time, and no two on either side of the erasure get the same.
"""

import math
import time
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import EventBatch, Kind

_Subject = tuple[Kind, str]  # the kind of event that erases an id, and the id
_LOG_TICK = 0.001  # Kafka's times are whole milliseconds


def is_erasure(batch: EventBatch) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (batch.kinds == Kind.ERASE_USER) | (batch.kinds == Kind.REMOVE_ITEM)
    return found


def as_history(batch: EventBatch) -> EventBatch:
    """For a file in time order. An event with no time, but with a later one on the same erased
    id that has one, lies in the past: it takes the time of the rows above it."""
    if not (involved := _involved(batch)):
        return batch
    times, above = batch.timestamps.copy(), np.fmax.accumulate(batch.timestamps)
    following: dict[_Subject, float] = {}
    for at, subjects in reversed(involved.items()):
        if math.isnan(times[at]) and (later := [following[s] for s in subjects if s in following]):
            times[at] = np.fmin(above[at], min(later))
        if not math.isnan(times[at]):
            following.update(dict.fromkeys(subjects, times[at]))
    return _untied(replace(batch, timestamps=times), involved)


def for_the_log(batch: EventBatch) -> EventBatch:
    """Date now what has no time, or a later one. Returns once the log's clock is past them."""
    if not (involved := _involved(batch)):
        return batch
    times, now = batch.timestamps.copy(), time.time()
    times[[*involved]] = np.fmin(times[[*involved]], now)
    batch = _untied(replace(batch, timestamps=times), involved)
    time.sleep(max(now + len(involved) * math.ulp(now) + _LOG_TICK - time.time(), 0))
    return batch


def _involved(batch: EventBatch) -> dict[int, list[_Subject]]:
    """By position and in order, the events on ids that the batch erases, with those ids."""
    involved: dict[int, list[_Subject]] = {}
    for kind, names in ((Kind.ERASE_USER, batch.users), (Kind.REMOVE_ITEM, batch.items)):
        if erased := {names[at] for at in np.flatnonzero(batch.kinds == kind).tolist()}:
            subjects = {name: name for name in erased}
            if kind == Kind.ERASE_USER:  # a merged session goes with its user
                merges = np.flatnonzero(batch.kinds == Kind.MERGE).tolist()
                subjects |= {batch.items[at]: names[at] for at in merges if names[at] in erased}
                for at in merges:
                    if batch.items[at] in erased:
                        involved.setdefault(at, []).append((kind, batch.items[at]))
            for at, name in enumerate(names):
                if name in subjects:
                    involved.setdefault(at, []).append((kind, subjects[name]))
    return dict(sorted(involved.items()))


def _untied(batch: EventBatch, involved: dict[int, list[_Subject]]) -> EventBatch:
    """Move ties apart, in place, by the least step that a number can take."""
    erases = is_erasure(batch)
    last: dict[tuple[_Subject, float], tuple[float, bool]] = {}
    for at, subjects in involved.items():
        stated = given = float(batch.timestamps[at])
        if math.isnan(stated):
            continue
        for subject in subjects:
            if tied := last.get((subject, stated)):
                is_apart = tied[1] or erases[at]
                given = max(given, math.nextafter(tied[0], math.inf) if is_apart else tied[0])
        last.update({(subject, stated): (given, erases[at]) for subject in subjects})
        batch.timestamps[at] = given
    return batch
