import subprocess
import sys

import numba

from streamrec.compiled.notices import announcing_compiles
from streamrec.model.warmup import warm_up


def test_compiling_is_announced_once_and_before_it_begins():
    said, double = [], numba.njit(lambda number: 2 * number)
    with announcing_compiles(lambda notice: said.append((notice, [*double.signatures]))):
        double(1), double(1.5)
    ((notice, compiled),) = said
    assert "compiling" in notice and compiled == []


def test_kernels_on_disk_are_loaded_without_a_word():
    warm_up()
    script = (
        "from streamrec.compiled.notices import announcing_compiles\n"
        "from streamrec.model.warmup import warm_up\n"
        "with announcing_compiles(print): warm_up()"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
