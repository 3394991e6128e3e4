"""A shop's events in the terms that every method of a comparison knows: users and their choices."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.fields import user_and_session
from streamrec.events.schema import CODE_OF


def among_users(batch: EventBatch) -> EventBatch:
    """A session is a user of its own until it is merged. Merges and dislikes are left out."""
    sessions = {key: user_and_session(key)[1] for key in set(batch.users)}
    # A hash is short enough for an id, and meets no user's.
    names = {
        key: blake2b(one.encode(), digest_size=16).hexdigest()
        for key, one in sessions.items()
        if one
    }
    is_merge = batch.kinds == Kind.MERGE
    if names:
        users = []
        for key, item, merges in zip(batch.users, batch.items, is_merge.tolist(), strict=True):
            if merges:
                names[item] = key
            users.append(names.get(key, key))
        batch = replace(batch, users=users)
    is_left_out = is_merge | (batch.actions == CODE_OF["dislike"])
    return batch.take(np.flatnonzero(~is_left_out)) if is_left_out.any() else batch
