"""What a new rating and a new interaction both do: fill a slot, and make the item more popular."""

import math

from streamrec.compiled.decorators import step
from streamrec.model.learning import choices, drift
from streamrec.model.learning.influence import Weights
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking.linking import is_choice
from streamrec.model.storage.history import influence_of, set_actions
from streamrec.model.storage.records import FULL_WEIGHT, INTERACTED
from streamrec.model.storage.tables import Model

_EARLY_EVENTS = 16  # of a user. Later ones weigh less, by the fourth root of their number.


@step
def fill_slot(model: Model, event: Event, slot: int, weights: Weights) -> None:
    """Before the event is counted with its user and its item."""
    user, item, held = model.users[event.user], model.items[event.item], model.slots[slot]
    is_new_user = user.ratings + user.interactions == 0
    drift.observe_event(model.drift, is_new_user, item.ratings + item.interactions == 0)
    model.totals.users += is_new_user
    held.kind, held.value, held.era = event.kind, event.value, model.totals.era
    set_actions(held, event.actions if event.kind == INTERACTED else 0)
    held.influence = round(weights.influence * FULL_WEIGHT)
    # The busiest users would otherwise own the leading directions.
    lateness = math.sqrt(math.sqrt(1 + user.events / _EARLY_EVENTS))
    held.activity_weight = round(held.influence / lateness)


@step
def add_popularity(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    model, totals = learner.model, learner.model.totals
    user, item, held = model.users[event.user], model.items[event.item], model.slots[slot]
    if held.influence:
        item.weighted_events += influence_of(held)
        totals.age += weights.teaching
    if is_choice(model, held) and not choices.is_overruled(learner, event):
        choices.add(learner, event, slot, weights)
    user.burst, user.age_at_last_event = weights.burst, totals.age
