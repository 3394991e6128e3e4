"""Votes for what other users chose just before and just after this user's latest items.

An item remembers its latest slots, and a slot's neighbours in its chunk are what that user chose
around it. So votes are as fresh as the last event and need no table of item pairs.
"""

import math
from typing import Annotated

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Float32, Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import prefetch
from streamrec.model.ranking.preference import Neutral, preference
from streamrec.model.rating import scale
from streamrec.model.rating.profile import Profile, entries_after, entry_at
from streamrec.model.storage.history import owner
from streamrec.model.storage.records import CHUNK_SLOTS, INTERACTED, RATED, RECENT_SLOTS

VOTING_ITEMS = 12  # the user's latest; each costs a cache miss for each of its recent slots
_WIDELY_VOTING_ITEMS = 4  # these vote for a whole chunk, the others for the two nearest slots
_MAX_VOTES = RECENT_SLOTS * (_WIDELY_VOTING_ITEMS * CHUNK_SLOTS + VOTING_ITEMS * 2)
_BACKWARDS = 0.6  # what came before says less than what came after
# A vote's size, and what is kept of it with each later item of the user's and each step in a chunk.
_NEAR, _NEAR_AGE, _NEAR_DISTANCE = 0.7, 0.5, 0.5
_FAR, _FAR_AGE, _FAR_DISTANCE = 0.5, 0.9, 0.8
_LINEAR_UP_TO = 0.25  # votes, beyond which they count by their root
_LINES_OF_A_CHUNK = (0, 2, 5, 7)  # slots that lie in each of its cache lines


class Tally(Record):
    near: Float32
    far: Float32


class Ballot(Record):
    items: Int64  # that have votes
    disliked: Float64  # the highest rating by another user that casts no vote


class Votes(Tables):
    profile: Profile
    neutral: Neutral
    ballot: Ballot
    items: Annotated[Rows[Int32], _MAX_VOTES + 1]
    tallies: Rows[Tally]  # for each item


@step
def clear(votes: Votes) -> None:
    for item in votes.items[: votes.ballot.items]:
        votes.tallies[item].near = votes.tallies[item].far = 0.0
    votes.ballot.items = 0


@step
def cast(votes: Votes, first: int, stop: int) -> None:
    """Replace the votes with those of the profile's places from `first` up to `stop`."""
    profile, model = votes.profile, votes.profile.model
    clear(votes)
    votes.ballot.disliked = scale.disliked(model.scale)
    stop = min(stop, profile.subject.entries, VOTING_ITEMS)
    for place in range(first, stop):
        for slot in model.items[entry_at(profile, place).item].recent_slots:
            for line in _LINES_OF_A_CHUNK:
                whole = slot - slot % CHUNK_SLOTS + line
                prefetch(model.slots, whole if place < _WIDELY_VOTING_ITEMS else slot)
            prefetch(model.chunks, slot // CHUNK_SLOTS)
    for place in range(first, stop):
        entry, later = entry_at(profile, place), entries_after(profile, place)
        wanted = preference(votes.neutral, entry)
        near, far = _NEAR * wanted * _NEAR_AGE**later, _FAR * wanted * _FAR_AGE**later
        reach = CHUNK_SLOTS if place < _WIDELY_VOTING_ITEMS else 1
        for slot in model.items[entry.item].recent_slots:
            if slot == 0 or owner(model, slot) == profile.subject.user_row:
                continue
            if model.totals.unswept_erasures and model.users[owner(model, slot)].erased:
                continue
            after, before = CHUNK_SLOTS - 1 - slot % CHUNK_SLOTS, slot % CHUNK_SLOTS
            _walk(votes, slot, 1, min(after, reach), near, far)
            _walk(votes, slot, -1, min(before, reach), near * _BACKWARDS, far * _BACKWARDS)


@inlined_step
def _walk(votes: Votes, slot: int, way: int, steps: int, near: float, far: float) -> None:
    ballot = votes.ballot
    for _ in range(steps):
        slot += way
        other = votes.profile.model.slots[slot]
        if other.kind == INTERACTED or (other.kind == RATED and other.value > ballot.disliked):
            tally = votes.tallies[other.item]
            votes.items[ballot.items] = other.item
            ballot.items += tally.far == 0  # a branch here would be guessed wrong too often
            tally.near += near
            tally.far += far
        near, far = near * _NEAR_DISTANCE, far * _FAR_DISTANCE


@inlined_step
def damped(count: float) -> float:
    """Grows in proportion at first and like the square root later; keeps the sign."""
    return count / math.sqrt(abs(count) + _LINEAR_UP_TO)
