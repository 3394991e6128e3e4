"""Which of a user's own events put an item in their list."""

from streamrec.compiled.decorators import step
from streamrec.compiled.tables import Rows
from streamrec.model.ranking import score, votes
from streamrec.model.ranking.score import Ranker
from streamrec.model.rating import fold_in, leverage
from streamrec.model.rating.leverage import Leverage
from streamrec.model.rating.profile import RANKED_EVENTS


@step
def add_parts(ranker: Ranker, dual: Leverage, item_row: int, parts: Rows[float]) -> None:
    """Add each entry's part in the item's score to `parts`, for the user last aimed at.

    That leaves the directions and votes of one entry, so aim again before scoring.
    """
    profile, situation = ranker.profile, ranker.situation
    weights, x = ranker.weights.personal, ranker.scored.personal
    count = min(profile.subject.entries, RANKED_EVENTS)

    fold_in.predict(ranker.fold, item_row)
    leverage.solve(dual, 0.0, 0.0, 1.0)
    leverage.add_parts(dual, weights.liking, parts)

    # Damping makes votes worth less together than apart, so their worth is shared out.
    votes.cast(ranker.votes, 0, count)
    score.score(ranker, item_row)
    worth = weights.near_votes * x.near_votes + weights.far_votes * x.far_votes
    all_votes = ranker.votes.tallies[item_row].far
    for place in range(count):
        score.sum_items(ranker, place, place + 1)
        votes.cast(ranker.votes, place, place + 1 if all_votes else 0)
        score.score(ranker, item_row)
        parts[profile.order[place]] += (
            weights.recent_activity * situation.recent_shrink * x.recent_activity
            + weights.lasting_activity * situation.lasting_shrink * x.lasting_activity
            + weights.content * situation.content_shrink * x.content
            + (worth * ranker.votes.tallies[item_row].far / all_votes if all_votes else 0.0)
        )
