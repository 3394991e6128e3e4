"""What SIGINT and SIGTERM do to our processes. All of it is for the main thread."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_Handler = Callable[[int, FrameType | None], object] | signal.Handlers


@contextmanager
def stop_on_signals(*, second_kills: bool = False) -> Iterator[threading.Event]:
    """An event that SIGINT and SIGTERM set. With `second_kills`, a repeat ends the process."""
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        if second_kills:
            signal.signal(number, signal.SIG_DFL)
        # From another thread, since this one may have been interrupted holding the event's lock.
        threading.Thread(target=stop.set).start()

    with _handling(signal.SIGINT, handle), _handling(signal.SIGTERM, handle):
        yield stop


@contextmanager
def ignoring_interrupts() -> Iterator[None]:
    """Ctrl-C does nothing, here or in a process that is started meanwhile."""
    with _handling(signal.SIGINT, signal.SIG_IGN):
        yield


def interrupt_on_sigterm() -> None:
    """From now on SIGTERM raises KeyboardInterrupt, so that `with` blocks clean up."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def _handling(number: signal.Signals, handler: _Handler) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
