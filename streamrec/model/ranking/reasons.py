"""Which of a user's own events raised the items of their list: each is left out in turn."""

from streamrec.compiled.decorators import step
from streamrec.compiled.tables import Rows
from streamrec.model.ranking.linking import is_choice
from streamrec.model.ranking.marks import mark_of
from streamrec.model.ranking.ranker import (
    MOST_CANDIDATES,
    Ranker,
    gather_evidence,
    score_at,
    score_candidates,
)
from streamrec.model.ranking.tallies import LINKING_ITEMS
from streamrec.model.rating.profile import entry_at

OWN_COLUMN = LINKING_ITEMS  # for having had the listed item itself
COLUMNS = LINKING_ITEMS + 1
SMALLEST = 0.02  # part that is a reason: it makes the item 2% more likely to be chosen


@step
def write_parts(ranker: Ranker, count: int, parts: Rows[float]) -> None:
    """For each item of the last list, a row of `COLUMNS`: by how much each liked item at the
    profile's first places raised its score."""
    wanted = ranker.interests.wanted
    for first in range(0, count, MOST_CANDIDATES):
        size = ranker.count.candidates = min(count - first, MOST_CANDIDATES)
        rows = parts[first * COLUMNS :]
        for at in range(size):
            ranker.candidates[at] = ranker.listed[first + at].item
        _score(ranker)
        for at in range(size * COLUMNS):
            rows[at] = score_at(ranker, at // COLUMNS)
        for place in range(LINKING_ITEMS):
            is_liked = place < ranker.interests.situation.places and wanted[place] > 0
            is_liked = is_liked and is_choice(ranker.model, entry_at(ranker.profile, place))
            if is_liked:
                amount, wanted[place] = wanted[place], 0.0
                _score(ranker)
                wanted[place] = amount
            for at in range(size):
                whole = rows[at * COLUMNS + place]
                rows[at * COLUMNS + place] = whole - score_at(ranker, at) if is_liked else 0.0
        for item_row in ranker.candidates[:size]:
            mark_of(ranker.marks, item_row).own_slot = 0
        _score(ranker)
        for at in range(size):
            rows[at * COLUMNS + OWN_COLUMN] -= score_at(ranker, at)


@step
def _score(ranker: Ranker) -> None:
    gather_evidence(ranker)
    score_candidates(ranker)
