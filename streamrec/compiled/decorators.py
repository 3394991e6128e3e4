"""How functions are compiled, and where the machine code is kept."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

from streamrec.compiled.machine_code import KernelCompiler, StepCompiler

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> Path:
    # numba notices a change only in a kernel's own file, not in the functions it calls. A folder
    # for each state of the sources keeps an upgrade from running stale code.
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(bytes(package) + b"%d" % bool(numba.config.BOUNDSCHECK))
    for folder in ("compiled", "linalg", "model"):
        for source in sorted((package / folder).rglob("*.py")):
            digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamrec")
    return Path(root) / f"kernels-{digest.hexdigest()[:16]}"


def _can_keep_kernels(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        logging.getLogger(__name__).warning(
            "Cannot keep compiled kernels in %s (%s), so every start compiles them again. "
            "Set NUMBA_CACHE_DIR to a folder that can be written.",
            folder.parent,
            error.strerror,
        )
        return False
    return True


CACHE_FOLDER = _cache_folder()
IS_CACHED = _can_keep_kernels(CACHE_FOLDER)

# Reordered sums and fused multiplies, but NaN and infinity keep their meaning for the guards.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_KERNEL_OPTIONS = _OPTIONS | {"pipeline_class": KernelCompiler, "no_cfunc_wrapper": True}
_STEP_OPTIONS = _OPTIONS | {"pipeline_class": StepCompiler, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    shared_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        compile_ = numba.njit(cache=IS_CACHED, nogil=True, **_KERNEL_OPTIONS)
        return cast(Function, compile_(function))
    finally:
        numba.config.CACHE_DIR = shared_folder


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    compile_ = numba.extending.register_jitable(**_STEP_OPTIONS)
    return cast(Function, compile_(function))


def inlined_step(function: Function) -> Function:
    """A `step` for a tight loop, where a call would cost as much as the work."""
    compile_ = numba.extending.register_jitable(forceinline=True, **_STEP_OPTIONS)
    return cast(Function, compile_(function))
