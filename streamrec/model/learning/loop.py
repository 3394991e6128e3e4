"""The compiled loop that learns ratings and interactions and takes them back, one after another.

It returns to Python only for what is rare: more room, a refit, sorting the search's index, or a
slow revision, which is one that needs LAPACK.
"""

from enum import IntEnum

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.vectors import LANES, prefetch, prefetch_whole
from streamrec.model.factors.item_vectors import write_item
from streamrec.model.factors.revising import cell_of, revise
from streamrec.model.items.neighbours import ROOM_FOR_AN_EVENT
from streamrec.model.items.summary import summarise
from streamrec.model.learning import (
    drift,
    influence,
    interactions,
    moving,
    ratings,
    sampling,
    timing,
)
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.ranking.index import is_loose
from streamrec.model.storage import pairs
from streamrec.model.storage.changes import mark
from streamrec.model.storage.history import is_of_interactions
from streamrec.model.storage.records import CHUNK_SLOTS, DISLIKED, INTERACTED, RATED, UNRATED

_FETCHED_AHEAD = 4  # events, whose rows are fetched while this one is learned


class Outcome(IntEnum):
    """Unless `DONE`, Python must do something, and go on from `learner.progress.next_event`."""

    DONE = 0
    SLOW_REVISION = 1
    REFIT_DUE = 2
    NEEDS_ROOM = 3
    INDEX_IS_LOOSE = 4


@kernel
def learn_events(learner: Learner, start: int, stop: int) -> int:
    """Learn `learner.inbox[start:stop]`. Returns an `Outcome` as a number, which is quicker."""
    model = learner.model
    for at in range(start, stop + 1):
        outcome = _outcome(learner, at < stop)
        if outcome != Outcome.DONE or at == stop:
            learner.progress.next_event = at
            return outcome.value
        if at + _FETCHED_AHEAD < stop:
            _fetch_rows(learner, learner.inbox[at + _FETCHED_AHEAD])
            _fetch_next_slot(learner, learner.inbox[at + _FETCHED_AHEAD // 2])
        event = learner.inbox[at]
        model.sizes.users = max(model.sizes.users, event.user + 1)
        model.sizes.items = max(model.sizes.items, event.item + 1)
        model.totals.events += 1
        _learn(learner, event)
    return Outcome.DONE.value


@step
def _learn(learner: Learner, event: Event) -> None:
    model = learner.model
    if model.items[event.item].variance == 0:  # a new row, which is to look like any unknown item
        summarise(model, event.item)
    timing.follow_merge(model, event)
    if event.source and moving.move(learner, event):
        return

    # 1. Find the pair's slot, and see whether the event is news: no repeat, and not too late.
    is_interaction = is_of_interactions(event.kind)
    slot = pairs.find(learner.pairs, event.user, event.item, is_interaction)
    held = model.slots[slot]
    is_news = timing.is_news(model, event, held)
    weights = influence.weigh(model, event, held)

    # 2. Predict a sample of the events first, and tune the model by how that went.
    if event.kind in (RATED, INTERACTED) and not (event.actions & DISLIKED or event.source):
        sampling.score(learner, event, held, is_news, weights)
    if not is_news:
        return

    # 3. Put it in the history, the counts, the baseline and the trends.
    slot = slot or pairs.new_slot(learner.pairs, event.user, event.item, is_interaction)
    before = cell_of(learner.matrices.schedule, model.slots[slot])
    timing.begin(learner, event, slot)
    if event.kind == RATED:
        ratings.rate(learner, event, slot, weights)
    elif event.kind == UNRATED:
        ratings.unrate(learner, event, slot)
    elif event.kind == INTERACTED:
        interactions.interact(learner, event, slot, weights)
    else:
        interactions.retract(learner, event, slot)
    timing.end(model, event, slot)
    mark(model.changed.users, event.user)
    mark(model.changed.slots, slot)

    # 4. Revise the SVDs, and write the item's vector for the workers.
    revise(learner.matrices, event.user, slot, before)
    write_item(learner.vectors, event.item)
    if drift.alarm_rises(model.drift, model.totals.age):
        sampling.begin_era(learner)


@step
def _outcome(learner: Learner, has_more: bool) -> Outcome:
    model, matrices = learner.model, learner.matrices
    if matrices.activity.slow.delta != 0 or matrices.taste.slow.delta != 0:
        return Outcome.SLOW_REVISION
    if matrices.schedule.revisions >= matrices.schedule.due:
        return Outcome.REFIT_DUE
    if not has_more:
        return Outcome.DONE
    sizes = model.sizes
    if (
        sizes.slots + CHUNK_SLOTS > len(model.slots)
        or sizes.chunks >= len(model.chunks)
        or sizes.links + ROOM_FOR_AN_EVENT > len(model.links)
        or pairs.is_full(learner.pairs)
    ):
        return Outcome.NEEDS_ROOM
    return Outcome.INDEX_IS_LOOSE if is_loose(learner.ranker.search.index) else Outcome.DONE


@step
def _fetch_rows(learner: Learner, event: Event) -> None:
    model, matrices, user_row, item_row = learner.model, learner.matrices, event.user, event.item
    pairs.fetch(learner.pairs, user_row, item_row, is_of_interactions(event.kind))
    prefetch_whole(model.users, user_row)
    prefetch_whole(model.items, item_row)
    prefetch_whole(model.link_rows, item_row)
    prefetch(model.latest, user_row)
    prefetch(model.vectors, item_row * model.shape.width)
    prefetch(model.vectors, item_row * model.shape.width + LANES)
    prefetch_whole(matrices.activity.svd.P, user_row)
    prefetch_whole(matrices.activity.svd.Q, item_row)
    prefetch_whole(matrices.taste.svd.P, user_row)
    prefetch_whole(matrices.taste.svd.Q, item_row)


@step
def _fetch_next_slot(learner: Learner, event: Event) -> None:
    """This needs the user's row, and so comes later."""
    slot = learner.model.users[event.user].last_slot + 1
    prefetch(learner.model.slots, slot)
    prefetch(learner.shares, slot)
    prefetch(learner.pairs.earlier_on_item, slot)
