"""Any sequence of events, interruptions and restarts leaves the model sound: see `stateful.py`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.services.processes import clean_environment


def run_with_bounds_checks(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=clean_environment({"NUMBA_BOUNDSCHECK": 1}),
        capture_output=True,
        text=True,
    )


def assert_sound(events, seeds):
    done = run_with_bounds_checks("-m", "tests.model.stateful", events, *seeds)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("gaps") == len(seeds)
    print(done.stdout)


@pytest.mark.timeout(900)  # the checked kernels are compiled apart
def test_short_lives():
    assert_sound(20_000, range(6))
    past_the_end = (
        "from streamrec import Recommender; model = Recommender();"
        "model._model.vectors.replace(model._model.vectors.array[:8]);"
        " model.predict('ann', 'alien')"
    )
    assert "IndexError" in run_with_bounds_checks("-c", past_the_end).stderr


@pytest.mark.soak
def test_ten_million_events():
    assert_sound(10_000_000, [1])
