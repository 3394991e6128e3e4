"""Where one model's checkpoints are kept. A store holds bytes and knows nothing of their format.

It has a lease, a chain of records (one for each version), the record of the newest snapshot, and
named parts for data too large for one record. Every write needs the lease's token, and raises
`Superseded` without it. Any call may raise `Unavailable` or `StoreRefused`, and a write whose
answer was lost can safely be made again. Calls block and are safe from several threads; nothing
connects before the first.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager

import msgspec

from streamrec.checkpoint.header import Pulse, Version

# Small enough that no single command holds up Redis, and just under a size class of its allocator.
PART_BYTES = 2**20 - 64
# The most records in one answer.
RECORDS_AT_ONCE = 32


class CheckpointStore(AbstractContextManager["CheckpointStore"], ABC):
    @abstractmethod
    def check(self) -> None:
        """Raise `StoreRefused` if the store is set up in a way that can lose a model."""

    @abstractmethod
    def acquire(self, token: str, seconds: float, *, seize: bool = False) -> bool:
        """Take the lease if it is free, or with `seize` from whoever holds it."""

    @abstractmethod
    def renew(self, token: str, seconds: float, pulse: Pulse) -> None:
        """Keep the lease for longer, and show `pulse` for as long."""

    @abstractmethod
    def release(self, token: str) -> None:
        """Give up the lease, if it is still ours."""

    @abstractmethod
    def put_part(self, token: str, name: str, data: bytes) -> None: ...

    @abstractmethod
    def commit(
        self,
        token: str,
        parent: Version | None,
        version: Version,
        record: bytes,
        parts: Sequence[str] = (),
        *,
        snapshot: bool = False,
    ) -> None:
        """Make `version` the head, in one step, if `parent` is the head and all `parts` are there.

        With `snapshot`, the record also becomes the snapshot and the chain starts again from it.
        """

    @abstractmethod
    def set_snapshot(self, token: str, number: int, record: bytes, parts: Sequence[str]) -> None:
        """Publish a snapshot of a version that the chain has, if all its `parts` are there."""

    @abstractmethod
    def trim(self, token: str, number: int) -> None:
        """Remove the chain's records before this one."""

    @abstractmethod
    def drop_parts(self, token: str, names: Sequence[str]) -> None: ...

    def compact_files(self) -> None:
        """Make sure that what was removed is in none of the store's files."""

    @abstractmethod
    def head(self) -> Version | None:
        """The newest version, or None if there is no model."""

    @abstractmethod
    def latest(self) -> bytes | None:
        """The head's record."""

    @abstractmethod
    def snapshot(self) -> bytes | None:
        """The newest snapshot's record."""

    @abstractmethod
    def records_after(self, number: int, wait: float = 0) -> list[bytes]:
        """The chain's next records, as soon as there are any; none after `wait` seconds (to 2)."""

    @abstractmethod
    def part(self, name: str) -> bytes | None: ...

    @abstractmethod
    def part_names(self) -> list[str]: ...

    def pulse(self) -> Pulse | None:
        """The lease holder's last sign of life, or None if no learner is running."""
        stored = self._stored_pulse()
        try:
            return msgspec.json.decode(stored, type=Pulse) if stored else None
        except msgspec.DecodeError:  # a later release's learner: alive, but not to be understood
            return Pulse()

    @abstractmethod
    def _stored_pulse(self) -> bytes | None: ...

    def reconnect(self) -> None:
        """Look for the store afresh at its address, which may lead to another server by now."""

    @abstractmethod
    def close(self) -> None: ...

    def __exit__(self, *_: object) -> None:
        self.close()
