"""Learning a rating, a re-rating or an unrating."""

from streamrec.compiled.decorators import step
from streamrec.model.chance import CONTEXT_DRAW, chance
from streamrec.model.learning import activity, choices, drift, taking_back
from streamrec.model.learning.influence import Weights, count_event
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking.linking import is_choice
from streamrec.model.rating import baseline, context, scale
from streamrec.model.rating.baseline import KEPT_IN_SCALE, Share
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.history import influence_of
from streamrec.model.storage.records import RATED, STEPS_PER_UNIT, UNRATED, Scale

# The context regression has less to learn as an era goes on. It takes every rating for the first
# 30,000 events, and then fewer, down to one in five.
_CONTEXT_YOUTH, _CONTEXT_GAP = 30_000, 5.0


@step
def rate(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    model, held = learner.model, learner.model.slots[slot]
    # A user who has lost all influence since the earlier rating loses that one's too.
    if held.kind == RATED and held.influence and not weights.influence:
        taking_back.take_rating(learner, event.user, slot)
    if held.kind == RATED:
        _rate_again(learner, event, slot, weights)
    else:
        activity.fill_slot(model, event, slot, weights)
        add_to_baseline(learner, event.user, slot, event.time, weights)
        if weights.teaching:
            units = scale.standard(model.scale, event.value)
            drift.observe_rating(model.drift, model.totals.ratings, units, weights.in_rating_alarms)
        model.totals.ratings += 1
        activity.add_popularity(learner, event, slot, weights)
    if held.times == 0:
        choices.overrule(learner, event)
    count_event(model.totals, model.users[event.user])
    chunk_lists.bring_forward(learner.lists, event.user, slot)


@step
def unrate(learner: Learner, event: Event, slot: int) -> None:
    held = learner.model.slots[slot]
    if held.kind == RATED:
        taking_back.take_rating(learner, event.user, slot)
    held.kind, held.value, held.innovation = UNRATED, 0.0, 0


@step
def add_to_baseline(
    learner: Learner, user_row: int, slot: int, time: float, weights: Weights
) -> None:
    """Take a slot's new rating into the scale, the filters, the noise and the context."""
    model, learned, held = learner.model, learner.model.learned, learner.model.slots[slot]
    user, item, share = model.users[user_row], model.items[held.item], learner.shares[slot]
    if held.influence:
        _add_to_scale(model.scale, share, held.value, weights.in_scale)
    units, item_bias, rater_bias = (
        scale.standard(model.scale, held.value),
        item.features.bias,
        user.bias,
    )
    features = context.features(user, item, time, learner.context)

    error, user_variance = baseline.filter_user(model, user, item_bias, item.variance, time, units)
    variance = user_variance + item.variance
    held.innovation = baseline.innovation(learned, error, variance, before=0)
    item.ratings += 1
    if held.influence:
        precision = influence_of(held) / user_variance
        if not weights.is_repeated:
            baseline.age_item(item, rater_bias, precision)
        baseline.add_to_item(item, share, item_bias + error, precision)
        item.weighted_ratings += influence_of(held)

    if weights.teaching:
        baseline.learn_noise(learned, error * error / variance, weights.teaching)
        gap = min(drift.age_of_era(model) / _CONTEXT_YOUTH, _CONTEXT_GAP)
        if chance(model.totals, CONTEXT_DRAW) * gap < 1:
            context.learn(
                learned, learner.context_newton, features, error, weights.teaching / variance
            )


@step
def _rate_again(learner: Learner, event: Event, slot: int, weights: Weights) -> None:
    model, share, held = learner.model, learner.shares[slot], learner.model.slots[slot]
    user, item = model.users[event.user], model.items[event.item]
    taking_back.take_from_scale(learner, slot)
    # Measured on the scale without either, a change and its reverse cancel exactly.
    change = scale.difference(model.scale, event.value, held.value)
    if held.influence:
        _add_to_scale(model.scale, share, event.value, weights.in_scale)
        baseline.shift_item(item, share, change)
    baseline.shift_user(model.learned, user, change, slot == user.last_slot)
    variance = baseline.variance_at_rating(model.learned, user) + item.variance
    held.innovation = baseline.innovation(model.learned, change, variance, held.innovation)
    held.value, held.era = event.value, model.totals.era
    if held.times and not is_choice(model, held):
        choices.take_back(learner, slot)
    elif not held.times and is_choice(model, held):
        choices.add(learner, event, slot, weights)


@step
def _add_to_scale(all_ratings: Scale, share: Share, rating: float, weight: float) -> None:
    """A slot is in the scale once at most, however often it is rated."""
    if share.scale_weight == KEPT_IN_SCALE:  # its earlier rating could not be taken out
        scale.observe(all_ratings, rating, 0.0)  # it may lie outside the range so far
        return
    weight = scale.observe(all_ratings, rating, round(weight * STEPS_PER_UNIT) / STEPS_PER_UNIT)
    share.scale_weight = round(weight * STEPS_PER_UNIT) if weight else KEPT_IN_SCALE
