"""The stream time, and the clocks of the trends, which run mainly by the count of events.

The stream time is the latest timestamp. When it leaps ahead, either the site was silent or a clock
is wrong, and only later events can tell. Those that agree with the leap support it. Those that
carry on inside the gap object to it, and enough of them take it back.
"""

import math

from streamrec.linalg.compiled import step
from streamrec.linalg.tables import Record

DAY = 86_400.0
CONFIRMING = 64  # events, after which the next leap starts from the end of this one
_LEAP = 7 * DAY
_OBJECTION_WEIGHT = 4  # a wrong clock does more harm than a backfill that is taken for live
_LEAST_OBJECTIONS = 16
_FIRST_TIME_DOUBTED = 1000  # events, after which anything before the first one is a backfill
_BLOCK = 16  # so many timestamps in a row must agree to move the settled time
_FAR_AHEAD = 3653 * DAY
_LONG_AGO = 30 * DAY
_PAUSE, _SILENT_LIFETIME = 3 * DAY, 60 * DAY
_ORIGIN = 20.0  # puts a trend of zero in the distant past


@step
def is_far_ahead(totals: Record, time: float) -> bool:
    return bool(totals.settled_time > 0 and time > totals.settled_time + _FAR_AHEAD)


@step
def _is_outvoted(totals: Record) -> bool:
    return bool(totals.objections and _OBJECTION_WEIGHT * totals.objections >= totals.support)


@step
def present(totals: Record) -> float:
    """The stream time, unless the events since its last leap speak against it."""
    time: float = totals.objection_time if _is_outvoted(totals) else totals.stream_time
    return time


@step
def present_for(totals: Record, person: Record) -> float:
    """The time of a query or an event that has none. It is never before the user's last event."""
    time = present(totals)
    return time if is_far_ahead(totals, person.time) else max(time, person.time)


@step
def advance(totals: Record, time: float) -> bool:
    """Take in an event's time. True if that took a leap back."""
    is_ignored = is_far_ahead(totals, time)
    _settle(totals, time)
    if is_ignored:
        return False
    is_late: bool = time < totals.stream_time - _LEAP
    if is_late:
        if not _objection_prevails(totals, time):
            return False
        totals.stream_time = totals.leapt_to = totals.leapt_from
        totals.support, totals.objections, totals.silence_owed = CONFIRMING, 0, 0.0
    _move_on(totals, time)
    return is_late


@step
def _settle(totals: Record, time: float) -> None:
    totals.block_earliest = min(totals.block_earliest, time) if totals.block_events else time
    totals.block_events += 1
    if totals.block_events == _BLOCK:
        totals.block_events = 0
        totals.settled_time = max(totals.settled_time, totals.block_earliest)


@step
def _objection_prevails(totals: Record, time: float) -> bool:
    """Count a late event against the last leap, if it lies in its gap. True if the leap falls."""
    is_in_gap = totals.leapt_from <= time < totals.leapt_to - _LEAP
    if not is_in_gap or (totals.leapt_from == 0 and totals.support >= _FIRST_TIME_DOUBTED):
        return False
    if time < totals.objection_time - _LEAP:  # unsorted history goes to and fro; a live site not
        totals.objections = 0
    totals.objections, totals.objection_time = totals.objections + 1, time
    return bool(totals.objections >= _LEAST_OBJECTIONS and _is_outvoted(totals))


@step
def _move_on(totals: Record, time: float) -> None:
    pause = time - totals.stream_time
    if pause > _LEAP:
        if totals.support >= CONFIRMING or totals.leapt_from == 0:
            totals.leapt_from, totals.support, totals.objections = totals.stream_time, 0, 0
        totals.leapt_to = time
    if pause > _PAUSE and totals.stream_time:
        totals.silence_owed += (pause - _PAUSE) / _SILENT_LIFETIME
    totals.stream_time = max(totals.stream_time, time)
    totals.support += 1


@step
def take_silence(totals: Record) -> float:
    """How far pauses move the trends' clocks now: not on one event's word, nor against others'."""
    if totals.support < 2 or _is_outvoted(totals):
        return 0.0
    owed: float = totals.silence_owed
    totals.silence_owed = 0.0
    return owed


@step
def trend_clocks(totals: Record) -> tuple[float, float, float]:
    """A trend's logarithm falls as its clock rises.

    The fast one halves every 100 events. The others slow down as the stream grows, so that they
    suit small sites and large: they halve in 5.5·√age events, and in a quarter of the age. On a
    site so quiet that days pass with no event, they also fade with time.
    """
    age, origin = totals.age, _ORIGIN + totals.silence
    return (
        origin + age * (math.log(2) / 100),
        origin + math.sqrt(age + 1000) / 4,
        origin + 3 * math.log(age + 1000),
    )


@step
def timeliness(totals: Record, time: float) -> float:
    """How much an event adds to the trends: one that is long past is history."""
    late: float = max(min(totals.settled_time, present(totals)) - time, 0.0) / _LONG_AGO
    return 1 / (1 + late * late) ** 2


@step
def fading(seconds: float, lifetime: float) -> float:
    """Like exp(−|seconds| / lifetime), with a longer tail."""
    return 1 / (1 + abs(seconds) / (2 * lifetime)) ** 2
