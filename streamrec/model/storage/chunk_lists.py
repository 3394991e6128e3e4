"""For each user, a list of the chunks that hold a rating, and one of those with an interaction.

The chunk that changed last comes first. So reaching a user's latest ratings costs the same however
many views, unratings and removed items lie between them. Only the learner has the links that lead
back, which it works out when it loads a model.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import inlined_step, kernel, step
from streamrec.compiled.records import Int32s, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import is_held
from streamrec.model.storage.records import CHUNK_SLOTS, INTERACTED, INTERACTIONS, RATINGS
from streamrec.model.storage.tables import Model


class BackLinks(Record):
    newer: Annotated[Int32s, (2,)]


class ChunkLists(Tables):
    model: Model
    back_links: Rows[BackLinks]  # for each chunk


@step
def list_of(kind: int) -> int:
    return INTERACTIONS if kind == INTERACTED else RATINGS


@inlined_step
def is_on_list(model: Model, slot: int, which: int) -> bool:
    return list_of(model.slots[slot].kind) == which and is_held(model, model.slots[slot])


@step
def _belongs(model: Model, chunk: int, which: int) -> bool:
    slot, end = chunk * CHUNK_SLOTS, (chunk + 1) * CHUNK_SLOTS
    while slot < end and not is_on_list(model, slot, which):
        slot += 1
    return slot < end


@step
def bring_forward(lists: ChunkLists, user_row: int, slot: int) -> None:
    """After a slot has been filled or renewed."""
    model, chunk = lists.model, slot // CHUNK_SLOTS
    user, which = model.users[user_row], list_of(model.slots[slot].kind)
    first = user.newest_chunks[which]
    if first == chunk:
        return
    _unlink(lists, user_row, chunk, which)
    user.is_out_of_order |= chunk < first
    model.chunks[chunk].older[which], user.newest_chunks[which] = first, chunk
    if first:
        lists.back_links[first].newer[which] = chunk
    mark(model.changed.chunks, chunk)


@step
def drop_if_empty(lists: ChunkLists, user_row: int, slot: int, which: int) -> None:
    """After a slot has stopped being held."""
    if not _belongs(lists.model, slot // CHUNK_SLOTS, which):
        _unlink(lists, user_row, slot // CHUNK_SLOTS, which)


@step
def _unlink(lists: ChunkLists, user_row: int, chunk: int, which: int) -> None:
    model, user = lists.model, lists.model.users[user_row]
    newer, older = lists.back_links[chunk].newer[which], model.chunks[chunk].older[which]
    if newer:
        model.chunks[newer].older[which] = older
        mark(model.changed.chunks, newer)
    elif user.newest_chunks[which] == chunk:
        user.newest_chunks[which] = older
    else:
        return
    if older:
        lists.back_links[older].newer[which] = newer
    lists.back_links[chunk].newer[which] = model.chunks[chunk].older[which] = 0
    mark(model.changed.chunks, chunk)


@kernel
def link_back(lists: ChunkLists) -> None:
    chunks = lists.model.chunks
    for chunk in range(lists.model.sizes.chunks):
        for which in (RATINGS, INTERACTIONS):
            older = chunks[chunk].older[which]
            if older:
                lists.back_links[older].newer[which] = chunk


@kernel
def relink(model: Model, users: NDArray[np.int32]) -> None:
    """Make these users' lists from their chains."""
    for user_row in users:
        user = model.users[user_row]
        for which in (RATINGS, INTERACTIONS):
            user.newest_chunks[which] = newer = 0
            chunk = user.last_slot // CHUNK_SLOTS
            while chunk:
                model.chunks[chunk].older[which] = 0
                if _belongs(model, chunk, which):
                    if newer:
                        model.chunks[newer].older[which] = chunk
                    else:
                        user.newest_chunks[which] = chunk
                    newer = chunk
                chunk = model.chunks[chunk].previous
