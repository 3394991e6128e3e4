"""A learner that gets SIGKILL at a chosen step. Imported once, then forked for each life."""

import os
import signal
import threading

from streamrec.checkpoint import writer
from streamrec.checkpoint.redis_store import RedisStore
from streamrec.checkpoint.sqlite import SqliteStore
from streamrec.learner import quarantine, rejections, term
from streamrec.learner.learner import run
from streamrec.model import warmup
from streamrec.model.factors import refit
from streamrec.model.learning import upkeep

# Sizes at which a small stream has background refits, many commits and many snapshots.
SMALL_SIZES = [
    (upkeep, "_IN_BACKGROUND", 2000),
    (writer, "_SMALLEST_SNAPSHOT", 1),
    (quarantine, "_RECORDS_AT_ONCE", 50),  # fewer than a refit lasts
    (term, "_BACKLOG_GAPS", (0, 0)),
]
STEPS = {
    "a refit": [(refit, "fit")],
    "a refit's swap": [(upkeep.Upkeep, "_swap_in")],
    "sending rejections": [(rejections, "send")],
    **{
        name: [(RedisStore, name), (SqliteStore, name)]
        for name in ("commit", "put_part", "set_snapshot", "drop_parts")
    },
}


def live(settings, step, calls, after, delay):
    """Die `delay` seconds into the step's call of that number, or as long after it."""
    for module, name, value in SMALL_SIZES:
        setattr(module, name, value)

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def light_fuse():
        if not delay:
            die()
        threading.Timer(delay, die).start()

    def mined(function):
        def call(*arguments, **options):
            nonlocal calls
            calls -= 1
            is_last = calls == 0
            if is_last and not after:
                light_fuse()
            result = function(*arguments, **options)
            if is_last and after:
                light_fuse()
            return result

        return call

    warmup.warm_up = lambda _: None  # done before the fork, and its refits are not the stream's
    for holder, name in STEPS[step]:
        setattr(holder, name, mined(getattr(holder, name)))
    run(settings, threading.Event())


warmup.warm_up()
