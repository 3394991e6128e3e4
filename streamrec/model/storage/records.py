"""The rows that a model is made of. docs/architecture.md has a glossary of their words.

Row 0 of the users and of the items is the unknown one, and slot 0 is no slot. A row of zeros is a
user or item of which nothing is known. Biases are in standard units (`rating/scale.py`), and their
variances are relative to the noise. Fields are stored by name, so their order is free; one that is
added is zero in what was stored before, unless `upgrade.py` fills it.
"""

from typing import Annotated

from streamrec.compiled.records import (
    CACHE_LINE,
    Flag,
    Float32,
    Float32s,
    Float64,
    Float64s,
    Int16,
    Int32,
    Int32s,
    Int64,
    Record,
    UInt8,
)
from streamrec.model.settings import MAX_RANK
from streamrec.model.storage.weights import ItemFeatures

CHUNK_SLOTS = 8  # few enough that a one-time visitor wastes little
LATEST_CHOICES = 8  # of a user, whose order of arrival is kept
BUCKET_LINKS, ROW_BUCKETS = 10, 8  # see `items/neighbours.py`
MOST_TIMES = 255  # that a slot counts
STARTING_RATINGS = 32  # from which the scale is first estimated
RATING_BINS = 16  # each half a standard deviation wide

EMPTY, RATED, UNRATED, INTERACTED, RETRACTED = range(5)  # what a slot holds
UNNAMED, VIEWED, CARTED, PURCHASED, DISLIKED = 1, 2, 4, 8, 16  # actions, each 1 << its code
ACTION_BITS = {"view": VIEWED, "cart": CARTED, "purchase": PURCHASED, "dislike": DISLIKED}
RATINGS, INTERACTIONS = range(2)  # a user's two lists of chunks
FULL_WEIGHT = 255  # a weight of 1, in a byte
STEPS_PER_UNIT = 1024  # of a number that is kept in two bytes


class Slot(Record):
    """One user's rating of an item, or their interactions with it."""

    item: Int32
    kind: UInt8
    influence: UInt8  # on what other users are told, up to FULL_WEIGHT
    activity_weight: UInt8  # in the activity matrix: the influence, less for a user's later events
    times: UInt8  # that the user chose the item: 0 if they rated it low, else 1 for a rating
    habit: UInt8  # this and the next two are of interactions; see `ranking/repeats.py`
    interval: UInt8
    visit: Int16
    era: Int16
    # Of a rating, the baseline's error when it came, over its expected size, in steps.
    # Interactions keep their actions here: see `history.actions_of`.
    innovation: Int16
    value: Float64  # the rating, or the interaction's weight
    time: Float64


class Chunk(Record):
    """CHUNK_SLOTS slots in a row, all of one user."""

    user: Int32
    previous: Int32  # the same user's chunk before this one
    older: Annotated[Int32s, (2,)]  # the next chunk on each of the user's lists


class User(Record):
    time: Float64  # of the latest event
    rated_at: Float64  # of the latest rating, from which the mood fades
    erased_at: Float64  # events up to this time are dropped
    age_at_last_event: Float64
    events: Float64  # ever, even if they were taken back
    burst: Float32  # events lately
    bias: Float32
    mood: Float32
    bias_variance: Float32
    mood_variance: Float32
    covariance: Float32  # of the bias and the mood
    last_error: Float32
    excess_noise: Float32  # over the usual user's, as a share of it
    last_slot: Int32
    newest_chunks: Annotated[Int32s, (2,)]  # the heads of the two lists
    ratings: Int32
    interactions: Int32
    repeats: Int32  # further interactions with the same items
    visits: Int32
    merged_into: Int32  # of a session: the user who has its history, and gets its further events
    last_merge: Int32  # the newest row of `merges` with this user, or with this session
    follows_erasure: Flag  # the row stands for an id that was erased before
    erased: Flag  # the row is dead
    is_out_of_order: Flag  # the slots are not in time order


class Merge(Record):
    """A login. A shared session may have several, each with another user than the one before."""

    session: Int32
    user: Int32  # 0 once they are erased
    earlier_of_session: Int32
    earlier_of_user: Int32
    time: Float64


class Item(Record, padded_to=CACHE_LINE):
    features: ItemFeatures
    activity_norm: Float32  # at least the length of that part of the item's vector
    taste_norm: Float32
    erased_at: Float64  # events before this time are dropped
    described_at: Float64
    precision: Float32  # that the ratings give the bias
    residual_sum: Float32  # of the ratings less their users' biases, each times its precision
    forgotten: Float32  # minus the logarithm of what is left of the first rating's precision
    variance: Float32  # of the bias
    mean_rater_bias: Float32
    weighted_ratings: Float32  # ratings, each counted by its influence
    weighted_events: Float32  # likewise, with interactions
    choices: Float32  # and without the low ratings
    ratings: Int32
    interactions: Int32
    repeaters: Int32  # users who interacted with it more than once
    follows_erasure: Flag
    erased: Flag
    described: Flag
    hidden: Flag
    known: Flag  # described, rated or interacted with
    has_slots: Flag


class Latest(Record):
    slots: Annotated[Int32s, (LATEST_CHOICES,)]  # of a user's choices, the last to arrive first


class Occasion(Record):
    parts: Annotated[Float32s, (6,)]  # see `items/occasions.py`
    choices: Float32  # that it is the mean of


class LinkRow(Record, padded_to=4):
    """An item's row of the neighbour table."""

    buckets: Annotated[Int32s, (ROW_BUCKETS,)]  # the first link of each
    events: Float32  # that its weights rest on
    inflation: Float32
    occasion: Occasion
    size: UInt8  # in buckets
    is_stale: Flag  # an erased user has had a part in it


class Link(Record):
    """How often another item was chosen around the row's, by weights that fall with distance."""

    item: Int32
    after: Float32
    before: Float32
    fresh: Float32  # on either side, lately


class Sizes(Record):
    """The rows in use in each table."""

    users: Int64 = 1
    items: Int64 = 1
    slots: Int64 = CHUNK_SLOTS
    chunks: Int64 = 1
    merges: Int64 = 1
    links: Int64 = BUCKET_LINKS
    content: Int64  # 0 until an item is described


class Totals(Record, padded_to=8):
    age: Float64  # ratings and interactions so far, each counted by what it teaches
    activity: Float64  # the sum of the users' `events`
    events: Int64
    outdated_events: Int64
    erased_events: Int64
    ratings: Int64
    interactions: Int64
    users: Int64
    items: Int64
    refits: Int64
    deferred_revisions: Int64
    unpurged_erasures: Int64
    unswept_erasures: Int64
    era: Int64
    usual_occasion: Occasion


class Clock(Record):
    stream_time: Float64
    settled_time: Float64  # the latest that a whole block of events in a row has reached
    block_earliest: Float64
    block_events: Int64
    leapt_from: Float64  # this and the next: the gap that the stream time last jumped over
    leapt_to: Float64
    support: Int64  # events since the leap that agree with it
    objections: Int64  # and those that lie inside its gap
    objection_time: Float64  # of the last of those
    silence: Float64  # how far long pauses have moved the trends' clocks
    silence_owed: Float64  # for a leap that too few events have confirmed


class Scale(Record):
    centre: Float64
    spread: Float64 = 1.0
    weight: Float64  # of the ratings behind those two
    lowest: Float64
    highest: Float64
    first: Annotated[Float64s, (STARTING_RATINGS,)]
    seen: Int64  # ratings, until the scale is settled
    settled: Flag
    fixed: Flag  # the lowest and highest rating are a setting


class Spectra(Record):
    """The two SVDs as of the last refit, for people to look at."""

    activity_values: Annotated[Float64s, (MAX_RANK,)]  # singular values
    taste_values: Annotated[Float64s, (MAX_RANK,)]
    activity_energy: Float64  # the sum of the whole matrix's squares
    taste_energy: Float64
    energy_kept: Float64  # the activity SVD's share of it
    turn: Float64  # radians from the item subspace of the refit before


class Drift(Record):
    """Running means and alarms. Each `window` is the weight behind the means that follow it."""

    window: Float64
    squared_error: Float64
    absolute_error: Float64
    baseline_squared_error: Float64
    baseline_absolute_error: Float64
    residual: Float64
    covered: Float64
    settled_window: Float64
    settled_error: Float64
    event_window: Float64
    new_users: Float64
    new_items: Float64
    rating_window: Float64
    settled_size: Float64  # the mean distance of a rating from the centre
    recent_bins: Annotated[Float64s, (RATING_BINS,)]
    settled_bins: Annotated[Float64s, (RATING_BINS,)]
    higher: Float64  # these six are cumulative sums, scaled so that 1 raises the alarm
    lower: Float64
    wider: Float64
    narrower: Float64
    worse: Float64
    misled: Float64
    changed_at: Float64  # `totals.age` at the last alarm
    alarms: Int64
    alarm: Flag


class ListQuality(Record):
    """Running means over sampled choices of items new to their users, and an alarm."""

    window: Float64
    ndcg: Float64
    hits: Float64
    trending_ndcg: Float64
    trending_hits: Float64
    settled_window: Float64
    settled_hits: Float64
    worse: Float64  # a cumulative sum, scaled so that 1 raises the alarm
    changed_at: Float64  # `totals.age` at the last alarm
    alarms: Int64
    alarm: Flag
