"""What an event's time decides: whether it applies, and where it leaves the clocks."""

import math

from streamrec.compiled.decorators import step
from streamrec.model import clock
from streamrec.model.items import occasions, trends
from streamrec.model.learning.interactions import actions_with
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.storage import merges
from streamrec.model.storage.history import actions_of
from streamrec.model.storage.records import EMPTY, INTERACTED, Slot
from streamrec.model.storage.tables import Model

MOMENT = 1e-3  # seconds


@step
def follow_merge(model: Model, event: Event) -> None:
    """Give a merged session's event to its user, unless it is one to drop."""
    session = model.users[event.user]
    if session.merged_into and not (session.follows_erasure and event.time <= session.erased_at):
        event.user = merges.user_at(model, session, event.time)


@step
def is_news(model: Model, event: Event, held: Slot) -> bool:
    """Whether the event changes its slot. One with no time is dated now, and is never too late."""
    user, item = model.users[event.user], model.items[event.item]
    event.is_untimed = math.isnan(event.time)
    if event.is_untimed:
        event.time = max(clock.trusted_present(model.clock), item.erased_at)
        if clock.is_trusted(model.clock, user.time):
            event.time = max(event.time, user.time)
        if user.follows_erasure:  # it comes after the erasure, and must still when it is replayed
            event.time = max(event.time, user.erased_at + MOMENT)
    elif user.follows_erasure and event.time <= user.erased_at:
        model.totals.erased_events += 1
        return False
    elif (item.follows_erasure and event.time < item.erased_at) or _is_overtaken(
        model, event, held
    ):
        model.totals.outdated_events += 1
        return False
    if held.kind == EMPTY:
        return True
    if event.kind == INTERACTED and held.kind == INTERACTED:
        is_more = event.value > held.value or actions_with(held, event) != actions_of(held)
        return event.is_untimed or event.time > held.time or is_more
    return event.time != held.time or event.kind != held.kind or event.value != held.value


@step
def _is_overtaken(model: Model, event: Event, held: Slot) -> bool:
    adds_up = event.kind == INTERACTED and held.kind == INTERACTED
    is_earlier = not adds_up and event.time < held.time
    return is_earlier and not clock.is_far_ahead(model.clock, held.time)


@step
def begin(learner: Learner, event: Event, slot: int) -> None:
    """Before an event that is news is learned."""
    model = learner.model
    trends.keep_time(learner.trends, event.time)
    delights = event.kind == INTERACTED or event.value >= model.scale.centre
    occasions.describe(learner.occasion, model.users[event.user], event.time, delights)
    place_in_history(model, event, slot)


@step
def place_in_history(model: Model, event: Event, slot: int) -> None:
    user = model.users[event.user]
    user.visits += clock.begins_visit(user, event.time)
    is_renewed = event.time > model.slots[slot].time or (
        event.kind == INTERACTED and event.is_untimed
    )
    if event.time < user.time or (slot != user.last_slot and is_renewed):
        user.is_out_of_order = True


@step
def end(model: Model, event: Event, slot: int) -> None:
    """And after."""
    user, held = model.users[event.user], model.slots[slot]
    held.time = max(event.time, held.time) if event.kind == INTERACTED else event.time
    if event.time > user.time or clock.is_far_ahead(model.clock, user.time):
        user.time = event.time
