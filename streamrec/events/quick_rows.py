"""The usual messages, decoded by compiled code and checked as columns. This only ever accepts."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import DEFAULT_WEIGHTS, Floats, epoch_seconds, within
from streamrec.events.fields import Scale, visitor_key
from streamrec.events.json_types import QuickId, QuickTimestamp, Weight
from streamrec.events.limits import MAX_MESSAGE_BYTES, MAX_NESTING
from streamrec.events.parsing import is_too_deep, is_utf8
from streamrec.events.reasons import InvalidEvent
from streamrec.events.schema import CODE_OF, KIND_OF, MOST_IGNORED_NAMES, OWN_MARK, Ignored

_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, TypeError, RecursionError)
_PLAIN_NAME = re.compile(r"[\w.$@: -]+", re.ASCII)  # JSON writers spell it in only one way


class Row(msgspec.Struct, kw_only=True, gc=False):
    """A number that a message lacks is NaN."""

    item: QuickId
    user: QuickId | None = None
    session: Any = None
    type: Literal["rate", "unrate", "interact", "retract"] = "rate"
    rating: float = math.nan
    weight: Weight = math.nan
    timestamp: QuickTimestamp = math.nan
    action: Any = None


# Having no rating, these two fail the column checks.
UNUSUAL, PASSED_OVER = Row(user="", item=""), Row(user="", item="")
_decode_row = msgspec.json.Decoder(Row).decode
_decode_names = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class RowReader:
    """It notices each field that is new to it, at no cost to the messages that have none."""

    def __init__(self, ignored: Ignored) -> None:
        self._ignored = ignored
        self._known = {*Row.__struct_fields__, OWN_MARK}
        self._expect_known_fields()

    def read(self, values: Sequence[Any]) -> list[Row]:
        # Unknown fields are skipped unseen. Valid JSON needs two bytes for each level, so only a
        # long message can break a limit in them.
        present = list(filter(None, values))
        if max(map(len, present), default=0) > 2 * MAX_NESTING or not is_utf8(b" ".join(present)):
            values = [value if value and _is_sound(value) else b"" for value in values]
        rows: list[Row] = []
        remaining = iter(values)
        while len(rows) < len(values):
            try:
                rows.extend(map(self._decode, remaining))  # keeps what came before a failure
            except _FAULTS:
                rows.append(self._read_with_new_fields(values[len(rows)]))
        return rows

    def convert(self, fields: Any) -> Row:
        """For a message that has been parsed already."""
        try:
            row = msgspec.convert(fields, Row)
        except msgspec.ValidationError:
            return UNUSUAL
        if not self._known.issuperset(fields):
            self._note(fields)
        return row

    def _read_with_new_fields(self, value: bytes) -> Row:
        try:
            row = _decode_row(value)
        except _FAULTS:
            return UNUSUAL
        try:
            self._note(_decode_names(value))
        except _FAULTS:
            return row
        self._expect_known_fields()
        return row

    def _note(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._known and len(self._known) < MOST_IGNORED_NAMES:
                self._known.add(name)
                self._ignored.add(name)

    def _expect_known_fields(self) -> None:
        """Make `_decode` fail on any other field, unless there are too many to keep track of."""
        others = sorted(self._known.difference(Row.__struct_fields__))
        if len(self._known) >= MOST_IGNORED_NAMES or not all(map(_PLAIN_NAME.fullmatch, others)):
            self._decode = _decode_row
            return
        names = {f"other_{at}": name for at, name in enumerate(others)}
        fields = [(field, msgspec.Raw, None) for field in names]
        strict: Any = msgspec.defstruct(
            "StrictRow",
            fields,
            bases=(Row,),
            kw_only=True,
            rename=names,
            forbid_unknown_fields=True,
        )
        self._decode = msgspec.json.Decoder(strict).decode


def as_columns(
    rows: list[Row], scale: Scale | None, ignored: Ignored
) -> tuple[EventBatch, list[int]]:
    """The rows as a batch, and the positions of those that are not to be trusted."""
    count = len(rows)
    users, bad_users = _users(rows)
    items, bad_items = _ids([row.item for row in rows])
    values = np.fromiter([row.rating for row in rows], np.float64, count)
    times = epoch_seconds(_times([row.timestamp for row in rows]))
    usable = within(values, scale)

    types = [row.type for row in rows]
    if types.count("rate") == count:
        kinds = np.full(count, Kind.RATE, np.uint8)
    else:
        kinds = np.fromiter(map(KIND_OF.__getitem__, types), np.uint8, count)
        usable |= kinds != Kind.RATE
        values[kinds != Kind.RATE] = 0
    usable &= ~np.isinf(times)
    usable[bad_users + bad_items] = False

    actions = np.zeros(count, np.uint8)
    if len(at := np.flatnonzero(usable & (kinds == Kind.INTERACT))):
        interactions = rows if len(at) == count else [rows[one] for one in at.tolist()]
        actions[at] = _actions([row.action for row in interactions], ignored)
        weights = np.fromiter([row.weight for row in interactions], np.float64, len(at))
        values[at] = np.where(np.isnan(weights), DEFAULT_WEIGHTS[actions[at]], weights)
    batch = EventBatch(kinds, users, items, values, times, actions=actions)
    return batch, np.flatnonzero(~usable).tolist()


def _is_sound(value: bytes) -> bool:
    return len(value) <= MAX_MESSAGE_BYTES and not is_too_deep(value) and is_utf8(value)


def _users(rows: list[Row]) -> tuple[list[str], list[int]]:
    return _ids([_session_key(row) if row.user is None else row.user for row in rows])


def _session_key(row: Row) -> str:
    """A NUL, which no id may have, if the row has no usable session."""
    try:
        return visitor_key(None, row.session) or "\0"
    except InvalidEvent:
        return "\0"


def _ids(column: list[Any]) -> tuple[list[str], list[int]]:
    """The ids as text, and the positions of those with a NUL."""
    try:
        joined = "".join(column)
    except TypeError:
        column = [f"{value}" for value in column]
        joined = "".join(column)
    return column, [at for at, text in enumerate(column) if "\0" in text] if "\0" in joined else []


def _times(column: list[Any]) -> Floats:
    try:
        return np.fromiter(column, np.float64, len(column))
    except TypeError:
        return np.array([time if type(time) is float else time.timestamp() for time in column])


def _actions(column: list[Any], ignored: Ignored) -> NDArray[np.uint8]:
    absent = column.count(None)
    if absent == len(column):
        return np.zeros(absent, np.uint8)
    codes = [CODE_OF.get(action, 0) if type(action) is str else 0 for action in column]
    for _ in range(codes.count(0) - absent):
        ignored.add("action", is_known=True)
    return np.array(codes, np.uint8)
