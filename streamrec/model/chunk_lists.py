"""For each user, a list of the chunks that hold a rating, and one of those with an interaction.

The chunk that changed last comes first. So reaching a user's latest ratings costs the same however
many views, unratings and removed items lie between them. Only the learner has the links that lead
back, which it works out when it loads a model.
"""

import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.compiled import kernel, step
from streamrec.linalg.tables import Tables
from streamrec.model.changes import mark
from streamrec.model.history import is_held
from streamrec.model.layout import CHUNK_SLOTS, INTERACTED, INTERACTIONS, RATINGS, record

BACK_LINKS = record(newer=("i4", (2,)))


@step
def list_of(kind: int) -> int:
    return INTERACTIONS if kind == INTERACTED else RATINGS


@step
def is_on_list(model: Tables, slot: int, which: int) -> bool:
    return list_of(model.slots[slot].kind) == which and is_held(model, model.slots[slot])


@step
def _belongs(model: Tables, chunk: int, which: int) -> bool:
    slot, end = chunk * CHUNK_SLOTS, (chunk + 1) * CHUNK_SLOTS
    while slot < end and not is_on_list(model, slot, which):
        slot += 1
    return slot < end


@step
def bring_forward(learner: Tables, user: int, slot: int) -> None:
    """After a slot has been filled or renewed."""
    model, chunk = learner.model, slot // CHUNK_SLOTS
    person, which = model.users[user], list_of(model.slots[slot].kind)
    first = person.newest_chunks[which]
    if first == chunk:
        return
    _unlink(learner, user, chunk, which)
    person.disordered |= chunk < first
    model.chunks[chunk].older[which], person.newest_chunks[which] = first, chunk
    if first:
        learner.back_links[first].newer[which] = chunk
    mark(model.changed_chunks, chunk)


@step
def drop_if_empty(learner: Tables, user: int, slot: int, which: int) -> None:
    """After a slot has stopped being held."""
    if not _belongs(learner.model, slot // CHUNK_SLOTS, which):
        _unlink(learner, user, slot // CHUNK_SLOTS, which)


@step
def _unlink(learner: Tables, user: int, chunk: int, which: int) -> None:
    model, person = learner.model, learner.model.users[user]
    newer, older = learner.back_links[chunk].newer[which], model.chunks[chunk].older[which]
    if newer:
        model.chunks[newer].older[which] = older
        mark(model.changed_chunks, newer)
    elif person.newest_chunks[which] == chunk:
        person.newest_chunks[which] = older
    else:
        return
    if older:
        learner.back_links[older].newer[which] = newer
    learner.back_links[chunk].newer[which] = model.chunks[chunk].older[which] = 0
    mark(model.changed_chunks, chunk)


@kernel
def link_back(learner: Tables) -> None:
    chunks = learner.model.chunks
    for chunk in range(learner.model.sizes.chunks):
        for which in (RATINGS, INTERACTIONS):
            older = chunks[chunk].older[which]
            if older:
                learner.back_links[older].newer[which] = chunk


@kernel
def relink(model: Tables, users: NDArray[np.int32]) -> None:
    """Make these users' lists from their chains."""
    for user in users:
        person = model.users[user]
        for which in (RATINGS, INTERACTIONS):
            person.newest_chunks[which] = newer = 0
            chunk = person.last_slot // CHUNK_SLOTS
            while chunk:
                model.chunks[chunk].older[which] = 0
                if _belongs(model, chunk, which):
                    if newer:
                        model.chunks[newer].older[which] = chunk
                    else:
                        person.newest_chunks[which] = chunk
                    newer = chunk
                chunk = model.chunks[chunk].previous
