"""The right to write a model, renewed from a thread of its own so that long work cannot lose it."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from streamrec.checkpoint.header import Pulse
from streamrec.checkpoint.store import CheckpointStore
from streamrec.errors import StreamrecError


class Lease:
    """Good for one term. A token is never used again, so nothing of an old term can still land."""

    def __init__(
        self,
        store: CheckpointStore,
        seconds: float,
        waiting_for: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.token = secrets.token_hex(6)
        self.pulse: Callable[[], Pulse] = Pulse
        self._store = store
        self._seconds = seconds
        self._waiting_for = waiting_for

    def acquire(self, *, seize: bool = False) -> bool:
        return self._store.acquire(self.token, self._seconds, seize=seize)

    def renew(self) -> None:
        pulse = self.pulse()
        problem = self._waiting_for() or pulse.problem
        self._store.renew(self.token, self._seconds, replace(pulse, problem=problem))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the lease, and then give it up so that a standby need not wait for it to run out."""
        done = threading.Event()
        keeper = threading.Thread(target=self._keep, args=(done,), name="lease", daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
            with suppress(StreamrecError):
                self._store.release(self.token)

    def _keep(self, done: threading.Event) -> None:
        while not done.is_set():
            with suppress(StreamrecError):  # the holder finds out at its next write
                self.renew()
            done.wait(min(self._seconds / 4, 1.0))
