"""What a new rating and a new interaction both do: fill a slot, and make the item more popular."""

import math

from streamrec.compiled.decorators import step
from streamrec.model import clock
from streamrec.model.items import trends
from streamrec.model.learning import drift
from streamrec.model.learning.influence import Weights
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking.training import note_trend
from streamrec.model.rating import scale
from streamrec.model.storage.history import influence_of, strength
from streamrec.model.storage.records import FULL_WEIGHT, INTERACTED, RECENT_SLOTS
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
    held.influence = round(weights.influence * FULL_WEIGHT)
    # The busiest users would otherwise own the leading directions.
    lateness = math.sqrt(math.sqrt(1 + user.events / _EARLY_EVENTS))
    held.activity_weight = round(held.influence / lateness)


@step
def add_popularity(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    model, totals = learner.model, learner.model.totals
    user, item, held = model.users[event.user], model.items[event.item], model.slots[slot]
    if held.influence:
        if item.weighted_events == 0:
            item.features.first_seen = totals.age
        item.weighted_events += influence_of(held)
        totals.age += weights.teaching
        whole, share = influence_of(held) * strength(held), learner.shares[slot]
        added = add_trend(learner, event, whole / math.sqrt(weights.burst), weights.is_repeated)
        share.trend, share.age = round(added / whole * FULL_WEIGHT), totals.age
        if event.kind == INTERACTED or event.value > scale.disliked(model.scale):
            item.recent_slots[item.next_recent] = slot
            item.next_recent = (item.next_recent + 1) % RECENT_SLOTS
    user.burst, user.age_at_last_event = weights.burst, totals.age


@step
def add_trend(learner: Learner, event: Event, amount: float, is_repeated: bool) -> float:
    """Returns how much of the amount was timely."""
    amount *= clock.timeliness(learner.model.clock, event.time)
    trends.bump(learner.trends, event.item, amount)
    if not is_repeated:
        note_trend(learner.ranking, event.item, amount)
    return amount
