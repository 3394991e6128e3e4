"""The scratch space of queries, and the index of the top-N search. Neither is ever stored."""

import numpy as np

from streamrec.linalg.tables import Tables, zeros
from streamrec.model.layout import (
    CONTENT_WIDTH,
    FOLD_IN_PARAMETERS,
    RANKING_CONTEXTS,
    RANKING_FEATURES,
    SLOT,
    USER,
    record,
)
from streamrec.model.profile import FOLDED_RATINGS, MAX_ENTRIES
from streamrec.model.ranking import DIRECTIONS
from streamrec.model.top_n import RANGE
from streamrec.model.votes import MAX_VOTES

QUERY = record(
    now=("f8", (8,)),  # what is subtracted from a standing
    standing_weights=("f8", (8,)),
    rising=("f8", (8,)),
    falling=("f8", (8,)),
    weights=("f8", (RANKING_FEATURES,)),
    gradient=("f8", (FOLD_IN_PARAMETERS,)),
    context=("f8", (RANKING_CONTEXTS,)),
    shrinks=("f8", (DIRECTIONS,)),
    popularity="f8",  # of the user's latest items
    disliked="f8",  # the highest rating by another user that casts no vote
    neutral="f8",  # the user's own rating that asks for neither more nor less of a kind
    certain="f8",
    round="i8",  # an item whose mark has this number is out of the running
    given="i8",  # this and the following count the rows in use in the arrays of their names
    entries="i8",
    folded="i8",
    voted="i8",
)
FOLDED = record(
    entry="i4",
    item="i4",
    aged="f4",  # the share of the rating's variance that its age adds
    root="f4",  # of its weight
    bias="f4",  # this and the next three are features, times the root
    popularity="f4",
    mood="f4",
    season="f4",
    taste="f4",  # factors on the two parts of the item's vector
    activity="f4",
)
MARKS = record(round="i8", near="f4", far="f4")
PAIR = record(
    user="i4",
    item="i4",
    time="f8",
    rating="f8",
    std="f8",
    baseline="f8",
    known_user="?",
    known_item="?",
)
LISTED = record(item="i8", score="f8", rating="f8")


def new_workspace(width: int) -> Tables:
    whole = width + CONTENT_WIDTH
    return Tables(
        query=zeros((), QUERY),
        person=zeros(1, USER),
        given=zeros(0, SLOT),  # ratings that came with the request
        entries=zeros(MAX_ENTRIES, SLOT),
        entry_slots=zeros(MAX_ENTRIES, np.int32),
        order=zeros(MAX_ENTRIES, np.int32),
        spare=zeros(MAX_ENTRIES, np.int32),
        distances=zeros(MAX_ENTRIES, np.float64),
        contributions=zeros(MAX_ENTRIES, np.float64),
        folded=zeros(FOLDED_RATINGS + 1, FOLDED),  # the last is the item asked about
        rows=zeros(FOLDED_RATINGS * whole, np.float32),
        targets=zeros(FOLDED_RATINGS, np.float32),
        covariance=zeros((whole + 1) * whole, np.float32),
        **{name: zeros(whole, np.float32) for name in ("priors", "features", "solved", "taste")},
        directions=zeros((DIRECTIONS + 1) * whole, np.float32),
        voted=zeros(MAX_VOTES, np.int32),
        marks=zeros(0, MARKS),
        pairs=zeros(1, PAIR),
        excluded=zeros(0, np.int32),
        candidates=zeros(0, np.int32),
        best=zeros(0, LISTED),
    )


def new_index() -> Tables:
    return Tables(
        state=zeros((), record(events="i8", items="i8", widenings="i8")),
        stale=zeros(0, np.int64),  # a bit for each item that has changed since it was looked at
        changed=zeros(0, np.int32),
        order=zeros(0, np.int32),
        places=zeros(0, np.int32),
        activity=zeros(0, np.float32),  # in each block, a row for each lane of its items
        content=zeros(0, np.float32),
        blocks=zeros(0, RANGE),
        groups=zeros(0, RANGE),
    )
