"""Learning a view, a purchase or a dislike, or that they are taken back."""

from streamrec.compiled.decorators import step
from streamrec.model.learning import activity, choices, taking_back
from streamrec.model.learning.influence import Weights, count_event
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.history import actions_of, is_disliked, set_actions, strength
from streamrec.model.storage.records import CARTED, DISLIKED, INTERACTED, PURCHASED, RETRACTED, Slot

_WANTED = CARTED | PURCHASED


@step
def interact(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    model, user = learner.model, learner.model.users[event.user]
    if model.slots[slot].kind != INTERACTED:
        activity.fill_slot(model, event, slot, weights)
        user.interactions += 1
        model.items[event.item].interactions += 1
        model.totals.interactions += 1
        activity.add_popularity(learner, event, slot, weights)
        count_event(model.totals, user)
    else:
        _interact_again(learner, event, slot, weights)
    chunk_lists.bring_forward(learner.lists, event.user, slot)


@step
def retract(learner: Learner, event: Event, slot: int) -> None:
    if learner.model.slots[slot].kind == INTERACTED:
        taking_back.take_interactions(learner, event.user, slot)
    learner.model.slots[slot].kind = RETRACTED


@step
def actions_with(held: Slot, event: Event) -> int:
    """Actions add up, but of a dislike and a cart or purchase, the later decides."""
    had, is_latest = actions_of(held), event.is_untimed or event.time >= held.time
    if event.actions & DISLIKED:
        return had | (event.actions if is_latest or not had & _WANTED else event.actions ^ DISLIKED)
    if event.actions & _WANTED and is_latest:
        had &= ~DISLIKED
    return had | event.actions


@step
def _interact_again(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    held = learner.model.slots[slot]
    before, actions = strength(held), actions_with(held, event)
    if actions & DISLIKED and held.times:
        choices.take_back(learner, slot)
    set_actions(held, actions)
    held.value = max(held.value, event.value)  # the heaviest stays
    if held.times:
        choices.repeat(learner, event, slot, before, event.is_untimed or event.time > held.time)
    elif not (is_disliked(held) or choices.is_overruled(learner, event)):
        choices.add(learner, event, slot, weights)
