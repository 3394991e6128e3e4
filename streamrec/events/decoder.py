"""Messages of the log into a batch for the model, and the reasons for those left out.

Ordinary messages are decoded by compiled code and checked as columns. Any other takes the slow
way through `check_event`, which alone rejects; the quick way only ever accepts.
"""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamrec.events.batch import EventBatch
from streamrec.events.columns import Floats, batch_from_events, epoch_seconds, within
from streamrec.events.fields import Scale
from streamrec.events.limits import MAX_MESSAGE_BYTES, MAX_NESTING
from streamrec.events.mapping import EventMapping
from streamrec.events.parsing import is_too_deep, is_utf8, parse_message
from streamrec.events.reasons import InvalidEvent, Reason
from streamrec.events.schema import DEFAULT_TYPE, KIND_OF, RULES, SHAPE_OF, Event, check_event


class Rejection(NamedTuple):
    position: int  # among the messages given
    reason: Reason
    detail: str  # short, and never quotes an id


class Decoded(NamedTuple):
    batch: EventBatch
    positions: NDArray[np.intp]  # of each event of the batch, among the messages given
    rejections: list[Rejection]
    ignored: int  # messages of a type that the mapping says to pass over


class Decoder:
    def __init__(self, scale: Scale | None = None, mapping: EventMapping | None = None) -> None:
        self.scale = scale
        self.mapping = mapping or EventMapping()

    def decode(self, values: Sequence[bytes | None], log_times: ArrayLike) -> Decoded:
        """Never raises, and reads each message the same way whatever its neighbours.

        `log_times` holds the log's time for each message, in epoch seconds, NaN if it has none.
        An event's timestamp defaults to it and is capped at it.
        """
        rows = list(map(self._mapped_row, values)) if self.mapping else _rows(values)
        batch, unusual = self._columns(rows)
        events: dict[int, Event] = {}
        rejections = []
        for position in unusual:
            if rows[position] is _IGNORED:
                continue
            try:
                if (event := self.decode_one(values[position])) is not None:
                    events[position] = event
            except InvalidEvent as error:
                rejections.append(Rejection(position, error.reason, error.detail))
        if events:
            _overlay(batch, events)
        np.fmin(batch.timestamps, log_times, out=batch.timestamps)

        positions = np.arange(len(values))
        if len(events) < len(unusual):
            positions = np.delete(positions, [at for at in unusual if at not in events])
            batch = batch.take(positions)
        return Decoded(batch, positions, rejections, len(unusual) - len(events) - len(rejections))

    def decode_one(self, value: bytes | None) -> Event | None:
        """None for a type that the mapping ignores. Raises InvalidEvent."""
        fields = self._fields(value)
        return None if fields is _IGNORED else check_event(fields, self.scale)

    def _fields(self, value: bytes | None) -> Any:
        fields = parse_message(value)
        if isinstance(fields, dict) and (fields := self.mapping.translate(fields)) is None:
            return _IGNORED
        return fields

    def _mapped_row(self, value: bytes | None) -> Any:
        try:
            fields = self._fields(value)
            return _IGNORED if fields is _IGNORED else msgspec.convert(fields, _Row)
        except (InvalidEvent, msgspec.ValidationError):
            return _UNUSUAL

    def _columns(self, rows: list[Any]) -> tuple[EventBatch, list[int]]:
        """The rows as a batch, and the positions of those that are not to be trusted."""
        count = len(rows)
        users, user_has_nul = _ids([row.user for row in rows])
        items, item_has_nul = _ids([row.item for row in rows])
        numbers = np.fromiter([row.rating for row in rows], np.float64, count)
        times = epoch_seconds(_times([row.timestamp for row in rows]))
        usable = within(numbers, self.scale)

        types = [row.type for row in rows]
        if types.count("rate") == count:
            kinds = np.full(count, KIND_OF["rate"], np.uint8)
        else:
            kinds = np.fromiter(map(KIND_OF.__getitem__, types), np.uint8, count)
            others = kinds != KIND_OF["rate"]
            numbers = np.where(others, _values_of_others(rows, kinds), numbers)
            usable = np.where(others, ~np.isnan(numbers), usable)
        usable &= ~np.isinf(times)
        usable[user_has_nul + item_has_nul] = False
        return EventBatch(kinds, users, items, numbers, times), np.flatnonzero(~usable).tolist()


_QUICK_SHAPES = {name: shape for name, shape in SHAPE_OF.items() if shape.quick}


def _row_type() -> type[msgspec.Struct]:
    """One struct for all the quick shapes. A number that a message lacks is NaN in it."""
    fields: list[Any] = []
    for field, rule in RULES.items():
        held = [field in shape.fields for shape in _QUICK_SHAPES.values()]
        if rule.required and all(held):
            fields.append((field, rule.quick))
        elif any(held):
            fields.append((field, rule.quick, math.nan if rule.default is None else rule.default))
    fields.append(("type", Literal[tuple(_QUICK_SHAPES)], DEFAULT_TYPE))
    return msgspec.defstruct("Row", fields, kw_only=True, gc=False)


_Row = _row_type()
# Having no rating, these two fail the column checks.
_UNUSUAL, _IGNORED = _Row(user="", item=""), _Row(user="", item="")
_decode_row = msgspec.json.Decoder(_Row).decode


def _rows(values: Sequence[Any]) -> list[Any]:
    # `_decode_row` skips unknown fields unseen. Valid JSON needs two bytes for each level, so only
    # a long message can break a limit in them.
    present = list(filter(None, values))
    if max(map(len, present), default=0) > 2 * MAX_NESTING or not is_utf8(b" ".join(present)):
        values = [value if value and _is_sound(value) else b"" for value in values]
    rows: list[Any] = []
    remaining = iter(values)
    while len(rows) < len(values):
        try:
            rows.extend(map(_decode_row, remaining))  # keeps what came before a failure
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError, RecursionError):
            rows.append(_UNUSUAL)
    return rows


def _is_sound(value: bytes) -> bool:
    return len(value) <= MAX_MESSAGE_BYTES and not is_too_deep(value) and is_utf8(value)


def _ids(column: list[Any]) -> tuple[list[str], list[int]]:
    """The ids as text, and the positions of those with a NUL."""
    try:
        joined = "".join(column)
    except TypeError:
        column = [f"{value}" for value in column]
        joined = "".join(column)
    return column, [at for at, text in enumerate(column) if "\0" in text] if "\0" in joined else []


def _values_of_others(rows: list[Any], kinds: NDArray[np.uint8]) -> Floats:
    """The value of each row that is no rating, or 0 if its type has none."""
    values = np.zeros(len(rows))
    for name, shape in _QUICK_SHAPES.items():
        if shape.value and name != "rate":
            column = np.fromiter(map(attrgetter(shape.value), rows), np.float64, len(rows))
            values = np.where(kinds == KIND_OF[name], column, values)
    return values


def _times(column: list[Any]) -> Floats:
    try:
        return np.fromiter(column, np.float64, len(column))
    except TypeError:
        return np.array([time if type(time) is float else time.timestamp() for time in column])


def _overlay(batch: EventBatch, events: dict[int, Event]) -> None:
    positions = list(events)
    rows = batch_from_events(list(events.values()))
    batch.kinds[positions] = rows.kinds
    batch.values[positions] = rows.values
    batch.timestamps[positions] = rows.timestamps
    for position, user, item in zip(positions, rows.users, rows.items, strict=True):
        batch.users[position] = user
        batch.items[position] = item
    batch.descriptions.update({positions[at]: said for at, said in rows.descriptions.items()})
