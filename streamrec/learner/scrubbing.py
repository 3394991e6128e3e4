"""Removing erased users from the embedded log. Kafka keeps its records until retention ends."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from streamrec.events.batch import Kind
from streamrec.events.decoder import Decoder
from streamrec.events.fields import SESSION_MARK
from streamrec.events.ownership import claim_of
from streamrec.learner.rejections import original
from streamrec.log.interface import EventLog, Records
from streamrec.log.offsets import Offsets
from streamrec.model.storage.ids import Erasures


class Scrub:
    """What goes follows from the model's erasures, so one that was killed can be run again."""

    def __init__(
        self, log: EventLog, decoder: Decoder, erasures: Erasures, is_back: Callable[[str], bool]
    ) -> None:
        self._is_back = is_back
        self._log = log
        self._decoder = Decoder(decoder.scale, decoder.mapping)  # the learner's keeps counts
        self._erased_at = cache(erasures.time_of)
        # An erasure may be dated earlier than the rejected messages that came before it.
        self._asked_at: dict[str, float] = {}
        self._erasures: dict[str, set[int]] = {}  # their offsets, by topic
        self._unread: dict[str, list[tuple[int, list[str], float]]] = {}

    def run(self, learned: Offsets, rejected_topic: str) -> None:
        for topic, (end,) in learned.items():
            self._erasures[topic], self._unread[topic] = set(), []
            self._log.scrub(topic, partial(self._events, topic), end)
        self._log.scrub(rejected_topic, self._rejections)
        for topic, (end,) in learned.items():
            # An erasure lies after the messages that it covers, and so goes after them.
            unread = (
                at for at, users, time in self._unread[topic] if self._is_covered(users, time)
            )
            if offsets := [*unread, *self._erasures[topic]]:
                self._log.scrub(topic, partial(_at_offsets, offsets), end)

    def _events(self, topic: str, records: Records) -> Iterator[int]:
        """The erased users' events. Their erasures and unread messages are noted for later."""
        batch, positions, _, _ = self._decoder.decode(records.values, records.times)
        for at, user in enumerate(batch.users):
            if (erased_at := self._erased_at(user)) is None:
                continue
            position = int(positions[at])
            if batch.kinds[at] == Kind.ERASE_USER:
                self._asked_at[user] = max(records.times[position], self._asked_at.get(user, 0))
                self._erasures[topic].add(int(records.offsets[position]))
            elif batch.timestamps[at] <= erased_at or not self._is_back(user):
                yield position
        for at in np.flatnonzero(batch.kinds == Kind.MERGE).tolist():
            # A shared session may have been merged into somebody else too.
            if self._is_covered([batch.items[at]], batch.timestamps[at]):
                yield int(positions[at])
        for at in np.setdiff1d(np.arange(len(records)), positions).tolist():
            users, time = self._claim(records.values[at] or b"", records.times[at])
            if users:
                self._unread[topic].append((int(records.offsets[at]), users, time))

    def _rejections(self, records: Records) -> Iterator[int]:
        for at, message in enumerate(records.values):
            if message and self._is_covered(*self._claim(*original(message))):
                yield at

    def _claim(self, message: bytes, log_time: float) -> tuple[list[str], float]:
        users, stated, sessions = claim_of(message, self._decoder.mapping)
        users += [SESSION_MARK + session for session in sessions]
        erased = [user for user in users if self._erased_at(user) is not None]
        return erased, float(np.fmin(stated, log_time))

    def _is_covered(self, users: list[str], time: float) -> bool:
        return any(
            time <= max(self._erased_at(user) or -math.inf, self._asked_at.get(user, -math.inf))
            for user in users
        )


def _at_offsets(offsets: list[int], records: Records) -> list[int]:
    found: list[int] = np.flatnonzero(np.isin(records.offsets, offsets)).tolist()
    return found
