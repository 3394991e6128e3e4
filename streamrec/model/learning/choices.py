"""What a choice does for its item: an interaction, or a rating that is not low.

A low rating adds nothing here, so it cannot raise an item in anybody's list.
"""

from streamrec.compiled.decorators import step
from streamrec.model import clock
from streamrec.model.items import neighbours, occasions, trends
from streamrec.model.learning.influence import Weights
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking import linking, repeats
from streamrec.model.ranking.linking import Pass
from streamrec.model.storage import pairs
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import influence_of, strength
from streamrec.model.storage.records import FULL_WEIGHT, INTERACTED, RATED, Item

_CROWD = 6.0  # users who chose an item, at which the next one counts a quarter in its trends
_HEAVIEST = 2.0  # strength that counts in a trend


@step
def is_overruled(learner: Learner, event: Event) -> bool:
    """Whether the user has rated the item too low for an interaction with it to be a choice."""
    if event.kind != INTERACTED or learner.model.totals.ratings == 0:
        return False
    rating = learner.model.slots[pairs.find(learner.pairs, event.user, event.item, False)]
    return rating.kind == RATED and rating.times == 0


@step
def overrule(learner: Learner, event: Event) -> None:
    """After a low rating: the user's interactions with the item are no choice either."""
    model = learner.model
    slot = (
        pairs.find(learner.pairs, event.user, event.item, True) if model.totals.interactions else 0
    )
    if model.slots[slot].times:
        take_back(learner, slot)
        mark(model.changed.slots, slot)


@step
def add(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    """For a slot that has not been a choice so far."""
    model, share = learner.model, learner.shares[slot]
    item, held = model.items[event.item], model.slots[slot]
    if held.kind == INTERACTED:
        repeats.note(held, model.users[event.user].visits, event.time)
    held.times = 1
    if held.influence:
        if item.choices == 0:
            item.features.first_seen = model.totals.age
        item.choices += influence_of(held)
        whole = influence_of(held) * strength(held)
        amount = influence_of(held) * min(strength(held), _HEAVIEST)
        added = _add_trend(learner, event, item, amount)
        share.trend, share.age = round(added / whole * FULL_WEIGHT), model.totals.age
    if not weights.is_repeated:
        _link(learner, event, slot)


@step
def repeat(learner: Learner, event: Event, slot: int, before: float, is_later: bool) -> None:
    """For another interaction of the pair, whose strength was `before`.

    Only more weight, or coming back another day, adds to a trend, and less each time.
    """
    model, held = learner.model, learner.model.slots[slot]
    user, item = model.users[event.user], model.items[event.item]
    amount = min(strength(held), _HEAVIEST) - min(before, _HEAVIEST)
    if is_later:
        item.repeaters += held.times == 1
        user.repeats += 1
        repeats.note(held, user.visits, event.time)
        if event.time // clock.DAY > held.time // clock.DAY:
            amount += min(before, 1.0) / held.times
        _link(learner, event, slot)
    if amount > 0 and held.influence:
        _add_trend(learner, event, item, amount * influence_of(held))


@step
def take_back(learner: Learner, slot: int) -> None:
    """Its links stay and fade, but count for nothing once nobody is left who chose the item."""
    model, held, share = learner.model, learner.model.slots[slot], learner.shares[slot]
    item = model.items[held.item]
    if held.times:
        occasions.take_back(model, held.item, influence_of(held))
        item.choices -= influence_of(held)
        item.repeaters -= held.times > 1
        if item.choices < 0.5 / FULL_WEIGHT or item.ratings + item.interactions == 0:
            item.choices = item.features.first_seen = 0.0
            neighbours.clear(model, held.item)
    amount = share.trend / FULL_WEIGHT * influence_of(held) * strength(held)
    trends.take_back(model, item, amount, share.age)
    share.trend = held.times = 0


@step
def _add_trend(learner: Learner, event: Event, item: Item, amount: float) -> float:
    """A trend takes a crowd, so an item's first few users count little. Returns what was added."""
    amount *= clock.timeliness(learner.model.clock, event.time)
    amount *= (item.choices / (item.choices + _CROWD)) ** 2
    if amount > 0:
        trends.bump(learner.trends, event.item, amount)
    return amount


@step
def _link(learner: Learner, event: Event, slot: int) -> None:
    model, held = learner.model, learner.model.slots[slot]
    occasions.note(model, learner.occasion, event.item, influence_of(held) / held.times**2)
    fresh = neighbours.fresh_unit(model.totals.age) * clock.timeliness(model.clock, event.time)
    linking.link(model, model.latest[event.user], slot, event.time, fresh, Pass.LIVE)
