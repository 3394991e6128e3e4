"""Keeping a model whole through Ctrl-C and through a fork."""

import os
import threading
import weakref
from collections.abc import Generator
from contextlib import ExitStack, closing
from typing import Protocol

Steps = Generator[None, None, None]  # takes the model's lock, and yields where the model is whole

_LAST_STEP_SECONDS = 1.0


def run_in_whole_steps(steps: Steps) -> None:
    """An interruption ends the work at a `yield`, and nowhere else.

    A signal handler may raise at any line of the main thread, so that thread only waits. If the
    step in hand takes long, it ends behind the caller's back, under the model's lock.
    """
    if threading.current_thread() is not threading.main_thread():
        for _ in steps:
            pass
        return
    failures: list[BaseException] = []
    running, is_wanted = threading.Lock(), True

    def work() -> None:
        try:
            with closing(steps):
                for _ in steps:
                    if not is_wanted:
                        break
        except BaseException as failure:
            failures.append(failure)
        finally:
            running.release()

    running.acquire()
    try:
        threading.Thread(target=work, name="learn", daemon=True).start()
        running.acquire()
    except BaseException:
        is_wanted = False
        running.acquire(timeout=_LAST_STEP_SECONDS)
        raise
    if failures:
        raise failures.pop()


class _Model(Protocol):
    _lock: threading.RLock

    def _come_to_rest(self) -> None: ...


_models: weakref.WeakSet[_Model] = weakref.WeakSet()
_models_lock = threading.RLock()
_held_for_fork = ExitStack()


def guard_from_forks(model: _Model) -> None:
    """A child has only the thread that forked, so a fork waits until no other uses the model."""
    with _models_lock:
        _models.add(model)


def _hold_models() -> None:
    _held_for_fork.enter_context(_models_lock)
    for model in list(_models):
        _held_for_fork.enter_context(model._lock)
        model._come_to_rest()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_models,
        after_in_parent=_held_for_fork.close,
        after_in_child=_held_for_fork.close,
    )
