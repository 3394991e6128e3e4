import struct

import msgspec
import numpy as np
import pytest
from crc32c import crc32c
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from streamrec.checkpoint import dtypes, format, parts
from streamrec.checkpoint.backup import backup_chunks, read_backup, write_backup
from streamrec.checkpoint.errors import DamagedCheckpoint, NewerFormat
from streamrec.checkpoint.header import Header, RecentRejection, Version
from streamrec.checkpoint.store import PART_BYTES
from streamrec.errors import InvalidInput

HEADER = Header(
    version=Version(7, "abc"),
    offsets={"ratings": [3, 0]},
    recent_rejections=[RecentRejection("tombstone", "", "ratings", 0, 2, 1.5)],
)
ROW = np.dtype([("flag", "u1"), ("vector", "f4", (3,)), ("inner", [("time", "f8")])], align=True)
STATE = {
    "learner.core": np.eye(2),
    "rows": np.ones(2, ROW),
    "count": np.array(5),
    "none": np.empty((0, 4), np.float32),
}

plain = st.one_of(arrays.integer_dtypes(), arrays.floating_dtypes(), arrays.boolean_dtypes())
fields = st.lists(st.tuples(plain, st.sampled_from([(), (2,), (2, 3)])), min_size=1, max_size=4)
records = fields.map(lambda kinds: np.dtype([(f"f{at}", *kind) for at, kind in enumerate(kinds)]))
states = st.dictionaries(
    st.sampled_from(["a", "b", "learner.c", "learner.d"]),
    arrays.arrays(
        plain | records,
        arrays.array_shapes(min_dims=0, min_side=0, max_side=4),
    ),
)


def encoded(state=STATE):
    return b"".join(backup_chunks(HEADER, state))


def decoded(record, learner=True, piece=1 << 20):
    manifest, data = format.unseal(record)
    pieces = (data[at : at + piece] for at in range(0, len(data), piece))
    return manifest.header, format.decode(manifest, pieces, learner=learner)


def sealed(body, number=format.FORMAT):
    lead = format.MAGIC + struct.pack("<HI", number, len(body))
    return lead + struct.pack("<I", crc32c(lead + body)) + body


def layout(state):
    return {name: (one.dtype, one.shape, one.tobytes()) for name, one in state.items()}


@given(states, st.integers(1, 64))
def test_any_state_comes_back_however_it_is_cut(state, piece):
    header, result = decoded(encoded(state), piece=piece)
    assert header == HEADER
    assert layout(result) == layout(state)
    assert all(one.flags.writeable and one.flags.aligned for one in result.values())


def test_a_record_stays_aligned():
    assert decoded(encoded())[1]["rows"].dtype.isalignedstruct


def test_a_worker_needs_none_of_the_learners_bytes():
    without_core = encoded()[: -STATE["learner.core"].nbytes]
    assert decoded(without_core, learner=False)[1].keys() == {"rows", "count", "none"}


def test_objects_are_neither_written_nor_read():
    with pytest.raises(TypeError):
        dtypes.describe(np.dtype([("id", object)]))
    manifest, _ = format.encode(HEADER, {"a": np.zeros(1)}, is_snapshot=True)
    manifest.shared.arrays[0] = ("a", msgspec.msgpack.encode("O"), [1])
    with pytest.raises(DamagedCheckpoint, match="cannot hold object"):
        decoded(format.seal(manifest) + bytes(8))


def test_every_flipped_bit_and_every_cut_is_found():
    record = encoded()
    for at in range(len(record)):
        with pytest.raises(DamagedCheckpoint):
            decoded(record[:at])
        for bit in range(8):
            with pytest.raises(DamagedCheckpoint):
                decoded(record[:at] + bytes([record[at] ^ 1 << bit]) + record[at + 1 :])


@settings(max_examples=1500)
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 3), st.binary(max_size=4)),
        min_size=1,
        max_size=3,
    )
)
def test_a_mangled_manifest_with_a_good_checksum_gives_no_other_error(edits):
    record = encoded()
    end = format.sealed_size(record)
    body = bytearray(record[format.PREFIX_BYTES : end])
    for at, length, new in edits:
        body[at % len(body) : at % len(body) + length] = new
    try:
        _, state = decoded(sealed(bytes(body)) + record[end:])
    except DamagedCheckpoint:
        return
    assert sum(one.nbytes for one in state.values()) <= len(record) - end


@settings(max_examples=500)
@given(st.binary(max_size=200), st.sampled_from([bytes, sealed, format.MAGIC.__add__]))
def test_any_bytes_are_refused_as_damage(data, dressed):
    with pytest.raises(DamagedCheckpoint):
        decoded(dressed(data))


def test_a_newer_format_is_told_from_damage():
    with pytest.raises(NewerFormat, match="format 3"):
        decoded(sealed(b"anything", number=3))


@pytest.mark.parametrize(
    "sizes", [[], [5], [PART_BYTES], [7, 2 * PART_BYTES, 0, PART_BYTES - 7, 1]]
)
def test_parts_match_their_names(sizes):
    random = np.random.default_rng(0)
    state = {str(at): random.integers(256, size=n, dtype=np.uint8) for at, n in enumerate(sizes)}
    manifest, data = format.encode(HEADER, state, is_snapshot=True)
    cut = list(parts.cut(data))
    assert len(cut) == len(list(parts.names(manifest)))
    assert all(0 < len(part) <= PART_BYTES for part in cut)
    assert layout(format.decode(manifest, cut, learner=True)) == layout(state)


def test_a_backup_file_is_private_and_comes_back(tmp_path):
    path = tmp_path / "model.backup"
    assert write_backup(path, backup_chunks(HEADER, STATE)) == HEADER
    assert path.stat().st_mode & 0o077 == 0
    assert layout(read_backup(path)[1]) == layout(STATE)


@pytest.mark.parametrize("bad", [b"", b"user,item,rating\n" * 9, encoded()[:-1], encoded() + b"x"])
def test_a_bad_backup_never_replaces_a_good_one(tmp_path, bad):
    path = tmp_path / "model.backup"
    write_backup(path, [encoded()])
    with pytest.raises(DamagedCheckpoint, match="not a usable backup"):
        write_backup(path, [bad])
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == encoded()


def test_a_backup_to_a_missing_folder_says_so(tmp_path):
    with pytest.raises(InvalidInput, match="No such file"):
        write_backup(tmp_path / "missing" / "model.backup", [encoded()])
