"""Whole columns checked at once. What the quick checks cannot vouch for goes to `fields`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.events.batch import Description, EventBatch
from streamrec.events.fields import (
    ACTIONS,
    ANY_SCALE,
    DEFAULT_WEIGHT,
    SESSION_MARK,
    Scale,
    check_action,
    check_id,
    check_rating,
    check_timestamp,
    check_weight,
    user_and_session,
)
from streamrec.events.limits import EPOCH_UNITS, MAX_EPOCH_SECONDS, MAX_ID_LENGTH, MAX_WEIGHT
from streamrec.events.reasons import InvalidEvent
from streamrec.events.schema import (
    ACTION_OF,
    CODE_OF,
    DESCRIBING_TYPES,
    KIND_OF,
    TYPE_OF,
    VALUE_FIELD_OF,
    Event,
)

T = TypeVar("T")
Floats = NDArray[np.float64]

DEFAULT_WEIGHTS = np.array([DEFAULT_WEIGHT, *ACTIONS.values()])  # by an action's code
_FEW_IDS = 64  # are checked faster one by one
_IDS_AT_ONCE = 1 << 14  # their joined text stays in the cache
_description_fields = attrgetter(*Description._fields)


def batch_from_columns(
    users: Any, items: Any, ratings: Any, timestamps: Any = None, scale: Scale | None = None
) -> EventBatch:
    """Ratings from lists, numpy arrays or data-frame columns: all of them, or InvalidInput.

    A missing timestamp (None, NaN or NaT) stands for the stream time.
    """
    users, items, times = pairs_from_columns(users, items, timestamps)
    ratings = _same_length("ratings", ratings, users)
    kinds = np.full(len(users), KIND_OF["rate"], np.uint8)
    return EventBatch(kinds, users, items, _ratings(ratings, scale), times)


def interactions_from_columns(
    users: Any, items: Any, weights: Any = None, timestamps: Any = None, actions: Any = None
) -> EventBatch:
    """Likewise for interactions. `actions` is a column, or one action for all of them."""
    users, items, times = pairs_from_columns(users, items, timestamps)
    if actions is None or isinstance(actions, str):
        codes = np.full(len(users), CODE_OF[check_action(actions)], np.uint8)
    else:
        named = _one_by_one("actions", _same_length("actions", actions, users), check_action)
        codes = np.array([CODE_OF[action] for action in named], np.uint8)
    values = DEFAULT_WEIGHTS[codes]
    if weights is not None:
        given = _weights(_same_length("weights", weights, users))
        values = np.where(np.isnan(given), values, given)
    kinds = np.full(len(users), KIND_OF["interact"], np.uint8)
    return EventBatch(kinds, users, items, values, times, actions=codes)


def pairs_from_columns(
    users: Any, items: Any, timestamps: Any = None
) -> tuple[list[str], list[str], Floats]:
    """Checked users, items and epoch seconds, with NaN for a missing timestamp."""
    users = _ids("users", _column("users", users))
    items = _ids("items", _same_length("items", items, users))
    if timestamps is None:
        return users, items, np.full(len(users), np.nan)
    return users, items, _timestamps(_same_length("timestamps", timestamps, users))


def id_column(name: str, ids: Any) -> list[str]:
    """Checked ids whose order does not matter, so that a set will do."""
    return _ids(name, _column(name, list(ids) if isinstance(ids, set) else ids))


def _same_length(name: str, given: Any, users: list[str]) -> list[Any] | NDArray[Any]:
    column = _column(name, given)
    if len(column) != len(users):
        raise InvalidInput(
            f"the columns differ in length: {len(users)} users, {len(column)} {name}"
        )
    return column


def batch_from_events(events: Sequence[Event]) -> EventBatch:
    """Valid events as columns. A missing timestamp becomes NaN."""
    users, items, lines = [], [], []
    for event in events:
        session = SESSION_MARK + event.session if event.session else ""
        for item in event.items or [session if event.type == "merge" else event.item or ""]:
            users.append(event.user or session)
            items.append(item)
            lines.append(event)
    values = [
        getattr(event, VALUE_FIELD_OF[event.type]) or 0 if event.type in VALUE_FIELD_OF else 0
        for event in lines
    ]
    return EventBatch(
        np.array([KIND_OF[event.type] for event in lines], np.uint8),
        users,
        items,
        np.array(values, np.float64),
        np.array([event.timestamp for event in lines], np.float64),
        {
            position: Description(*_description_fields(event))
            for position, event in enumerate(lines)
            if event.type in DESCRIBING_TYPES
        },
        np.array([CODE_OF[event.action] for event in lines], np.uint8),
    )


def line_counts(events: Iterable[Event]) -> list[int]:
    """How many positions of a batch each event takes."""
    return [len(event.items) if event.items else 1 for event in events]


def events_from_batch(batch: EventBatch) -> list[Event]:
    """The reverse of `batch_from_events`, but that an order's items stay apart."""
    events = []
    numbers = (batch.kinds, batch.values, batch.timestamps, batch.actions)
    for at, (kind, value, time, action) in enumerate(
        zip(*(column.tolist() for column in numbers), strict=True)
    ):
        name = TYPE_OF[kind]
        event = Event(name, timestamp=None if math.isnan(time) else time, action=ACTION_OF[action])
        event.user, event.session = user_and_session(batch.users[at])
        if name == "merge":
            _, event.session = user_and_session(batch.items[at])
        else:
            event.item = batch.items[at] or None
        if name in VALUE_FIELD_OF:
            setattr(event, VALUE_FIELD_OF[name], value)
        if name in DESCRIBING_TYPES:
            for field, said in batch.descriptions[at]._asdict().items():
                setattr(event, field, said)
        events.append(event)
    return events


def slice_batch(batch: EventBatch, start: int, stop: int) -> EventBatch:
    """The events from `start` up to `stop`."""
    described = batch.descriptions
    positions = range(start, min(stop, len(batch))) if described else ()
    return EventBatch(
        batch.kinds[start:stop],
        batch.users[start:stop],
        batch.items[start:stop],
        batch.values[start:stop],
        batch.timestamps[start:stop],
        {at - start: described[at] for at in positions if at in described},
        batch.actions[start:stop],
    )


def concatenate(batches: Sequence[EventBatch]) -> EventBatch:
    batches = batches or [batch_from_events([])]
    starts = accumulate(map(len, batches), initial=0)
    return EventBatch(
        np.concatenate([batch.kinds for batch in batches]),
        list(chain.from_iterable(batch.users for batch in batches)),
        list(chain.from_iterable(batch.items for batch in batches)),
        np.concatenate([batch.values for batch in batches]),
        np.concatenate([batch.timestamps for batch in batches]),
        {
            start + at: described
            for batch, start in zip(batches, starts, strict=False)
            for at, described in batch.descriptions.items()
        },
        np.concatenate([batch.actions for batch in batches]),
    )


def epoch_seconds(times: Floats) -> Floats:
    """`check_timestamp` for numbers: NaN stays NaN, and what it would refuse becomes infinite."""
    if not ((times < 0) | (times >= MAX_EPOCH_SECONDS)).any():
        return times
    bounds = MAX_EPOCH_SECONDS * np.array(EPOCH_UNITS)
    units = np.array(EPOCH_UNITS)[np.searchsorted(bounds[:-1], times, side="right")]
    return np.where((times < 0) | (times >= bounds[-1]), np.inf, times / units)


def within(ratings: Floats, scale: Scale | None) -> NDArray[np.bool_]:
    """Where `check_rating` would pass."""
    low, high = scale or ANY_SCALE
    return (ratings >= max(low, ANY_SCALE[0])) & (ratings <= min(high, ANY_SCALE[1]))


def _column(name: str, column: Any) -> list[Any] | NDArray[Any]:
    if isinstance(column, list):
        return column
    if hasattr(column, "__array__"):
        if name == "timestamps" and getattr(getattr(column, "dtype", None), "tz", None):
            column = column.astype("datetime64[us, UTC]").to_numpy("datetime64[us]")  # pandas
        array = np.asarray(column)
        if array.ndim == 1:
            return array if array.dtype.kind in "iufM" else list(array.tolist())
    elif isinstance(column, Iterable) and not isinstance(column, str | bytes | Mapping | set):
        return list(column)
    raise InvalidInput(f"{name} must be a list, a one-dimensional array or a data-frame column")


def _one_by_one(name: str, column: Iterable[Any], check: Callable[[Any], T]) -> list[T]:
    checked: list[T] = []
    try:
        for value in column:
            checked.append(check(value))
    except InvalidEvent as error:
        raise InvalidEvent(error.reason, f"{name}[{len(checked)}]: {error}") from None
    return checked


def _ids(name: str, column: list[Any] | NDArray[Any]) -> list[str]:
    if isinstance(column, list) and len(column) > _FEW_IDS:
        if _are_ids(column):
            return column
        if (whole := _numbers(column, {int}, np.int64)) is not None:
            column = whole
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
        # One string per distinct id: less memory, and each is hashed once.
        distinct, codes = np.unique(column, return_inverse=True)
        return list(np.array(list(map(str, distinct.tolist())), object)[codes].tolist())
    return _one_by_one(name, column, check_id)


def _are_ids(column: list[Any]) -> bool:
    """True only if all are valid ids already; a long one outside ASCII may give a false no."""
    for start in range(0, len(column), _IDS_AT_ONCE):
        part = column[start : start + _IDS_AT_ONCE]
        try:
            joined = "\0".join(part).encode()
        except (TypeError, UnicodeEncodeError):
            return False
        gaps = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
        lengths = np.diff(gaps, prepend=-1, append=len(joined)) - 1
        if len(lengths) != len(part) or lengths.min() < 1 or lengths.max() > MAX_ID_LENGTH:
            return False
    return True


def _numbers(column: list[Any], types: set[type], dtype: type) -> NDArray[Any] | None:
    """The list as an array if it holds only these types. numpy alone would take True for 1."""
    try:
        return np.fromiter(column, dtype, len(column)) if set(map(type, column)) <= types else None
    except OverflowError:
        return None


def _floats(column: list[Any] | NDArray[Any]) -> Floats | None:
    if isinstance(column, list):
        return _numbers(column, {float, int, np.float64}, np.float64)
    return None if column.dtype.kind == "M" else np.array(column, np.float64)


def _ratings(column: list[Any] | NDArray[Any], scale: Scale | None) -> Floats:
    ratings = _floats(column)
    if ratings is not None and within(ratings, scale).all():
        return ratings
    values = column if isinstance(column, list) else column.tolist()
    return np.array(_one_by_one("ratings", values, lambda value: check_rating(value, scale)))


def _weights(column: list[Any] | NDArray[Any]) -> Floats:
    """NaN where one is None."""
    weights = _floats(column)
    if weights is not None and ((weights > 0) & (weights <= MAX_WEIGHT)).all():
        return weights
    values = column if isinstance(column, list) else column.tolist()
    return np.array(
        _one_by_one("weights", values, lambda one: math.nan if one is None else check_weight(one))
    )


def _timestamps(column: list[Any] | NDArray[Any]) -> Floats:
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = (column.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    times = _floats(column)
    if times is not None and not np.isinf(seconds := epoch_seconds(times)).any():
        return seconds
    values = column if isinstance(column, list) else column.tolist()
    return np.array(_one_by_one("timestamps", values, _timestamp_or_gap))


def _timestamp_or_gap(value: Any) -> float:
    return math.nan if isinstance(value, float) and math.isnan(value) else check_timestamp(value)
