"""Learning the ranking's weights: a sampled softmax over what a user went on to like.

The rivals are not drawn evenly, so each logit is corrected by how often its item is expected to be
drawn (Bengio and Senécal, 2008).
"""

import math
from typing import Annotated

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float64, Int32s, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import assign, load
from streamrec.linalg import newton
from streamrec.linalg.newton import Newton
from streamrec.model.chance import FIRST_RIVAL_DRAW, POOL_DRAW, chance
from streamrec.model.items import trends
from streamrec.model.ranking import score
from streamrec.model.ranking.score import Ranker
from streamrec.model.storage import pairs
from streamrec.model.storage.pairs import Pairs
from streamrec.model.storage.weights import RankingFeatures, RankingWeights

_RIVALS = 16
_SOURCES = 4  # from which they are drawn in turn:
_ANY_ITEM, _HISTORY, _TREND, _VOTES = range(_SOURCES)
_POOL = 512
_FORGETTING = 1e-5  # for each sample
_FOCUS = 0.3  # the power of its probability that an item's lesson is weighted by
_LARGEST_PLACE = 1e15  # that is still a whole number


class Pool(Record):
    """Each item appears about in proportion to its medium trend."""

    items: Annotated[Int32s, (_POOL,)]


class TrendMass(Record):
    trend_mass: Float64  # the sum of all items' medium trends,
    trend_clock: Float64  # when their clock stood here


class Rival(Record):
    features: RankingFeatures
    logit: Float64


class RankingTraining(Tables):
    ranker: Ranker
    pairs: Pairs
    newton: Newton
    pool: Pool
    mass: TrendMass
    rivals: Annotated[Rows[Rival], _RIVALS + 1]  # the liked item comes first
    gradient: RankingWeights


@step
def note_trend(training: RankingTraining, item_row: int, amount: float) -> None:
    model, mass = training.ranker.model, training.mass
    now = trends.clocks(model).medium
    mass.trend_mass = mass.trend_mass * math.exp(mass.trend_clock - now) + amount
    mass.trend_clock = now
    places = min(max(mass.trend_mass / amount, _POOL), _LARGEST_PLACE)
    place = int(chance(model.totals, POOL_DRAW) * places)
    if place < _POOL:
        training.pool.items[place] = item_row


@step
def train(training: RankingTraining, liked: int, is_folded_in: bool) -> None:
    """One step towards ranking `liked` first, for the profile last gathered."""
    ranker, rivals, gradient = training.ranker, training.rivals, training.gradient
    score.aim_at_user(ranker, is_folded_in)
    now = trends.clocks(ranker.model).medium
    highest, count = _enter(training, rivals[0], liked, now), 1
    for rival in range(_RIVALS):
        item_row = _draw(training, rival)
        if item_row != liked and _could_be_listed(training, item_row):
            highest = max(highest, _enter(training, rivals[count], item_row, now))
            count += 1

    total, expected = 0.0, load(rivals[0].features) * 0.0
    for at in range(count):
        odds = math.exp(rivals[at].logit - highest)
        total, expected = total + odds, expected + load(rivals[at].features) * odds
    slope = load(rivals[0].features) - expected * (1 / total)
    # Only the top of a list is seen, so an item that had no chance of reaching it teaches less.
    slope *= math.exp(_FOCUS * (rivals[0].logit - highest - math.log(total)))
    assign(gradient.always, slope)
    assign(gradient.in_session, slope * ranker.situation.in_session)
    assign(gradient.long_history, slope * ranker.situation.history_length)
    newton.improve(ranker.model.learned.ranking, training.newton, load(gradient), 1.0)
    newton.forget(training.newton, _FORGETTING)


@step
def _draw(training: RankingTraining, rival: int) -> int:
    model, votes, source = training.ranker.model, training.ranker.votes, rival % _SOURCES
    random = chance(model.totals, FIRST_RIVAL_DRAW + rival)
    if source == _HISTORY:
        return model.slots[int(random * model.sizes.slots)].item
    if source == _TREND:
        return int(training.pool.items[int(random * _POOL)])
    if source == _VOTES and votes.ballot.items:
        return votes.items[int(random * votes.ballot.items)]
    return int(random * model.sizes.items)


@step
def _could_be_listed(training: RankingTraining, item_row: int) -> bool:
    model, user_row = training.ranker.model, training.ranker.profile.subject.user_row
    item = model.items[item_row]
    if not item.known or item.hidden or pairs.find(training.pairs, user_row, item_row, False):
        return False
    return not (model.totals.interactions and pairs.find(training.pairs, user_row, item_row, True))


@step
def _enter(training: RankingTraining, rival: Rival, item_row: int, now: float) -> float:
    """Fill in a rival, and return its logit."""
    ranker, model, voted = (
        training.ranker,
        training.ranker.model,
        training.ranker.votes.ballot.items,
    )
    item, as_any = model.items[item_row], 1 / model.sizes.items
    by_history = (item.ratings + item.interactions) / model.sizes.slots
    by_trend = trends.faded(item.features.medium_trend, now) / max(training.mass.trend_mass, 1)
    by_vote = (ranker.votes.tallies[item_row].far != 0) / voted if voted else as_any
    expected_draws = _RIVALS / _SOURCES * (as_any + by_history + by_trend + by_vote)
    rival.logit = score.score(ranker, item_row) - math.log(expected_draws)
    assign(rival.features, load(ranker.scored))
    return rival.logit
