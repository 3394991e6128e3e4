"""What an event's time decides: whether it applies, and where it leaves the clocks."""

import math

from streamrec.compiled.decorators import step
from streamrec.model import clock
from streamrec.model.items import trends
from streamrec.model.learning.learner import Event, Learner
from streamrec.model.storage.records import EMPTY, INTERACTED, Slot, User
from streamrec.model.storage.tables import Model

_MOMENT = 1e-3  # seconds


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
            event.time = max(event.time, user.erased_at + _MOMENT)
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
    if event.kind == INTERACTED:
        return event.is_untimed or event.time > held.time or event.value > held.value
    return event.time != held.time or event.kind != held.kind or event.value != held.value


@step
def _is_overtaken(model: Model, event: Event, held: Slot) -> bool:
    is_earlier = event.kind != INTERACTED and event.time < held.time
    return is_earlier and not clock.is_far_ahead(model.clock, held.time)


@step
def begins_visit(user: User, event: Event) -> bool:
    return user.visits == 0 or event.time > user.time + clock.VISIT_PAUSE


@step
def begin(learner: Learner, event: Event, slot: int) -> None:
    """Before an event that is news is learned."""
    model = learner.model
    user = model.users[event.user]
    trends.keep_time(learner.trends, event.time)
    user.visits += begins_visit(user, event)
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
