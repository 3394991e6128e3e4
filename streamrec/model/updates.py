"""What one event does to the counts, the biases and the trends."""

import math

from streamrec.linalg import newton
from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record, Tables
from streamrec.linalg.vectors import dot, load
from streamrec.model import baseline, clock, drift, history, scale, trends
from streamrec.model.layout import (
    DEBUT,
    FOLLOWED,
    FULL_INFLUENCE,
    INTERACTED,
    KEPT_IN_SCALE,
    QUALITY,
    RATED,
    SURPRISE_STEPS,
)
from streamrec.model.ranking_training import chance
from streamrec.model.taking_back import take_from_scale

_BURST_IN_SCALE = 64.0  # events of a burst that count in full


@step
def add(
    learner: Tables,
    event: Record,
    slot: int,
    teaching: float,
    breadth: float,
    burst: float,
    is_repeated: bool,
) -> None:
    """`teaching` is the event's weight in the shared values that cannot give it back. A rating
    that was taken back and `is_repeated` gets only what it gave up then."""
    model, totals = learner.model, learner.model.totals
    person, thing, held = model.users[event.user], model.items[event.item], model.slots[slot]
    influence = held.influence / FULL_INFLUENCE
    if event.kind == RATED:
        rate(learner, event.user, slot, event.time, teaching, burst, is_repeated)
        if teaching:
            units = scale.standard(model.scale, event.value)
            drift.observe_rating(model.drift, totals.ratings, units, breadth)
        totals.ratings += 1
    else:
        person.interactions += 1
        thing.interactions += 1
        totals.interactions += 1
    if influence:
        is_first = thing.activity_mass == 0
        if is_first:
            thing.standing[DEBUT] = totals.age
        thing.activity_mass += influence
        totals.age += teaching
        if is_first or not is_repeated:
            amount = influence * history.strength(held) / math.sqrt(burst)
            trends.bump(learner, event.item, event.time, amount)
        if event.kind == INTERACTED or event.value > scale.disliked(model.scale):
            thing.followed[thing.next_followed] = slot
            thing.next_followed = (thing.next_followed + 1) % FOLLOWED


@step
def rate(
    learner: Tables,
    user: int,
    slot: int,
    time: float,
    teaching: float,
    burst: float,
    is_repeated: bool,
) -> None:
    """Take a slot's rating into the scale and the baseline."""
    model, learned, held = learner.model, learner.model.learned, learner.model.slots[slot]
    person, thing, share = model.users[user], model.items[held.item], learner.shares[slot]
    influence, item_bias = held.influence / FULL_INFLUENCE, thing.standing[QUALITY]
    if influence:
        _add_to_scale(model, share, held.value, influence * min(_BURST_IN_SCALE / burst, 1.0))
    units = scale.standard(model.scale, held.value)
    context, rater_bias = baseline.context(person, thing, time), person.bias
    error, variance = baseline.filter_user(model, person, item_bias, thing.variance, time, units)
    whole_variance = variance + thing.variance
    held.surprise = round(baseline.surprise(model, error, whole_variance) * SURPRISE_STEPS)
    thing.ratings += 1
    if not influence:
        return
    if not is_repeated:
        baseline.age_item(thing, rater_bias, influence / variance)
    baseline.add_to_item(thing, share, item_bias + error, influence / variance)
    thing.rating_mass += influence
    if not teaching:
        return

    baseline.learn_noise(learned, error * error / whole_variance, teaching)
    youth = model.totals.age - model.drift.changed_at
    gap = min(youth / 30_000, 5.0)  # between the ratings used: an older model has less to learn
    if chance(model.totals.events, 63) * gap < 1:
        root = math.sqrt(teaching / (whole_variance * learned.noise))
        left = error - dot(load(learned.context), context)
        newton.improve(learned.context, learner.tuning.context, context * root, left * root)
        newton.forget(learner.tuning.context, baseline.CONTEXT_VARIANCES, 5e-7)


@step
def _add_to_scale(model: Tables, share: Record, rating: float, weight: float) -> None:
    """A slot is in the scale once at most, however often it is rated."""
    if share.scale_weight == KEPT_IN_SCALE:
        scale.observe(model.scale, rating, 0.0)  # it may lie outside the range so far
        return
    weight = math.ceil(weight * SURPRISE_STEPS) / SURPRISE_STEPS
    weight = scale.observe(model.scale, rating, weight)
    share.scale_weight = round(weight * SURPRISE_STEPS) if weight else KEPT_IN_SCALE


@step
def rerate(learner: Tables, event: Record, slot: int) -> None:
    model, share = learner.model, learner.shares[slot]
    person, thing, held = model.users[event.user], model.items[event.item], model.slots[slot]
    weight = share.scale_weight / SURPRISE_STEPS
    take_from_scale(learner, slot)
    # Measured on the scale without either, a change and its reverse cancel exactly.
    change = scale.difference(model.scale, event.value, held.value)
    if held.influence:
        _add_to_scale(model, share, event.value, weight)
        baseline.shift_item(thing, share, change)
    baseline.shift_user(model, person, change, slot == person.last_slot)
    variance = baseline.variance_at_rating(model, person) + thing.variance
    moved = held.surprise / SURPRISE_STEPS + baseline.surprise(model, change, variance)
    held.surprise = round(min(max(moved, -4.0), 4.0) * SURPRISE_STEPS)
    held.value, held.era = event.value, model.totals.era


@step
def interact_again(learner: Tables, event: Record, held: Record) -> None:
    """The heaviest weight stays. Only more weight, or coming back another day, adds to a trend."""
    before = history.strength(held)
    held.value = max(held.value, event.value)
    amount = history.strength(held) - before
    if event.time // clock.DAY > held.time // clock.DAY:
        amount += min(before, 1.0)
    if amount > 0 and held.influence:
        trends.bump(learner, event.item, event.time, amount * held.influence / FULL_INFLUENCE)
