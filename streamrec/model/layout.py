"""The rows that a model is made of. They are stored as they are: see docs/checkpoints.md.

Row 0 of the users and of the items is the unknown one, and slot 0 is no slot. A row of zeros is a
user or item of which nothing is known. Biases are in standard units (`scale.py`), and their
variances are relative to the noise.
"""

from typing import Any

import numpy as np

from streamrec.linalg.subspace import RUN
from streamrec.linalg.vectors import LANES


def record(**fields: Any) -> np.dtype[Any]:
    """Fields in the order given, with no padding. A tuple is a type and a shape."""
    return np.dtype(list(fields.items()))


CHUNK_SLOTS = RUN
FOLLOWED = 16  # latest slots of each item, from which votes are cast
STARTING_RATINGS = 32
RATING_BINS = 16
CONTENT_WIDTH = LANES
RANKING_FEATURES = 13
RANKING_CONTEXTS = 3
CONTEXT_FEATURES = 20
FOLD_IN_PARAMETERS = 18

# What a slot holds. The last three are the first three kinds of event, plus RATED.
EMPTY, RATED, UNRATED, INTERACTED = range(4)
FULL_INFLUENCE = 255
SURPRISE_STEPS = 1024  # in a standard deviation

SLOT = record(
    item="i4",
    kind="u1",
    influence="u1",  # on what other users are told, up to FULL_INFLUENCE
    emphasis="u1",  # in the activity matrix, up to FULL_INFLUENCE: less for a user's later events
    era="i2",  # of tastes; a drift alarm begins a new one
    surprise="i2",  # the baseline's residual when the rating came
    value="f8",  # the rating, or the interaction's weight
    time="f8",
)
# A user's chunks lie on two lists as well, of those that hold ratings and interactions.
RATINGS, INTERACTIONS = range(2)
CHUNK = record(user="i4", previous="i4", older=("i4", (2,)))
# What a slot's rating has added to values that users share, so that it can be taken out again.
SHARE = record(
    log_weight="f4",  # in its item's bias, plus the item's `forgotten` at the time
    residual="i2",  # what it says that bias is, in SURPRISE_STEPS
    scale_weight="i2",  # in the mean and spread of all ratings, in SURPRISE_STEPS
)
KEPT_IN_SCALE = -1  # the `scale_weight` of a rating that can no longer be taken out

USER = record(
    time="f8",  # of the latest event
    rated_at="f8",  # of the latest rating, from which the mood fades
    erased_at="f8",  # events up to this time are dropped
    visit="f8",  # `totals.age` at the last event
    events="f8",
    burst="f4",  # events lately
    bias="f4",
    mood="f4",
    bias_variance="f4",
    mood_variance="f4",
    covariance="f4",
    last_error="f4",
    excess_noise="f4",  # over the usual user's, as a share of it
    item_bias="f4",  # the mean over the items rated
    last_slot="i4",
    newest_chunks=("i4", (2,)),  # the heads of the two lists
    ratings="i4",
    interactions="i4",
    returning="u1",  # the row stands for an id that was erased before
    erased="u1",
    disordered="u1",  # the slots are not in time order
)

# An item's standing: what ranks it for everyone. Trends are logarithms on the clocks of `clock.py`.
FAST, MEDIUM, SLOW, QUALITY, POPULARITY, DEBUT, ACTIVITY_REACH, TASTE_REACH = range(8)
ITEM = record(
    standing=("f8", (8,)),
    followed=("i4", (FOLLOWED,)),
    erased_at="f8",
    evidence="f4",  # the precision that the ratings give the bias
    total="f4",  # of their residuals, each weighted by its precision
    forgotten="f4",  # minus the logarithm of the share that is left of the first rating's weight
    variance="f4",
    rater_bias="f4",  # the mean over the users who rated it
    rating_mass="f4",  # ratings, each counted by its influence
    activity_mass="f4",  # likewise, with interactions
    ratings="i4",
    interactions="i4",
    next_followed="u1",
    returning="u1",
    erased="u1",
    described="u1",
    hidden="u1",
    known="u1",  # described, rated or interacted with
    has_slots="u1",
    tied="u1",  # holds an event dated exactly `erased_at`
    padding=("u1", (12,)),  # fills the last cache line
)

# The numbers that begin an item's vector. Its taste row and its activity row follow them.
CONSTANT, BIAS, LOG_COUNT, VARIANCE, RATING_MASS, ACTIVITY_MASS = range(6)
SCALARS = 8
USUAL_POPULARITY = 2.5  # taken from the popularity, to centre LOG_COUNT

SHAPE = record(width="i8", activity_start="i8", activity_rank="i8", taste_rank="i8")
SIZES = record(users="i8", items="i8", slots="i8", chunks="i8", content="i8")

TOTALS = record(
    age="f8",  # ratings and interactions, each counted by its influence
    activity="f8",  # the same, each counted in full
    stream_time="f8",
    settled_time="f8",  # the latest that many events in a row have reached
    block_earliest="f8",
    leapt_from="f8",  # this and the next: the gap that the stream time last jumped over
    leapt_to="f8",
    objection_time="f8",  # of the last event inside that gap
    silence="f8",  # how far long pauses have moved the trends' clocks
    silence_owed="f8",  # for a leap that too few events have confirmed
    turn="f8",
    energy_kept="f8",
    activity_energy="f8",
    taste_energy="f8",
    activity_values=("f8", (64,)),  # singular values at the last refit
    taste_values=("f8", (64,)),
    block_events="i8",
    support="i8",  # events since the leap that agree with it
    objections="i8",  # and those that lie inside its gap
    events="i8",
    outdated_events="i8",
    erased_events="i8",
    ratings="i8",
    interactions="i8",
    users="i8",
    items="i8",
    refits="i8",
    deferred_revisions="i8",
    unpurged_erasures="i8",
    unswept_erasures="i8",
    era="i8",
)

SCALE = record(
    centre="f8",
    spread="f8",
    weight="f8",  # of the ratings behind them
    lowest="f8",
    highest="f8",
    first=("f8", (STARTING_RATINGS,)),
    seen="i8",
    settled="i8",
    fixed="i8",  # the lowest and highest rating are a setting
)

LEARNED = record(
    user_prior="f8",
    item_prior="f8",
    noise_weight="f8",
    noise="f8",  # the variance of the baseline's errors
    calibration="f8",  # the logarithm of a factor on every std
    context=("f8", (CONTEXT_FEATURES,)),
    fold_in=("f8", (FOLD_IN_PARAMETERS,)),
    ranking=("f8", (RANKING_CONTEXTS * RANKING_FEATURES,)),
    content=("f4", (CONTENT_WIDTH,)),  # from an item's content to its expected bias
)

DRIFT = record(
    window="f8",  # the weight behind the means that follow
    squared_error="f8",
    absolute_error="f8",
    baseline_squared_error="f8",
    baseline_absolute_error="f8",
    residual="f8",
    covered="f8",
    settled_window="f8",
    settled_error="f8",
    event_window="f8",
    new_users="f8",
    new_items="f8",
    rating_window="f8",
    settled_size="f8",  # the mean distance of a rating from the centre
    recent_bins=("f8", (RATING_BINS,)),
    settled_bins=("f8", (RATING_BINS,)),
    higher="f8",  # these six are cumulative sums, scaled so that 1 raises the alarm
    lower="f8",
    wider="f8",
    narrower="f8",
    worse="f8",
    misled="f8",
    changed_at="f8",  # `totals.age` at the last alarm
    alarm="i8",
    alarms="i8",
)
