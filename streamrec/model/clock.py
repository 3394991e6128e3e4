"""The stream time: what the model takes for "now".

It is the latest timestamp. When it leaps ahead, either the site was silent or a clock
is wrong, and only later events can tell. Those that agree with the leap support it. Those that
carry on inside the gap object to it, and enough of them take it back.
"""

from streamrec.compiled.decorators import step
from streamrec.model.storage.records import Clock, User

DAY = 86_400.0
VISIT_PAUSE = 1800.0  # seconds with no event of a user's, which end their visit
_LEAP = 7 * DAY  # a smaller one does little harm if it is wrong, and is soon caught up with
_CONFIRMING = 64  # events, after which the next leap starts from the end of this one
_OBJECTION_WEIGHT = 4  # a wrong clock does more harm than a backfill that is taken for live
_LEAST_OBJECTIONS = 16  # so that a few stragglers undo nothing
_FIRST_TIME_DOUBTED = 1000  # events, after which anything before the first one is a backfill
_BLOCK = 16  # so many timestamps in a row must agree to move the settled time
_FAR_AHEAD = 3653 * DAY  # no site is silent for ten years
_LONG_AGO = 30 * DAY  # an event that is so late adds a quarter to the trends
_PAUSE = 3 * DAY  # a long weekend is no silence
_SILENT_LIFETIME = 60 * DAY  # of silence, in which the trends fall to 1/e


@step
def begins_visit(user: User, time: float) -> bool:
    return user.visits == 0 or time > user.time + VISIT_PAUSE


@step
def is_far_ahead(clock: Clock, time: float) -> bool:
    return bool(clock.settled_time > 0 and time > clock.settled_time + _FAR_AHEAD)


@step
def _is_outvoted(clock: Clock) -> bool:
    return bool(clock.objections and _OBJECTION_WEIGHT * clock.objections >= clock.support)


@step
def present(clock: Clock) -> float:
    """The stream time, unless the events since its last leap speak against it."""
    return clock.objection_time if _is_outvoted(clock) else clock.stream_time


@step
def trusted_present(clock: Clock) -> float:
    """For dating an event, which lasts: it does not follow a leap until that is confirmed."""
    is_in_doubt = clock.leapt_from > 0 and clock.support < _CONFIRMING and not _is_outvoted(clock)
    return clock.leapt_from if is_in_doubt else present(clock)


@step
def is_trusted(clock: Clock, time: float) -> bool:
    return time <= trusted_present(clock) + _LEAP


@step
def present_for(clock: Clock, user: User) -> float:
    """The time of a query that has none. It is never before the user's last event."""
    time = present(clock)
    return time if is_far_ahead(clock, user.time) else max(time, user.time)


@step
def advance(clock: Clock, time: float) -> bool:
    """Take in an event's time. True if that took a leap back."""
    is_ignored = is_far_ahead(clock, time)
    _settle(clock, time)
    if is_ignored:
        return False
    is_late = time < clock.stream_time - _LEAP
    if is_late:
        if not _objection_prevails(clock, time):
            return False
        clock.stream_time = clock.leapt_to = clock.leapt_from
        clock.support, clock.objections, clock.silence_owed = _CONFIRMING, 0, 0.0
    _move_on(clock, time)
    return is_late


@step
def _settle(clock: Clock, time: float) -> None:
    clock.block_earliest = min(clock.block_earliest, time) if clock.block_events else time
    clock.block_events += 1
    if clock.block_events == _BLOCK:
        clock.block_events = 0
        clock.settled_time = max(clock.settled_time, clock.block_earliest)


@step
def _objection_prevails(clock: Clock, time: float) -> bool:
    """Count a late event against the last leap, if it lies in its gap. True if the leap falls."""
    is_in_gap = clock.leapt_from <= time < clock.leapt_to - _LEAP
    if not is_in_gap or (clock.leapt_from == 0 and clock.support >= _FIRST_TIME_DOUBTED):
        return False
    if time < clock.objection_time - _LEAP:  # unsorted history goes to and fro; a live site not
        clock.objections = 0
    clock.objections, clock.objection_time = clock.objections + 1, time
    return bool(clock.objections >= _LEAST_OBJECTIONS and _is_outvoted(clock))


@step
def _move_on(clock: Clock, time: float) -> None:
    pause = time - clock.stream_time
    if pause > _LEAP:
        if clock.support >= _CONFIRMING or clock.leapt_from == 0:
            clock.leapt_from, clock.support, clock.objections = clock.stream_time, 0, 0
        clock.leapt_to = time
    if pause > _PAUSE and clock.stream_time:
        clock.silence_owed += (pause - _PAUSE) / _SILENT_LIFETIME
    clock.stream_time = max(clock.stream_time, time)
    clock.support += 1


@step
def take_silence(clock: Clock) -> float:
    """How far pauses move the trends' clocks now: not on one event's word, nor against others'."""
    if clock.support < 2 or _is_outvoted(clock):
        return 0.0
    owed = clock.silence_owed
    clock.silence_owed = 0.0
    return owed


@step
def timeliness(clock: Clock, time: float) -> float:
    """How much an event adds to the trends: one that is long past is history."""
    late = max(min(clock.settled_time, present(clock)) - time, 0.0) / _LONG_AGO
    return 1 / (1 + late * late) ** 2


@step
def fading(seconds: float, lifetime: float) -> float:
    """Like exp(−|seconds| / lifetime), with a longer tail."""
    return 1 / (1 + abs(seconds) / (2 * lifetime)) ** 2
