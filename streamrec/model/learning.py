"""The compiled loop that learns ratings, unratings and interactions, one after another.

It returns to Python only for what is rare: more room, a slow revision, or a refit.
"""

import math

from streamrec.linalg.compiled import kernel, step
from streamrec.linalg.tables import Record, Tables
from streamrec.linalg.vectors import prefetch
from streamrec.model import (
    chunk_lists,
    clock,
    drift,
    history,
    pairs,
    sampling,
    taking_back,
    trends,
    updates,
)
from streamrec.model.changes import mark
from streamrec.model.item_vectors import write_item, write_scalars
from streamrec.model.layout import (
    CHUNK_SLOTS,
    EMPTY,
    FULL_INFLUENCE,
    INTERACTED,
    RATED,
    UNRATED,
)
from streamrec.model.revising import revise

_AHEAD = 4  # events, whose rows are fetched while this one is learned
_FULLEST = 0.7  # that the table of pairs may be
_BURST_EVENTS = 1000.0  # a user's events count as one burst for about so many of the stream's
_BURST_IN_DRIFT = 10.0  # events of a burst that count in full


@kernel
def learn_events(learner: Tables, start: int, stop: int) -> bool:
    """Learn `learner.inbox[start:stop]`. False if Python must attend to the model first, and then
    go on from `learner.progress.next`."""
    model = learner.model
    for at in range(start, stop):
        event = learner.inbox[at]
        if at + _AHEAD < stop:
            _fetch_rows(learner, learner.inbox[at + _AHEAD])
        if _has_work_for_python(learner) or not _has_room(learner, event):
            learner.progress.next = at
            return False
        model.sizes.users = max(model.sizes.users, event.user + 1)
        model.sizes.items = max(model.sizes.items, event.item + 1)
        model.totals.events += 1
        _learn(learner, event)
    learner.progress.next = stop
    return not _has_work_for_python(learner)


@step
def _has_work_for_python(learner: Tables) -> bool:
    return bool(
        learner.activity.slow.delta != 0
        or learner.taste.slow.delta != 0
        or learner.schedule.revisions >= learner.schedule.due
    )


@step
def _fetch_rows(learner: Tables, event: Record) -> None:
    model, user, item = learner.model, event.user, event.item
    key = pairs.key_of(user, item, event.kind == INTERACTED)
    prefetch(learner.pairs, pairs.home(learner.pairs, key))
    prefetch(model.users, user)
    prefetch(model.items, item)
    prefetch(model.vectors, item * model.shape.width)
    prefetch(learner.activity.svd.P, user)
    prefetch(learner.activity.svd.Q, item)
    prefetch(learner.taste.svd.P, user)
    prefetch(learner.taste.svd.Q, item)


@step
def _has_room(learner: Tables, event: Record) -> bool:
    model = learner.model
    return bool(
        event.user < learner.room.users
        and event.item < learner.room.items
        and model.sizes.slots + CHUNK_SLOTS <= learner.room.slots
        and learner.room.pairs < _FULLEST * len(learner.pairs)
    )


@step
def _learn(learner: Tables, event: Record) -> None:
    model, totals = learner.model, learner.model.totals
    user, item = event.user, event.item
    person, thing = model.users[user], model.items[item]
    if thing.variance == 0:  # a new row, which is to look like any unknown item
        write_scalars(model, item)
    is_timed = not math.isnan(event.time)
    if not is_timed:
        event.time = max(clock.present_for(totals, person), thing.erased_at)
        if person.returning:  # it comes after the erasure, and must still when it is replayed
            event.time = max(event.time, person.erased_at + 1e-3)
    slot = pairs.find(learner.pairs, model, user, item, event.kind == INTERACTED)
    held = model.slots[slot]
    is_new = held.kind == EMPTY or held.kind == UNRATED
    is_repeated = held.kind == UNRATED and held.influence > 0  # rated, unrated, and rated again
    is_news = not is_timed or not _is_dropped(model, event, held)
    is_news = is_news and (slot == 0 or _differs(event, held))

    influence = _influence(totals, person)
    burst = 1 + person.burst / (1 + (totals.age - person.visit) / _BURST_EVENTS)
    teaching = 0.0 if is_repeated else influence * _credit(totals, person)
    breadth = teaching * min(_BURST_IN_DRIFT / burst, 1.0)
    if event.kind != UNRATED:
        sampling.score(learner, event, is_new and is_news, teaching, breadth)
    if not is_news:
        return

    trends.keep_time(learner, event.time)
    if slot == 0:
        slot = _new_slot(learner, event)
        held = model.slots[slot]
    learner.before[0] = held
    if event.time < person.time or (slot != person.last_slot and event.time > held.time):
        person.disordered = True
    if thing.returning and event.time == thing.erased_at:
        thing.tied = True

    # A user who has lost all influence since the rating loses that of the rating too.
    if held.kind == RATED and (event.kind == UNRATED or (held.influence and not influence)):
        taking_back.unrate(learner, user, slot)
        is_new = True

    if event.kind == UNRATED:
        held.kind, held.value, held.surprise = UNRATED, 0.0, 0
    elif is_new:
        is_new_user = person.ratings + person.interactions == 0
        drift.observe_event(model.drift, is_new_user, thing.ratings + thing.interactions == 0)
        totals.users += is_new_user
        held.kind, held.value, held.era = event.kind, event.value, totals.era
        held.influence = round(influence * FULL_INFLUENCE)
        # The busiest users would otherwise own the leading directions.
        held.emphasis = round(held.influence / math.sqrt(math.sqrt(1 + person.events / 16)))
        updates.add(learner, event, slot, teaching, breadth, burst, is_repeated)
        person.burst, person.visit = burst, totals.age
    elif event.kind == RATED:
        updates.rerate(learner, event, slot)
    else:
        updates.interact_again(learner, event, held)
    if event.kind == RATED or (is_new and event.kind == INTERACTED):
        person.events += 1
        totals.activity += 1
    held.time = max(event.time, held.time) if event.kind == INTERACTED else event.time
    if clock.is_far_ahead(totals, person.time) or event.time > person.time:
        person.time = event.time

    if event.kind != UNRATED:
        chunk_lists.bring_forward(learner, user, slot)
    mark(model.changed_users, user)
    mark(model.changed_slots, slot)
    revise(learner, user, slot)
    write_item(learner, item)
    if drift.alarm_rises(model.drift, totals.age):
        sampling.adapt(learner)
        if learner.schedule.frozen_slots == 0:
            soon = learner.schedule.revisions + (totals.ratings + totals.interactions) // 32
            learner.schedule.due = min(learner.schedule.due, soon)


@step
def _new_slot(learner: Tables, event: Record) -> int:
    model, user, item = learner.model, event.user, event.item
    slot = history.append_slot(model, user)
    pairs.insert(learner.pairs, pairs.key_of(user, item, event.kind == INTERACTED), slot)
    learner.room.pairs += 1
    pairs.link_to_item(learner, slot, item)
    model.slots[slot].item, model.items[item].has_slots = item, True
    return slot


@step
def _is_dropped(model: Tables, event: Record, held: Record) -> bool:
    """Whether an erasure, a removal or a later rating has overtaken the event, which is counted."""
    person, thing, totals = model.users[event.user], model.items[event.item], model.totals
    if person.returning and event.time <= person.erased_at:
        totals.erased_events += 1
        return True
    is_outdated: bool = (thing.returning and event.time < thing.erased_at) or (
        event.kind != INTERACTED
        and event.time < held.time
        and not clock.is_far_ahead(totals, held.time)
    )
    totals.outdated_events += is_outdated
    return is_outdated


@step
def _differs(event: Record, held: Record) -> bool:
    """An exact repeat is no news, nor is an interaction that is neither later nor heavier."""
    if event.kind == INTERACTED:
        return bool(event.time > held.time or event.value > held.value)
    return bool(event.time != held.time or event.kind != held.kind or event.value != held.value)


@step
def _influence(totals: Record, person: Record) -> float:
    """1, but for a user far busier than the rest, who would otherwise speak for all of them."""
    usual = (totals.activity - person.events) / max(totals.users - 1, 1)
    excess: float = person.events / (400 + 8 * usual)
    return 1.0 if excess <= 1 else round(FULL_INFLUENCE / excess**6) / FULL_INFLUENCE


@step
def _credit(totals: Record, person: Record) -> float:
    """1, but for a user whose events are taken back far more often than the others' are.

    What an event teaches the learned weights cannot be taken back, so such a user teaches little.
    """
    held = person.ratings + person.interactions
    undone = person.events - held
    if undone <= 1:
        return 1.0
    others_undone = totals.activity - totals.ratings - totals.interactions - undone
    usual_share = others_undone / max(totals.activity - person.events, 1.0)
    excess: float = max(undone - 1 - 2 * usual_share * person.events, 0.0) / (2 + held / 16)
    return 1 / (1 + excess) ** 2
