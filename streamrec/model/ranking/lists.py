"""Making a user's list: evidence, then candidates, then their scores."""

from streamrec.compiled.decorators import step
from streamrec.model.ranking import best, candidates, interests, search
from streamrec.model.ranking.ranker import (
    Ranker,
    gather_evidence,
    list_best,
    score_at,
    score_candidates,
)


@step
def choose_for_user(ranker: Ranker, includes_own: bool) -> None:
    """For the user last folded in, once the marks have begun. `score_candidates` follows."""
    interests.find(ranker.interests)
    candidates.mark_history(ranker)
    gather_evidence(ranker)
    candidates.choose(ranker, includes_own)


@step
def list_candidates(ranker: Ranker, n: int) -> int:
    """Write the best `n` to `ranker.listed`, and return how many there are."""
    heap = ranker.best
    score_candidates(ranker)
    best.begin(heap, min(n, ranker.count.candidates))
    for at in range(ranker.count.candidates):
        best.offer(heap, ranker.candidates[at], score_at(ranker, at))
    return list_best(ranker, 0, best.finish(heap), 0.0)


@step
def fill_up(ranker: Ranker, found: int, n: int) -> int:
    """Where a list outruns the candidates, the search's next best follow, scored below them.

    So a shorter list is always the start of a longer one.
    """
    if found in (0, n):
        return found
    more = search.find_best(ranker.search, n - found)
    shift = ranker.listed[found - 1].score - 1 - ranker.best.entries[0].score
    return list_best(ranker, found, more, shift)
