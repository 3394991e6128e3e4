"""Whose each row of a table is: its user's, or else its session's, or else its order's."""

import numpy as np
from numpy.typing import NDArray

from streamrec.events.fields import SESSION_MARK
from streamrec.events.files.ids import read_ids
from streamrec.events.files.roles import Roles
from streamrec.events.files.table import Mask, Table


def find_guests(table: Table, roles: Roles) -> Mask:
    """The rows that have no user, but something to stand in for one."""
    is_guest = table.is_filled(roles.get("session")) | table.is_filled(roles.get("order"))
    return is_guest & table.is_blank(roles.get("user")) if is_guest.any() else is_guest


def read_users(table: Table, roles: Roles, rows: Mask, is_guest: Mask) -> NDArray[np.object_]:
    """A `visitor_key` for each of these rows."""
    keys = read_ids(table, roles, "user", rows & ~is_guest)
    left = rows & is_guest & table.good
    for role in ("session", "order"):
        if (here := left & table.is_filled(roles.get(role))).any():
            keys[here], left = read_sessions(table, roles, role, here), left & ~here
            table.report.note(
                f"rows with no user ({here.sum():,}) are sessions, by {table.label(roles[role])}"
            )
    return keys


def read_sessions(table: Table, roles: Roles, role: str, rows: Mask) -> NDArray[np.object_]:
    """The keys of just these rows."""
    return np.array(
        [SESSION_MARK + one for one in read_ids(table, roles, role, rows)[rows]], object
    )
