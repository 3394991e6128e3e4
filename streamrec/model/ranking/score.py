"""The ranking score: a weighted sum of the features in `weights.RankingFeatures`.

Each weight is itself a sum over the user's situation, so that one site can rank by trend for a
returning user and by the last few items within a session. `training.py` learns them.

Call `aim_at_user` or `aim_at_item`, then `score` for each item.
"""

import math

from streamrec.compiled.decorators import inlined_step, step
from streamrec.compiled.records import Flag, Float64, Record, from_declared
from streamrec.compiled.tables import Singles, Tables
from streamrec.compiled.vectors import (
    LANES,
    Vector,
    assign,
    clamp,
    dot,
    lanes,
    load,
    load_just_written,
    store,
)
from streamrec.linalg.ridge import inner, multiply
from streamrec.model.clock import fading
from streamrec.model.items import trends
from streamrec.model.items.summary import content_of
from streamrec.model.ranking import votes
from streamrec.model.ranking.preference import Neutral, find_neutral, preference
from streamrec.model.ranking.votes import Votes
from streamrec.model.rating.fold_in import FoldIn, width_of
from streamrec.model.rating.profile import RANKED_EVENTS, Profile, entries_after, entry_at
from streamrec.model.storage.tables import POPULARITY, TASTE_START, USUAL_POPULARITY, Model
from streamrec.model.storage.weights import (
    CONTENT_WIDTH,
    ItemFeatures,
    PersonalFeatures,
    RankingFeatures,
)

# What is kept of an item's part in each direction, with each later item of the user's.
RECENT_KEPT, LASTING_KEPT, CONTENT_KEPT = 0.7, 0.95, 0.85
_SHORT = 0.25  # is added to a direction's squared length, so that a weak one stays short
_SESSION_SECONDS = 3600.0
_HISTORY_UNIT, _LONGEST_HISTORY = 3, 2.5  # of log(1 + events): 1 at 19 events, 2.5 at 1,800
_TASTE_LIKENESS = 0.5  # the weight of taste in a similarity, beside activity's and content's 1
_TINY = 1e-9  # keeps a division from being 0/0


class Situation(Record):
    has_history: Flag
    in_session: Float64
    history_length: Float64
    usual_popularity: Float64  # of the user's latest items
    recent_shrink: Float64  # what each sum of items was multiplied by, to give its direction
    lasting_shrink: Float64
    content_shrink: Float64


class Ranker(Tables):
    model: Model
    profile: Profile
    fold: FoldIn
    neutral: Neutral
    votes: Votes
    situation: Situation
    weights: RankingFeatures  # in this situation
    least_weights: RankingFeatures
    # An item's own features are what it stores less the origin, clamped.
    origin: ItemFeatures
    lowest: ItemFeatures
    highest: ItemFeatures
    # Four personal features are an item's vector, or a part of it, dotted with a direction.
    recent: Singles
    lasting: Singles
    content: Singles
    liking: Singles  # as wide as a vector and its content
    scored: RankingFeatures  # of the last item scored

    def __init__(self, fold: FoldIn) -> None:
        model, profile, neutral = fold.model, fold.profile, Neutral()
        votes = Votes(profile=profile, neutral=neutral)
        super().__init__(model=model, profile=profile, fold=fold, neutral=neutral, votes=votes)
        self.least_weights.numbers()[:] = from_declared(RankingFeatures, lambda f: f.least_weight)
        self.lowest.numbers()[:] = from_declared(ItemFeatures, lambda f: f.lowest)
        self.highest.numbers()[:] = from_declared(ItemFeatures, lambda f: f.highest)
        self.recent.resize(model.shape.width - model.shape.activity_start)
        self.lasting.resize(len(self.recent))
        self.content.resize(CONTENT_WIDTH)
        self.liking.resize(model.shape.width + CONTENT_WIDTH)


@inlined_step
def own_features(ranker: Ranker, stored: Vector) -> Vector:
    return clamp(stored - load(ranker.origin), load(ranker.lowest), load(ranker.highest))


@inlined_step
def personal_features(ranker: Ranker, item_row: int, x: PersonalFeatures) -> None:
    model, situation, tally = ranker.model, ranker.situation, ranker.votes.tallies[item_row]
    width, vectors = model.shape.width, model.vectors
    start, activity = item_row * width, item_row * width + model.shape.activity_start
    x.recent_activity = inner(ranker.recent, 0, vectors, activity, len(ranker.recent))
    x.lasting_activity = inner(ranker.lasting, 0, vectors, activity, len(ranker.lasting))
    x.liking, x.content = inner(ranker.liking, 0, vectors, start, width), 0.0
    if model.sizes.content:
        x.content = dot(lanes(ranker.content, 0), content_of(model, item_row))
        x.liking += dot(lanes(ranker.liking, width), content_of(model, item_row))
    x.near_votes, x.far_votes = votes.damped(tally.near), votes.damped(tally.far)
    gap = abs(model.items[item_row].features.popularity - situation.usual_popularity)
    x.familiarity = -gap if situation.has_history else 0.0


@inlined_step
def score(ranker: Ranker, item_row: int) -> float:
    """Leaves the item's features in `ranker.scored`."""
    own = own_features(ranker, load(ranker.model.items[item_row].features))
    weights, x = ranker.weights, ranker.scored
    assign(x.item, own)
    personal_features(ranker, item_row, x.personal)
    total: float = dot(own, load(weights.item)) + dot(
        load_just_written(x.personal), load(weights.personal)
    )
    return total


@step
def aim_at_user(ranker: Ranker, is_folded_in: bool) -> None:
    """For the profile last gathered. Unless its ratings are folded in, `liking` is left out."""
    model, profile, situation = ranker.model, ranker.profile, ranker.situation
    user, count = profile.user[0], min(profile.subject.entries, RANKED_EVENTS)
    now, origin = trends.clocks(model), ranker.origin
    origin.fast_trend, origin.medium_trend, origin.slow_trend = now
    origin.first_seen = user.age_at_last_event
    find_neutral(profile, ranker.neutral)
    votes.cast(ranker.votes, 0, count)

    situation.usual_popularity = sum_items(ranker, 0, count)
    situation.recent_shrink = _shrink(ranker.recent)
    situation.lasting_shrink = _shrink(ranker.lasting)
    situation.content_shrink = _shrink(ranker.content)
    multiply(ranker.liking, 0.0)
    for lane in range(TASTE_START, width_of(model) if is_folded_in else 0):
        ranker.liking[lane] = ranker.fold.w[lane] * ranker.fold.priors[lane]

    length = math.log(1 + user.ratings + user.interactions) / _HISTORY_UNIT
    pause = profile.subject.time - user.time
    situation.has_history, situation.history_length = count > 0, min(length, _LONGEST_HISTORY)
    situation.in_session = fading(pause, _SESSION_SECONDS) if count else 0.0
    learned = model.learned.ranking
    weights = load(learned.always) + load(learned.in_session) * situation.in_session
    assign(ranker.weights, weights + load(learned.long_history) * situation.history_length)


@step
def keep_weights_sensible(ranker: Ranker) -> None:
    """For a list. Training sees the weights as they are, so that it can bring them back."""
    weights = load(ranker.weights)
    assign(ranker.weights, clamp(weights, load(ranker.least_weights), weights * 0.0 + math.inf))


@step
def sum_items(ranker: Ranker, first: int, stop: int) -> float:
    """Make three directions the fading sums of the items at these places of the profile.

    Returns the items' mean popularity, weighted like the most recent direction.
    """
    model, profile = ranker.model, ranker.profile
    for direction in (ranker.recent, ranker.lasting, ranker.content):
        multiply(direction, 0.0)
    later = entries_after(profile, first)
    recent, lasting, content = RECENT_KEPT**later, LASTING_KEPT**later, CONTENT_KEPT**later
    popularity, weight = 0.0, _TINY
    for place in range(first, stop):
        entry = entry_at(profile, place)
        wanted, start = preference(ranker.neutral, entry), entry.item * model.shape.width
        for lane in range(0, len(ranker.recent), LANES):
            row = lanes(model.vectors, start + model.shape.activity_start + lane)
            store(ranker.recent, lane, lanes(ranker.recent, lane) + row * (wanted * recent))
            store(ranker.lasting, lane, lanes(ranker.lasting, lane) + row * (wanted * lasting))
        if model.sizes.content:
            row = content_of(model, entry.item)
            store(ranker.content, 0, lanes(ranker.content, 0) + row * (wanted * content))
        popularity += recent * (model.vectors[start + POPULARITY] + USUAL_POPULARITY)
        weight += recent
        if entries_after(profile, place + 1):
            recent, lasting = recent * RECENT_KEPT, lasting * LASTING_KEPT
            content *= CONTENT_KEPT
    return popularity / weight


@step
def _shrink(direction: Singles) -> float:
    """To a length below 1. Returns the factor."""
    factor = 1 / math.sqrt(inner(direction, 0, direction, 0, len(direction)) + _SHORT)
    multiply(direction, factor)
    return factor


@step
def aim_at_item(ranker: Ranker, item_row: int) -> None:
    """Make the score an item's likeness to this one: the weighted mean of three cosines."""
    model, shape, direction = ranker.model, ranker.model.shape, ranker.liking
    votes.clear(ranker.votes)
    ranker.situation.has_history = False
    assign(ranker.weights, load(ranker.weights) * 0.0)
    for lane in range(0, shape.width, LANES):
        weight = _TASTE_LIKENESS if lane < shape.activity_start else 1.0
        store(direction, lane, lanes(model.vectors, item_row * shape.width + lane) * weight)
    for lane in range(TASTE_START):
        direction[lane] = 0.0
    store(direction, shape.width, content_of(model, item_row))
    lengths, start = _TINY, 0
    for end in (shape.activity_start, shape.width, shape.width + CONTENT_WIDTH):
        lengths += math.sqrt(inner(direction, start, direction, start, end - start))
        start = end
    multiply(direction, 1 / lengths)
    ranker.weights.personal.liking = 1.0
