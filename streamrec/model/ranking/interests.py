"""What a user's latest events ask for: as amounts, as directions, and as a situation."""

import math
from typing import Annotated

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float32, Int64, Record
from streamrec.compiled.tables import Rows, Singles, Tables
from streamrec.compiled.vectors import LANES, assign, lanes, load, store
from streamrec.linalg.ridge import inner, multiply
from streamrec.model.clock import VISIT_PAUSE
from streamrec.model.items import occasions, trends
from streamrec.model.items.summary import content_of
from streamrec.model.ranking.preference import Neutral, find_neutral, preference
from streamrec.model.rating.fold_in import FoldIn, width_of
from streamrec.model.rating.profile import (
    FOLDED_RATINGS,
    RANKED_EVENTS,
    Profile,
    entries_after,
    entry_at,
)
from streamrec.model.storage.records import INTERACTED, Occasion
from streamrec.model.storage.tables import TASTE_START, Model
from streamrec.model.storage.weights import CONTENT_WIDTH, ItemFeatures

# The network has an expert for each of these cases. What suits one would mislead in another.
EXPERTS = "shop.arriving", "shop.browsing", "ratings.arriving", "ratings.browsing"
# What is kept of an item's part in each sum, with each later item of the user's.
RECENT_KEPT, LASTING_KEPT, CONTENT_KEPT = 0.7, 0.95, 0.85
_SHORT = 0.25  # is added to a direction's squared length, so that a weak one stays short
_FAINTEST_TREND = -3.0  # as a logarithm
_TINY = 1e-9  # keeps a division from being 0/0


class Situation(Record):
    expert: Int64
    places: Int64  # of the profile, that count in a list
    events: Float32  # that are held, or came with the request
    pause: Float32  # seconds since the last of them
    visits: Float32  # the number of the one that the query is part of
    visit_events: Float32
    repeat_share: Float32
    dislike_share: Float32
    pace: Float32  # seconds between the last two
    last: ItemFeatures  # of the last item, or the mean of a request's
    # Means over the latest items.
    usual_popularity: Float32
    usual_trend: Float32
    usual_bias: Float32


class Interests(Tables):
    model: Model
    profile: Profile
    fold: FoldIn
    neutral: Neutral
    situation: Situation
    occasion: Occasion
    now: ItemFeatures  # the trends' clocks, and the model's age at the user's last event
    wanted: Annotated[Rows[Float32], RANKED_EVENTS]  # for each place; negative for a dislike
    # Directions, to be dotted with an item's activity, its content, or both and its taste.
    recent: Singles
    lasting: Singles
    content: Singles
    liking: Singles

    def __init__(self, fold: FoldIn) -> None:
        shape = fold.model.shape
        super().__init__(model=fold.model, profile=fold.profile, fold=fold)
        self.recent.resize(shape.width - shape.activity_start)
        self.lasting.resize(len(self.recent))
        self.content.resize(CONTENT_WIDTH)
        self.liking.resize(shape.width + CONTENT_WIDTH)


@step
def find(interests: Interests) -> None:
    """For the user last folded in."""
    model, profile, now = interests.model, interests.profile, interests.now
    now.fast_trend, now.medium_trend, now.slow_trend = trends.clocks(model)
    now.first_seen = profile.user[0].age_at_last_event
    interests.situation.places = min(profile.subject.entries, RANKED_EVENTS)
    _weigh_places(interests)
    _note_visit(interests)
    occasions.describe(interests.occasion, profile.user[0], profile.subject.time, True)
    _note_usual_items(interests)
    multiply(interests.liking, 0.0)
    for lane in range(TASTE_START, width_of(model)):
        interests.liking[lane] = interests.fold.w[lane] * interests.fold.priors[lane]


@step
def _weigh_places(interests: Interests) -> None:
    """Interactions count by their strength against each other, since a site's unit is its own."""
    profile, places, wanted = interests.profile, interests.situation.places, interests.wanted
    find_neutral(profile, interests.neutral)
    _put_telling_ratings_first(interests)
    strengths, interactions = 0.0, 0
    for place in range(places):
        entry = entry_at(profile, place)
        wanted[place] = preference(interests.neutral, entry)
        if entry.kind == INTERACTED and entry.times == 0:  # disliked, or else rated low
            wanted[place] = min(wanted[place], 0.0)
        elif entry.kind == INTERACTED:
            wanted[place] **= 2  # so that a purchase outweighs the view that follows it
            strengths, interactions = strengths + wanted[place], interactions + 1
    for place in range(places if interactions else 0):
        if entry_at(profile, place).kind == INTERACTED and wanted[place] > 0:
            wanted[place] *= interactions / strengths


@step
def _put_telling_ratings_first(interests: Interests) -> None:
    """A request's ratings have no order, and a list reads only the first places."""
    profile, order = interests.profile, interests.profile.order
    given = min(profile.subject.given, FOLDED_RATINGS)
    for place in range(min(given, RANKED_EVENTS)):
        for other in range(place + 1, given):
            if _telling(interests, other) > _telling(interests, place):
                order[place], order[other] = order[other], order[place]


@step
def _telling(interests: Interests, place: int) -> float:
    """Known items first, then the highest rated."""
    entry = entry_at(interests.profile, place)
    return entry.value if entry.item else -math.inf


@step
def _note_visit(interests: Interests) -> None:
    profile, situation = interests.profile, interests.situation
    user, time = profile.user[0], profile.subject.time
    situation.events = user.ratings + user.interactions
    situation.pause = min(abs(time - user.time), 1 / _TINY) if situation.places else 0.0
    situation.pace = 1 / _TINY
    if situation.places > 1:
        pace = abs(entry_at(profile, 0).time - entry_at(profile, 1).time)
        situation.pace = min(pace, 1 / _TINY)
    situation.visits = user.visits + (situation.pause > VISIT_PAUSE)
    situation.repeat_share = user.repeats / (user.repeats + situation.events + 1)
    is_browsing = situation.places > 0 and situation.pause <= VISIT_PAUSE
    totals = interests.model.totals
    situation.expert = 2 * (totals.ratings > totals.interactions) + is_browsing
    situation.visit_events = 0
    for place in range(situation.places):
        entry = entry_at(profile, place)
        if abs(time - entry.time) > VISIT_PAUSE:
            break
        situation.visit_events, time = place + 1, entry.time


@step
def _note_usual_items(interests: Interests) -> None:
    profile, situation = interests.profile, interests.situation
    weight, weights = 1.0, _TINY
    popularity = trend = bias = dislikes = 0.0
    last = load(interests.model.items[0].features)
    for place in range(situation.places):
        features = interests.model.items[entry_at(profile, place).item].features
        later = entries_after(profile, place)
        weight *= CONTENT_KEPT if later else 1.0
        popularity, bias = popularity + weight * features.popularity, bias + weight * features.bias
        trend += weight * max(features.medium_trend - interests.now.medium_trend, _FAINTEST_TREND)
        dislikes += weight * max(-interests.wanted[place], 0.0)
        weights += weight
        if not later:
            last += (load(features) - last) * (1 / weights)
    assign(situation.last, last)
    situation.usual_popularity, situation.usual_trend = popularity / weights, trend / weights
    situation.usual_bias, situation.dislike_share = bias / weights, dislikes / weights


@step
def aim(interests: Interests) -> None:
    """Make three directions the fading sums of the user's items, each as far as it is wanted."""
    model, profile = interests.model, interests.profile
    for direction in (interests.recent, interests.lasting, interests.content):
        multiply(direction, 0.0)
    recent = lasting = content = 1.0
    for place in range(interests.situation.places):
        item_row, wanted = entry_at(profile, place).item, interests.wanted[place]
        start = item_row * model.shape.width + model.shape.activity_start
        for lane in range(0, len(interests.recent), LANES):
            row = lanes(model.vectors, start + lane) * wanted
            store(interests.recent, lane, lanes(interests.recent, lane) + row * recent)
            store(interests.lasting, lane, lanes(interests.lasting, lane) + row * lasting)
        if model.sizes.content:
            row = content_of(model, item_row) * (wanted * content)
            store(interests.content, 0, lanes(interests.content, 0) + row)
        if entries_after(profile, place + 1):
            recent, lasting = recent * RECENT_KEPT, lasting * LASTING_KEPT
            content *= CONTENT_KEPT
    for direction in (interests.recent, interests.lasting, interests.content):
        length = inner(direction, 0, direction, 0, len(direction))
        multiply(direction, 1 / math.sqrt(length + _SHORT))
