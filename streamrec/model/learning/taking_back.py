"""Taking a rating or an interaction back, so that the model is close to one that never had it.

An item's bias and the scale are sums, from which the rating's share is subtracted. A user's filter
cannot be run backwards, so it is run again over the ratings that are left.
"""

from streamrec.compiled.decorators import step
from streamrec.model.items.summary import summarise
from streamrec.model.learning import choices
from streamrec.model.learning.learner import Learner
from streamrec.model.rating import baseline, scale
from streamrec.model.rating.baseline import KEPT_IN_SCALE
from streamrec.model.rating.profile import FOLDED_RATINGS, entry_at, gather
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import influence_of, set_actions
from streamrec.model.storage.records import (
    INTERACTIONS,
    RATED,
    RATINGS,
    RETRACTED,
    STEPS_PER_UNIT,
    UNRATED,
)


@step
def take_rating(learner: Learner, user_row: int, slot: int) -> None:
    take_from_scale(learner, slot)
    take_from_item(learner, slot)
    learner.model.slots[slot].kind = UNRATED
    take_from_user(learner, user_row, slot, RATINGS)


@step
def take_interactions(learner: Learner, user_row: int, slot: int) -> None:
    held, user = learner.model.slots[slot], learner.model.users[user_row]
    user.repeats -= min(max(held.times - 1, 0), user.repeats)
    take_from_item(learner, slot)
    held.kind, held.value, held.habit, held.interval = RETRACTED, 0.0, 0, 0
    set_actions(held, 0)
    take_from_user(learner, user_row, slot, INTERACTIONS)


@step
def take_from_scale(learner: Learner, slot: int) -> None:
    model, held, share = learner.model, learner.model.slots[slot], learner.shares[slot]
    if share.scale_weight > 0:
        # A drift alarm has all but wiped the shares of earlier eras.
        is_gone = held.era == model.totals.era and scale.forget(
            model.scale, held.value, share.scale_weight / STEPS_PER_UNIT
        )
        share.scale_weight = 0 if is_gone else KEPT_IN_SCALE


@step
def take_from_item(learner: Learner, slot: int) -> None:
    model, held = learner.model, learner.model.slots[slot]
    item = model.items[held.item]
    if held.kind == RATED:
        baseline.take_from_item(item, learner.shares[slot], influence_of(held))
        model.totals.ratings -= 1
    else:
        item.interactions -= 1
        model.totals.interactions -= 1
    is_active = item.ratings + item.interactions > 0
    item.weighted_events = max(item.weighted_events - influence_of(held), 0.0) if is_active else 0.0
    choices.take_back(learner, slot)
    summarise(model, held.item)


@step
def take_from_user(learner: Learner, user_row: int, slot: int, which: int) -> None:
    """After the slot has stopped being held on the list `which`."""
    model, user = learner.model, learner.model.users[user_row]
    chunk_lists.drop_if_empty(learner.lists, user_row, slot, which)
    if which == RATINGS:
        user.ratings -= 1
        filter_again(learner, user_row)
    else:
        user.interactions -= 1
    model.totals.users -= user.ratings + user.interactions == 0
    mark(model.changed.users, user_row)


@step
def filter_again(learner: Learner, user_row: int) -> None:
    """From the ratings that a query folds in. The filter has all but forgotten earlier ones."""
    model, profile, user = learner.model, learner.fold.profile, learner.model.users[user_row]
    gather(profile, user_row, user.time, 0)
    reach = taken = 0
    while reach < profile.subject.entries and taken < FOLDED_RATINGS:
        taken += entry_at(profile, reach).kind == RATED
        reach += 1

    ratings = user.ratings
    baseline.clear_user(user)
    for place in range(reach - 1, -1, -1):
        entry, slot = entry_at(profile, place), profile.slots[profile.order[place]]
        if entry.kind != RATED:
            continue
        item = model.items[entry.item]
        bias, variance = item.features.bias, float(item.variance)
        if entry.influence:  # the rating must not explain itself
            bias, variance = baseline.item_without(item, learner.shares[slot])
        units = scale.standard(model.scale, entry.value)
        baseline.filter_user(model, user, bias, variance, entry.time, units)
    user.ratings = ratings
