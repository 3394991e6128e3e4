"""A backup: one snapshot, with its header, as one file or download."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from streamrec.checkpoint import format
from streamrec.checkpoint.errors import DamagedCheckpoint
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.store import PART_BYTES
from streamrec.drafts import draft_of
from streamrec.errors import InvalidInput
from streamrec.model.state import State


def backup_chunks(header: Header, snapshot: State) -> Iterator[bytes]:
    """The file's bytes, at most a megabyte at a time. The first takes a pass over the arrays."""
    manifest, data = format.encode(header, snapshot, is_snapshot=True)
    yield format.seal(manifest)
    for view in data:
        for start in range(0, len(view), PART_BYTES):
            yield bytes(view[start : start + PART_BYTES])


def write_backup(path: Path, chunks: Iterable[bytes]) -> Header:
    """Write a backup that only its owner can read. It takes `path` once it is whole and checked."""
    with _file_errors(path), draft_of(path) as draft, draft.open("r+b") as file:
        file.writelines(chunks)
        file.flush()
        file.seek(0)
        header, _ = _read(file)
    return header


def read_backup(path: Path) -> tuple[Header, State]:
    with _file_errors(path), path.open("rb") as file:
        return _read(file)


def _read(file: BinaryIO) -> tuple[Header, State]:
    file_size = os.fstat(file.fileno()).st_size
    start = file.read(format.PREFIX_BYTES)
    sealed_size = min(format.sealed_size(start), file_size)
    manifest, _ = format.unseal(start + file.read(sealed_size - len(start)))
    if sealed_size + manifest.size != file_size:
        raise DamagedCheckpoint(f"it has {file_size:,} of {sealed_size + manifest.size:,} bytes")
    if not manifest.is_snapshot:
        raise DamagedCheckpoint("it holds a change, not a whole model")
    pieces = iter(partial(file.read, PART_BYTES), b"")
    return manifest.header, format.decode(manifest, pieces, learner=True)


@contextmanager
def _file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except DamagedCheckpoint as error:
        raise DamagedCheckpoint(f"{path} is not a usable backup: {error}.") from None
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror or error}.") from None
