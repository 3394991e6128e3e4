"""Taking a rating or an interaction back, so that the model is close to one that never had it.

An item's bias and the scale are sums, from which the rating's share is subtracted. A user's filter
cannot be run backwards, so it is run again over the ratings that are left.
"""

from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Tables
from streamrec.model import baseline, chunk_lists, profile, scale, trends
from streamrec.model.changes import mark
from streamrec.model.item_vectors import write_scalars
from streamrec.model.layout import (
    FOLLOWED,
    FULL_INFLUENCE,
    KEPT_IN_SCALE,
    QUALITY,
    RATED,
    RATINGS,
    SURPRISE_STEPS,
    UNRATED,
)


@step
def unrate(learner: Tables, user: int, slot: int) -> None:
    take_from_scale(learner, slot)
    take_from_item(learner, slot)
    learner.model.slots[slot].kind = UNRATED
    take_from_user(learner, user, slot, RATINGS)


@step
def take_from_scale(learner: Tables, slot: int) -> None:
    model, held, share = learner.model, learner.model.slots[slot], learner.shares[slot]
    if share.scale_weight > 0:
        # A drift alarm has all but wiped the shares of earlier eras.
        is_gone = held.era == model.totals.era and scale.forget(
            model.scale, held.value, share.scale_weight / SURPRISE_STEPS
        )
        share.scale_weight = 0 if is_gone else KEPT_IN_SCALE


@step
def take_from_item(learner: Tables, slot: int) -> None:
    model, held, share = learner.model, learner.model.slots[slot], learner.shares[slot]
    thing, influence = model.items[held.item], held.influence / FULL_INFLUENCE
    if held.kind == RATED:
        baseline.withdraw_from_item(thing, share, influence)
        share.log_weight, share.residual = 0.0, 0
        model.totals.ratings -= 1
    else:
        thing.interactions -= 1
        model.totals.interactions -= 1
    is_active = thing.ratings + thing.interactions > 0
    thing.activity_mass = max(thing.activity_mass - influence, 0.0) if is_active else 0.0
    trends.limit(model.totals, thing)
    for at in range(FOLLOWED):
        if thing.followed[at] == slot:
            thing.followed[at] = 0
    write_scalars(model, held.item)


@step
def take_from_user(learner: Tables, user: int, slot: int, which: int) -> None:
    """After the slot has stopped being held on the list `which`."""
    model, person = learner.model, learner.model.users[user]
    chunk_lists.drop_if_empty(learner, user, slot, which)
    if which == RATINGS:
        person.ratings -= 1
        filter_again(learner, user)
    else:
        person.interactions -= 1
    model.totals.users -= person.ratings + person.interactions == 0
    mark(model.changed_users, user)


@step
def filter_again(learner: Tables, user: int) -> None:
    """From the ratings that a query folds in. The filter has all but forgotten earlier ones."""
    model, work, person = learner.model, learner.model.work, learner.model.users[user]
    profile.gather(model, user, person.time, 0)
    reach = taken = 0
    while reach < work.query.entries and taken < profile.FOLDED_RATINGS:
        taken += work.entries[work.order[reach]].kind == RATED
        reach += 1

    ratings = person.ratings
    baseline.clear_user(person)
    for place in range(reach - 1, -1, -1):
        entry, slot = work.entries[work.order[place]], work.entry_slots[work.order[place]]
        if entry.kind != RATED:
            continue
        thing = model.items[entry.item]
        bias, variance = float(thing.standing[QUALITY]), float(thing.variance)
        if entry.influence:  # the rating must not explain itself
            bias, variance = baseline.item_without(thing, learner.shares[slot])
        units = scale.standard(model.scale, entry.value)
        baseline.filter_user(model, person, bias, variance, entry.time, units)
    person.ratings = ratings
