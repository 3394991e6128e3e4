"""Which sessions have been merged into which users.

A merged session keeps its row, which holds no history and only leads to its user.
"""

from streamrec.compiled.decorators import step
from streamrec.model.storage.changes import mark_row
from streamrec.model.storage.records import User
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model


@step
def user_at(model: Model, session: User, time: float) -> int:
    """Who had a merged session at this time. Before the first login, it was that one's user."""
    merge = model.merges[session.last_merge]
    while time < merge.time and merge.earlier_of_session:
        merge = model.merges[merge.earlier_of_session]
    return merge.user or session.merged_into


def add(store: Store, session_row: int, user_row: int, time: float) -> None:
    model, at = store.model, store.model.sizes.merges
    store.merges.reserve(at + 1)
    model.sizes.merges += 1
    merge, session = model.merges[at], model.users[session_row]
    merge.session, merge.time = session_row, time
    merge.earlier_of_session, session.last_merge = session.last_merge, at
    give(model, at, user_row)


def give(model: Model, at: int, user_row: int) -> None:
    """Make a merge this user's newest."""
    merge, user = model.merges[at], model.users[user_row]
    merge.user, merge.earlier_of_user, user.last_merge = user_row, user.last_merge, at
    if (session := model.users[merge.session]).last_merge == at:
        session.merged_into = user_row
    mark_row(model.changed.merges, at)
    for row in (user_row, merge.session):
        mark_row(model.changed.users, row)


def disown(model: Model, at: int) -> None:
    merge = model.merges[at]
    merge.user, merge.earlier_of_user, merge.time = 0, 0, 0.0
    mark_row(model.changed.merges, at)


def of_user(model: Model, user_row: int) -> list[int]:
    """The oldest first."""
    user = model.users[user_row]
    found, at = [], 0 if user.merged_into else user.last_merge
    while at:
        found.append(at)
        at = model.merges[at].earlier_of_user
    return found[::-1]


def handed_over_at(model: Model, at: int) -> float | None:
    """When this merge's session was next merged into somebody who is still here, if it was."""
    time, later = None, model.users[model.merges[at].session].last_merge
    while later > at:
        merge = model.merges[later]
        time, later = merge.time if merge.user else time, merge.earlier_of_session
    return time
