"""Messages of the log into a batch for the model, and the reasons for those left out.

Ordinary messages take the way of `quick_rows.py`. Any other takes the slow way through
`check_event`, which alone rejects.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamrec.events.batch import EventBatch
from streamrec.events.columns import batch_from_events, line_counts
from streamrec.events.fields import Scale
from streamrec.events.mapping import EventMapping
from streamrec.events.parsing import parse_message
from streamrec.events.quick_rows import PASSED_OVER, UNUSUAL, Row, RowReader, as_columns
from streamrec.events.reasons import InvalidEvent, Reason
from streamrec.events.schema import Event, Ignored, check_event


class Rejection(NamedTuple):
    position: int  # among the messages given
    reason: Reason
    detail: str  # short, and never quotes an id


class Decoded(NamedTuple):
    batch: EventBatch
    positions: NDArray[np.intp]  # among the messages, of each event; an order's items share one
    rejections: list[Rejection]
    ignored: int  # messages of a type that the mapping says to pass over


class Decoder:
    def __init__(self, scale: Scale | None = None, mapping: EventMapping | None = None) -> None:
        self.scale = scale
        self.mapping = mapping or EventMapping()
        self.ignored = Ignored()  # in all the messages so far
        self._rows = RowReader(self.ignored)

    def decode(self, values: Sequence[bytes | None], log_times: ArrayLike) -> Decoded:
        """Never raises, and reads each message the same way whatever its neighbours.

        `log_times` holds the log's time for each message, in epoch seconds, NaN if it has none.
        An event's timestamp defaults to it and is capped at it.
        """
        rows = list(map(self._mapped_row, values)) if self.mapping else self._rows.read(values)
        batch, unusual = as_columns(rows, self.scale, self.ignored)
        events: dict[int, Event] = {}
        rejections = []
        for position in unusual:
            if rows[position] is PASSED_OVER:
                continue
            try:
                if (event := self.decode_one(values[position])) is not None:
                    events[position] = event
            except InvalidEvent as error:
                rejections.append(Rejection(position, error.reason, error.detail))

        positions = np.arange(len(values))
        if unusual:
            batch, positions = _replaced(batch, unusual, events)
        caps = np.broadcast_to(log_times, len(values))[positions]
        np.fmin(batch.timestamps, caps, out=batch.timestamps)
        return Decoded(batch, positions, rejections, len(unusual) - len(events) - len(rejections))

    def decode_one(self, value: bytes | None) -> Event | None:
        """None for a type that the mapping ignores. Raises InvalidEvent."""
        fields = self._fields(value)
        return None if fields is PASSED_OVER else check_event(fields, self.scale, self.ignored)

    def ignored_fields(self, start: int = 0) -> list[str]:
        """Those of `ignored.names`, from this one on, that the mapping does not account for."""
        expected = self.mapping.roots | (self.mapping.paths.keys() & {"user", "session", "item"})
        return [name for name in [*self.ignored.names][start:] if name not in expected]

    def _fields(self, value: bytes | None) -> Any:
        fields = parse_message(value)
        if isinstance(fields, dict) and (fields := self.mapping.translate(fields)) is None:
            return PASSED_OVER
        return fields

    def _mapped_row(self, value: bytes | None) -> Row:
        try:
            fields = self._fields(value)
        except InvalidEvent:
            return UNUSUAL
        return PASSED_OVER if fields is PASSED_OVER else self._rows.convert(fields)


def _replaced(
    batch: EventBatch, unusual: list[int], events: dict[int, Event]
) -> tuple[EventBatch, NDArray[np.intp]]:
    """With `events` in place of the unusual rows. Also each event's position among the messages."""
    lines = batch_from_events([*events.values()])
    counts = np.ones(len(batch), np.intp)
    counts[unusual] = 0
    counts[[*events]] = line_counts(events.values())
    positions = np.repeat(np.arange(len(batch)), counts)
    if (counts != 1).any():
        batch = batch.take(positions)

    places = np.flatnonzero(np.isin(positions, [*events]))
    batch.kinds[places], batch.actions[places] = lines.kinds, lines.actions
    batch.values[places], batch.timestamps[places] = lines.values, lines.timestamps
    for at, user, item in zip(places.tolist(), lines.users, lines.items, strict=True):
        batch.users[at], batch.items[at] = user, item
    batch.descriptions.update({int(places[at]): said for at, said in lines.descriptions.items()})
    return batch, positions
