"""Learning a view or a purchase."""

from streamrec.compiled.decorators import step
from streamrec.model.learning import activity, choices
from streamrec.model.learning.influence import Weights, count_event
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.history import strength
from streamrec.model.storage.records import EMPTY


@step
def interact(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    model, user = learner.model, learner.model.users[event.user]
    if model.slots[slot].kind == EMPTY:
        activity.fill_slot(model, event, slot, weights)
        user.interactions += 1
        model.items[event.item].interactions += 1
        model.totals.interactions += 1
        activity.add_popularity(learner, event, slot, weights)
        count_event(model.totals, user)
    else:
        held = model.slots[slot]
        before, held.value = strength(held), max(held.value, event.value)  # the heaviest stays
        if held.times:
            choices.repeat(learner, event, slot, before, event.is_untimed or event.time > held.time)
        elif not choices.is_overruled(learner, event):
            choices.add(learner, event, slot, weights)
    chunk_lists.bring_forward(learner.lists, event.user, slot)
