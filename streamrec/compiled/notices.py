"""Telling the user why nothing happens while kernels compile."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

_NOTICE = "First run with these ranks: compiling the kernels takes a minute or two, and only once."


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._has_said = say, False

    def on_start(self, _: event.Event) -> None:
        if not self._has_said:
            self._has_said = True
            self._say(_NOTICE)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compiles(say: Callable[[str], object]) -> Iterator[None]:
    """Says so once, at the first kernel that is not on disk: after an install, or a new rank."""
    with event.install_listener("numba:compile", _Announcer(say)):
        yield
