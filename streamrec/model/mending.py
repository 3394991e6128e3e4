"""Working out again, from the stored history, what a learner lacks or has wrong."""

import math

import numpy as np
from numpy.typing import NDArray

from streamrec.linalg.compiled import kernel
from streamrec.linalg.tables import Tables
from streamrec.model import baseline, chunk_lists, drift, scale, taking_back, updates
from streamrec.model.history import is_held, owner, slot_before
from streamrec.model.item_vectors import write_scalars
from streamrec.model.layout import (
    FULL_INFLUENCE,
    KEPT_IN_SCALE,
    QUALITY,
    RATED,
    UNRATED,
)
from streamrec.model.learner_store import LearnerStore

_LEAST_SPAN = 4.0  # standard deviations, within which any bias is believed


def fill_shares(store: LearnerStore) -> None:
    """For a worker's snapshot, or one of format 1. Run it before `index_pairs`."""
    chunk_lists.relink(store.model, np.arange(store.shape[0], dtype=np.int32))
    _estimate_shares(store.tables)
    _recount_users(store.tables)
    for group in ("users", "items", "slots", "chunks"):
        store.mark_all(group)


def is_unsound(model: Tables) -> bool:
    """Whether the error has run away, or a bias is larger than the whole range of ratings."""
    span = (model.scale["highest"] - model.scale["lowest"]) / model.scale["spread"]
    biases = model.users["bias"], model.items["standing"][:, QUALITY]
    largest = max(np.abs(column).max() for column in biases)
    return drift.has_run_away(model) or largest > min(max(span, _LEAST_SPAN), 2 * scale.FENCE)


def relearn_baseline(store: LearnerStore) -> None:
    """Start the scale, the biases and the learned weights afresh. Needs the slots swept."""
    model = store.model
    bounded = model.learned[["fold_in", "calibration"]].copy()  # these cannot have gone far
    store.reset_learned()
    model.learned[["fold_in", "calibration"]] = bounded
    alarms = int(model.drift["alarms"])
    model.drift[()] = 0
    model.drift[["alarms", "changed_at"]] = alarms, model.totals["age"]
    store.tables.shares[:] = 0
    slots = model.slots[: model.sizes["slots"]]
    slots["era"] = model.totals["era"] = 0  # alarms may have come from the fault alone
    rated = np.flatnonzero(slots["kind"] == RATED)
    _rate_again(store.tables, rated[np.argsort(slots["time"][rated], kind="stable")])
    for group in ("users", "items", "slots"):
        store.mark_all(group)
    store.unsort_index()


@kernel
def _rate_again(learner: Tables, slots: NDArray[np.intp]) -> None:
    model = learner.model
    for user in range(model.sizes.users):
        baseline.clear_user(model.users[user])
    for item in range(model.sizes.items):
        baseline.clear_item(model.items[item])
        model.items[item].ratings = 0
        write_scalars(model, item)
    for slot in slots:
        influence = model.slots[slot].influence / FULL_INFLUENCE
        updates.rate(
            learner, owner(model, slot), slot, model.slots[slot].time, influence, 1.0, False
        )
        write_scalars(model, model.slots[slot].item)


@kernel
def _estimate_shares(learner: Tables) -> None:
    """Equal weights, and residuals that are moved together so as to add up to each item's total."""
    model = learner.model
    unexplained = np.zeros(model.sizes.items)
    for item in range(model.sizes.items):
        unexplained[item] = model.items[item].total
    for is_final in (False, True):
        for slot in range(model.sizes.slots):
            held, share = model.slots[slot], learner.shares[slot]
            person, thing = model.users[owner(model, slot)], model.items[held.item]
            if held.influence == 0 or held.kind not in (RATED, UNRATED) or person.erased:
                continue
            share.scale_weight = KEPT_IN_SCALE
            if held.kind == UNRATED or min(thing.evidence, thing.rating_mass) <= 0:
                continue
            weight = held.influence / FULL_INFLUENCE * thing.evidence / thing.rating_mass
            residual = scale.standard(model.scale, held.value) - person.bias
            if is_final:
                share.log_weight = math.log(weight) + thing.forgotten
                share.residual = baseline.in_steps(
                    residual + unexplained[held.item] / thing.evidence
                )
            else:
                unexplained[held.item] -= weight * residual


@kernel
def _recount_users(learner: Tables) -> None:
    """Format 1 counted a removed item's ratings with their users until the next refit."""
    model = learner.model
    model.totals.users = 0
    for user in range(model.sizes.users):
        person, ratings, events = model.users[user], 0, 0
        slot = person.last_slot
        while slot:
            if is_held(model, model.slots[slot]):
                ratings, events = ratings + (model.slots[slot].kind == RATED), events + 1
            slot = slot_before(model, slot)
        person.interactions = events - ratings
        model.totals.users += events > 0
        if ratings != person.ratings:
            person.ratings = ratings
            taking_back.filter_again(learner, user)
