"""Working out again, from the stored history, what a learner lacks or has wrong."""

import math

import numpy as np
from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel
from streamrec.model.items.summary import summarise
from streamrec.model.learning import drift, ratings, taking_back
from streamrec.model.learning.influence import Weights
from streamrec.model.learning.learner import Learner
from streamrec.model.rating import baseline, scale
from streamrec.model.rating.baseline import KEPT_IN_SCALE
from streamrec.model.storage import chunk_lists, pairs
from streamrec.model.storage.history import influence_of, is_held, owner, slot_before
from streamrec.model.storage.records import INTERACTED, RATED, UNRATED, Item, Slot, User
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model
from streamrec.model.storage.weights import ItemFeatures

_LEAST_SPAN = 4.0  # standard deviations, within which any bias is believed


def fill_shares(learner: Learner) -> None:
    """For a worker's snapshot, or one of format 1."""
    chunk_lists.relink(learner.model, np.arange(learner.model.sizes.users, dtype=np.int32))
    _estimate_shares(learner)
    _recount_users(learner)


def is_unsound(model: Model) -> bool:
    """Whether the error has run away, or a bias is larger than the whole range of ratings."""
    span = (model.scale.highest - model.scale.lowest) / model.scale.spread
    biases = model.users.column(User.bias), model.items.column(Item.features, ItemFeatures.bias)
    largest = max(float(np.abs(column).max()) for column in biases)
    return drift.has_run_away(model) or largest > min(max(span, _LEAST_SPAN), 2 * scale.FENCE)


def relearn_baseline(learner: Learner) -> None:
    """Start the scale, the biases and the learned weights afresh. Needs the slots swept."""
    model, learned, alarms = learner.model, learner.model.learned, learner.model.drift.alarms
    bounded = learned.fold_in.numbers().copy(), learned.calibration  # these cannot have gone far
    learned.reset()
    learned.fold_in.numbers()[:], learned.calibration = bounded
    learner.doubt_weights()
    scale.reset(model.scale)
    model.drift.reset()
    model.drift.alarms, model.drift.changed_at = alarms, model.totals.age
    model.slots.column(Slot.era)[:] = model.totals.era = 0  # alarms may have come from the fault
    learner.shares.array[:] = 0
    rated = np.flatnonzero(model.slots.column(Slot.kind) == RATED)
    _rate_again(learner, rated[np.argsort(model.slots.column(Slot.time)[rated], kind="stable")])


@kernel
def _rate_again(learner: Learner, slots: NDArray[np.intp]) -> None:
    model = learner.model
    for user in model.users[: model.sizes.users]:
        baseline.clear_user(user)
    for item_row in range(model.sizes.items):
        baseline.clear_item(model.items[item_row])
        model.items[item_row].ratings = 0
        summarise(model, item_row)
    for slot in slots:
        held, influence = model.slots[slot], influence_of(model.slots[slot])
        weights = Weights(influence, influence, 0.0, 0.0, influence, 1.0, False)
        ratings.add_to_baseline(learner, owner(model, slot), slot, held.time, weights)
        summarise(model, held.item)


@kernel
def _estimate_shares(learner: Learner) -> None:
    """Equal precisions, and residuals that are moved together so as to add up to their item's."""
    model = learner.model
    unexplained = np.zeros(model.sizes.items)
    for item_row in range(model.sizes.items):
        unexplained[item_row] = model.items[item_row].residual_sum
    for is_final in (False, True):
        for slot in range(model.sizes.slots):
            held, share = model.slots[slot], learner.shares[slot]
            user, item = model.users[owner(model, slot)], model.items[held.item]
            if held.influence == 0 or held.kind not in (RATED, UNRATED) or user.erased:
                continue
            share.scale_weight = KEPT_IN_SCALE
            if held.kind == UNRATED or min(item.precision, item.weighted_ratings) <= 0:
                continue
            precision = influence_of(held) * item.precision / item.weighted_ratings
            residual = scale.standard(model.scale, held.value) - user.bias
            if is_final:
                share.log_precision = math.log(precision) + item.forgotten
                residual += unexplained[held.item] / item.precision
                share.residual = baseline.residual_in_steps(residual)
            else:
                unexplained[held.item] -= precision * residual


@kernel
def _recount_users(learner: Learner) -> None:
    """Format 1 counted a removed item's ratings with their users until the next refit."""
    model = learner.model
    model.totals.users = 0
    for user_row in range(model.sizes.users):
        user, rated, events = model.users[user_row], 0, 0
        slot = user.last_slot
        while slot:
            if is_held(model, model.slots[slot]):
                rated, events = rated + (model.slots[slot].kind == RATED), events + 1
            slot = slot_before(model, slot)
        user.interactions = events - rated
        model.totals.users += events > 0
        if rated != user.ratings:
            user.ratings = rated
            taking_back.filter_again(learner, user_row)


def copy_repeats(source: Store, target: Store, learner: Learner) -> None:
    """To a model that has learned what `source` holds, which is each pair's last interaction."""
    users = target.user_ids.look_up(source.user_ids.names)
    _copy_repeats(learner, source.model, users, target.item_ids.look_up(source.item_ids.names))


@kernel
def _copy_repeats(
    learner: Learner, source: Model, users: NDArray[np.int32], items: NDArray[np.int32]
) -> None:
    model = learner.model
    for slot in range(source.sizes.slots):
        old, user_row = source.slots[slot], users[owner(source, slot)]
        found = pairs.find(learner.pairs, int(user_row), int(items[old.item]), True)
        if old.kind == INTERACTED and model.slots[found].times:
            new, user = model.slots[found], model.users[user_row]
            new.times, new.habit, new.interval = max(old.times, 1), old.habit, old.interval
            new.visit, user.visits = old.visit, max(source.users[owner(source, slot)].visits, 1)
            user.repeats = source.users[owner(source, slot)].repeats
            model.items[new.item].repeaters += old.times > 1
