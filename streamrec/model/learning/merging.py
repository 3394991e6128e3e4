"""Learning that a visitor has logged in: the session's history becomes the user's."""

import math

import numpy as np

from streamrec.model import clock
from streamrec.model.learning import erasure, erasure_events
from streamrec.model.learning.timing import MOMENT
from streamrec.model.learning.upkeep import Upkeep
from streamrec.model.ranking import linking
from streamrec.model.storage import merges
from streamrec.model.storage.changes import mark_row
from streamrec.model.storage.history import Slots, in_time_order
from streamrec.model.storage.records import Slot, User
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model


def merge(upkeep: Upkeep, session_key: str, user_key: str, time: float) -> None:
    """What an earlier merge has given to another user stays theirs."""
    store, model, ids = upkeep.store, upkeep.store.model, upkeep.store.user_ids
    session, user = (
        User.over(model.users[ids.find(key)].array.copy()) for key in (session_key, user_key)
    )
    if math.isnan(time):
        time = _now(model, session, user)

    # 1. An erasure covers a session that was the user's, and what any session did before it.
    is_erased = user.follows_erasure and time <= user.erased_at
    if user.follows_erasure and user.erased_at > 0 and not session.merged_into:
        until = user.erased_at if is_erased else math.nextafter(user.erased_at, 0)
        erasure_events.erase_until(upkeep, session_key, until)
    if is_erased or (session.follows_erasure and time <= session.erased_at):
        model.totals.erased_events += 1
        return
    if session.merged_into and time < session.time:
        model.totals.outdated_events += session.merged_into != ids.find(user_key)
        return

    # 2. Hand over the history, and lead the session to the user from now on.
    session_row, user_row = (ids.rows.get(key) or ids.admit(key) for key in (session_key, user_key))
    store.add_rows()
    if not session.merged_into:
        _move_history(upkeep, session_row, user_row)
    if session.merged_into != user_row:
        merges.add(store, session_row, user_row, time)
    model.users[session_row].time = time
    mark_row(model.changed.users, session_row)
    erasure_events.settle_returns(store)


def _now(model: Model, session: User, user: User) -> float:
    """After whatever could make the merge too late, also when it is replayed."""
    earlier = [row.erased_at for row in (session, user) if row.follows_erasure]
    earlier += [session.time] if session.merged_into else []
    return max([clock.trusted_present(model.clock), *(time + MOMENT for time in earlier)])


def _move_history(upkeep: Upkeep, session_row: int, user_row: int) -> None:
    model = upkeep.store.model
    session, user = model.users[session_row], model.users[user_row]
    slots = in_time_order(model, erasure.slots_of_user(model, session_row))
    _unlink_known(upkeep.store, session_row, user_row, slots)
    events = erasure_events.events_of(model, slots)
    events["user"], events["source"] = user_row, slots
    if user.follows_erasure:
        events["time"] = np.maximum(events["time"], math.nextafter(user.erased_at, math.inf))
    upkeep.learn_again(events)

    if session.age_at_last_event > user.age_at_last_event:
        user.burst, user.age_at_last_event = session.burst, session.age_at_last_event
    model.totals.activity -= session.events
    erasure_noted = session.erased_at, session.follows_erasure
    model.users.array[session_row] = model.latest.array[session_row] = 0
    session.erased_at, session.follows_erasure = erasure_noted


def _unlink_known(store: Store, session_row: int, user_row: int, slots: Slots) -> None:
    """Take back the session's links of the items that the user knows, which are learned again as
    repeats. Otherwise one account could build a heavy link, with a new session for each time."""
    model = store.model
    items, times = model.slots.column(Slot.item), model.slots.column(Slot.times)
    choices = slots[times[slots] > 0]
    if not len(choices):
        return
    is_known = np.isin(items[choices], items[erasure.slots_of_user(model, user_row)])
    if is_known.any():
        linking.unlink_user(store, session_row, choices)
        new = choices[~is_known]
        counted = times[new]
        linking.link_stored(store, new, model.totals.age)
        times[new] = counted  # a rating stays the choice that it was, though the scale has moved
