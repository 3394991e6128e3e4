"""A checkpoint: a sealed manifest, then the arrays' raw bytes. See docs/checkpoints.md.

Arrays that workers need come first, so that a worker stops reading before the learner's own.
"""

import math
import struct
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

from streamrec.checkpoint import dtypes
from streamrec.checkpoint.errors import DamagedCheckpoint, NewerFormat
from streamrec.checkpoint.header import Header
from streamrec.model.state import FORMAT, LEARNER_ONLY, State

MAGIC = b"STREAMREC"

# Every format begins so: magic, format number, the manifest's length, then a checksum of these
# and the manifest. That is how damage is told from a newer format.
_LEAD = struct.Struct("<9sHI")
_CHECKSUM = struct.Struct("<I")
PREFIX_BYTES = _LEAD.size + _CHECKSUM.size

_Count = Annotated[int, msgspec.Meta(ge=0)]
Buffer = bytes | bytearray | memoryview


class Section(msgspec.Struct, array_like=True):
    arrays: list[tuple[str, bytes, list[_Count]]]  # name, type, shape
    size: _Count
    checksum: int


class Manifest(msgspec.Struct):
    header: Header
    is_snapshot: bool
    shared: Section
    learner_only: Section

    @property
    def size(self) -> int:
        """Of the data that follows."""
        return self.shared.size + self.learner_only.size


_encode_manifest = msgspec.msgpack.Encoder().encode
_decode_manifest = msgspec.msgpack.Decoder(Manifest).decode


def encode(header: Header, state: State, *, is_snapshot: bool) -> tuple[Manifest, list[memoryview]]:
    """The manifest, and the data as views of the arrays, which must not change while in use."""
    data: list[memoryview] = []
    sections = {False: Section([], 0, 0), True: Section([], 0, 0)}
    for name in sorted(state, key=_is_learner_only):
        array, section = state[name], sections[_is_learner_only(name)]
        raw = _raw(array)
        section.arrays.append((name, dtypes.describe(array.dtype), list(array.shape)))
        section.size += len(raw)
        section.checksum = crc32c(raw, section.checksum)
        data.append(raw)
    return Manifest(header, is_snapshot, sections[False], sections[True]), data


def seal(manifest: Manifest) -> bytes:
    body = _encode_manifest(manifest)
    lead = _LEAD.pack(MAGIC, FORMAT, len(body))
    return lead + _CHECKSUM.pack(crc32c(body, crc32c(lead))) + body


def sealed_size(start: Buffer) -> int:
    """The length of the sealed manifest whose first `PREFIX_BYTES` these are."""
    if len(start) < PREFIX_BYTES or start[: len(MAGIC)] != MAGIC:
        raise DamagedCheckpoint("it does not begin as a streamrec checkpoint does")
    length: int = _LEAD.unpack_from(start)[2]
    return PREFIX_BYTES + length


def unseal(record: Buffer) -> tuple[Manifest, memoryview]:
    """A record's manifest, and whatever follows it."""
    view, end = memoryview(record), sealed_size(record)
    body = view[PREFIX_BYTES:end]
    if crc32c(body, crc32c(view[: _LEAD.size])) != _CHECKSUM.unpack_from(view, _LEAD.size)[0]:
        raise DamagedCheckpoint("its manifest fails the checksum")
    if (number := _LEAD.unpack_from(view)[1]) > FORMAT:
        raise NewerFormat(
            f"The checkpoint has format {number}, and this release reads up to format {FORMAT}. "
            "Upgrade streamrec."
        )
    try:
        return _decode_manifest(body), view[end:]
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise DamagedCheckpoint(f"its manifest is malformed: {error}") from None


def decode(manifest: Manifest, data: Iterable[Buffer], *, learner: bool) -> State:
    """Fill new, writable arrays from `data`, taking no more of its pieces than needed."""
    state: State = {}
    source = _Source(iter(data))
    for section in (manifest.shared, manifest.learner_only) if learner else (manifest.shared,):
        arrays, checksum = _allocate(section), 0
        for array in arrays.values():
            checksum = source.fill(_raw(array), checksum)
        if checksum != section.checksum:
            raise DamagedCheckpoint("its data fails the checksum")
        state |= arrays
    return state


def _allocate(section: Section) -> State:
    try:
        layouts = {name: (shape, dtypes.parse(kind)) for name, kind, shape in section.arrays}
        size = sum(math.prod(shape) * dtype.itemsize for shape, dtype in layouts.values())
        if size != section.size:
            raise ValueError("the sizes do not add up")
        return {name: np.empty(*layout) for name, layout in layouts.items()}
    except (ValueError, TypeError, OverflowError, SyntaxError, RecursionError) as error:
        raise DamagedCheckpoint(f"its arrays are malformed: {error}") from None


class _Source:
    def __init__(self, pieces: Iterator[Buffer]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")

    def fill(self, target: memoryview, checksum: int) -> int:
        while target:
            if not self._rest:
                self._rest = memoryview(next(self._pieces, b""))
            if not (piece := self._rest[: len(target)]):
                raise DamagedCheckpoint("its data is cut short")
            target[: len(piece)] = piece
            checksum = crc32c(piece, checksum)
            target, self._rest = target[len(piece) :], self._rest[len(piece) :]
        return checksum


def _raw(array: NDArray[Any]) -> memoryview:
    return array.ravel().view(np.uint8).data if array.nbytes else memoryview(b"")


def _is_learner_only(name: str) -> bool:
    return name.startswith(LEARNER_ONLY)
