"""Handing one slot of a session over to the user who has logged in."""

from streamrec.compiled.decorators import step
from streamrec.model.factors.item_vectors import write_item
from streamrec.model.factors.revising import Cell, cell_of, revise
from streamrec.model.learning import taking_back, timing
from streamrec.model.learning.influence import count_event
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.storage import chunk_lists, pairs
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import is_held, is_of_interactions, owner
from streamrec.model.storage.records import INTERACTED, LATEST_CHOICES, RATED


@step
def move(learner: Learner, event: Event) -> bool:
    """Empty the slot `event.source`. True if the user has it now, with its item none the wiser.

    False if they know the item already. The slot is then taken back, and the event is still to be
    learned, so that the item counts the two as one user.
    """
    model, slot = learner.model, event.source
    held, session_row = model.slots[slot], owner(model, slot)
    before = cell_of(learner.matrices.schedule, held)
    is_new = not (
        pairs.find(learner.pairs, event.user, event.item, True)
        or pairs.find(learner.pairs, event.user, event.item, False)
    )
    if is_new:
        _copy(learner, event)
    elif is_held(model, held):
        taking_back.take_from_scale(learner, slot)
        taking_back.take_from_item(learner, slot)

    kind = held.kind
    model.slots[slot], learner.shares[slot] = model.slots[0], learner.shares[0]
    held.item = event.item  # a running refit may have to read it again, so it stays until the sweep
    if kind in (RATED, INTERACTED):
        taking_back.take_from_user(learner, session_row, slot, chunk_lists.list_of(kind))
    mark(model.changed.slots, slot)
    revise(learner.matrices, session_row, slot, before)
    write_item(learner.vectors, event.item)
    return is_new


@step
def _copy(learner: Learner, event: Event) -> None:
    model, user = learner.model, learner.model.users[event.user]
    slot = pairs.new_slot(learner.pairs, event.user, event.item, is_of_interactions(event.kind))
    timing.place_in_history(model, event, slot)
    model.slots[slot], learner.shares[slot] = (
        model.slots[event.source],
        learner.shares[event.source],
    )
    held = model.slots[slot]
    held.visit = user.visits
    if held.times and event.time >= user.time:
        latest = model.latest[event.user].slots
        for at in range(LATEST_CHOICES - 1, 0, -1):
            latest[at] = latest[at - 1]
        latest[0] = slot
    timing.end(model, event, slot)
    if is_held(model, held):
        model.totals.users += user.ratings + user.interactions == 0
        count_event(model.totals, user)
        chunk_lists.bring_forward(learner.lists, event.user, slot)
        if held.kind == RATED:
            user.ratings += 1
            taking_back.filter_again(learner, event.user)
        else:
            user.interactions += 1
            user.repeats += max(held.times - 1, 0)
    mark(model.changed.users, event.user)
    mark(model.changed.slots, slot)
    revise(learner.matrices, event.user, slot, Cell(0.0, 0.0))
