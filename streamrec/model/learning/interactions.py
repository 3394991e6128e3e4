"""Learning a view or a purchase."""

from streamrec.compiled.decorators import step
from streamrec.model.clock import DAY
from streamrec.model.learning import activity
from streamrec.model.learning.influence import Weights, count_event
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.history import influence_of, strength
from streamrec.model.storage.records import EMPTY, Slot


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
        _interact_again(learner, event, model.slots[slot])
    chunk_lists.bring_forward(learner.lists, event.user, slot)


@step
def _interact_again(learner: Learner, event: Event, held: Slot) -> None:
    """The heaviest weight stays. Only more weight, or coming back another day, adds to a trend."""
    before = strength(held)
    held.value = max(held.value, event.value)
    amount = strength(held) - before
    if event.time // DAY > held.time // DAY:
        amount += min(before, 1.0)
    if amount > 0 and held.influence:
        activity.add_trend(learner, event, amount * influence_of(held), False)
