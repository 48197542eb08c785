"""Arrow messages: sources and sinks, the golden files, and damage."""

import gzip
import io
import mmap
import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import pyov
from pyov import SparseTensor, ipc
from pyov.errors import InvalidModelError

GOLDEN = Path(__file__).parent / "data" / "arrow"
MATRIX = np.array([[0, 1.5, 0, 0], [2, 0, 0, -3], [0, 0, 0, 4]], "f4")
KINDS = ["dense", "coo", "csr", "csc", "csf"]


def message(kind):
    tensor = MATRIX if kind == "dense" else SparseTensor.from_dense(MATRIX, kind)
    size = ipc.write_tensor(tensor, sink := bytearray(), ["row", "column"])
    assert size == len(sink)
    return sink


@pytest.mark.parametrize("kind", KINDS)
def test_golden_files_are_read_and_written_the_same(kind):
    path = GOLDEN / f"{kind}.arrow"
    np.testing.assert_array_equal(ipc.read_tensor(path), MATRIX)
    info = ipc.read_info(str(path))
    nnz, size = 12 if kind == "dense" else 4, path.stat().st_size
    assert info == (kind, pyov.Type.f32, (3, 4), ["row", "column"], nnz, size)
    assert message(kind) == path.read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_aligned_messages_are_not_copied_and_others_are(kind):
    for shift in range(8):
        memory = np.frombuffer(bytes(shift) + message(kind), "u1").copy()
        tensor = ipc.read_tensor(memory[shift:])
        np.testing.assert_array_equal(tensor, MATRIX)
        values = tensor if kind == "dense" else tensor.values
        assert np.shares_memory(values, memory) == (shift % 4 == 0)


def test_a_tensor_keeps_its_buffer_alive(tmp_path):
    (tmp_path / "m").write_bytes(message("csr"))
    with (tmp_path / "m").open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    values = ipc.read_tensor(mapped).values
    with pytest.raises(BufferError):
        mapped.close()
    assert values.tolist() == [1.5, 2, -3, 4]
    assert not ipc.read_tensor(bytes(message("dense"))).flags.writeable


class Trickle(io.RawIOBase):
    """A pipe's habits: a few bytes at a time, and no seeking."""

    def __init__(self, content=b""):
        self.content = bytearray(content)

    def readinto(self, room):
        count = min(len(room), len(self.content), 7)
        room[:count] = bytes(self.content[:count])
        del self.content[:count]
        return count

    def write(self, piece):
        self.content += piece[:7]
        return len(piece[:7])


@pytest.mark.parametrize("ending", [b"", b"\xff\xff\xff\xff\0\0\0\0", b"\0\0\0\0"])
def test_several_to_a_stream(ending):
    stream = b"".join(message(kind) for kind in KINDS) + ending
    zipped = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(stream)))
    for source in (stream, io.BytesIO(stream), Trickle(stream), zipped):
        np.testing.assert_array_equal(list(ipc.read_tensors(source)), [MATRIX] * len(KINDS))
    file = io.BytesIO(stream)
    for kind in KINDS:
        assert ipc.read_info(file).format == kind
        assert getattr(ipc.read_tensor(file), "format", "dense") == kind
    with pytest.raises(EOFError):
        ipc.read_tensor(file)


def test_the_framing_from_before_arrow_0_15():
    np.testing.assert_array_equal(ipc.read_tensor(message("csf")[4:]), MATRIX)


def test_every_kind_of_sink_gets_the_same_bytes(tmp_path):
    matrix, expected, names = sp.csc_array(MATRIX), message("csc"), ["row", "column"]
    pipe, room = Trickle(), np.zeros(len(expected), "u1")
    for sink in (pipe, room, tmp_path / "m"):
        assert ipc.write_tensor(matrix, sink, names) == len(expected)
    assert pipe.content == room.tobytes() == (tmp_path / "m").read_bytes() == expected
    with pytest.raises(ValueError, match="got room for"):
        ipc.write_tensor(matrix, room[1:], names)


def test_a_refused_tensor_leaves_the_file_alone(tmp_path):
    (tmp_path / "m").write_bytes(b"old")
    with pytest.raises(ValueError, match="Arrow has no tensors of bf16"):
        ipc.write_tensor(pyov.Tensor(pyov.Type.bf16, [2]), tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_booleans_travel_as_bytes_and_messy_entries_as_they_are():
    entries = SparseTensor("coo", (9,), [True, True, True], [[7, 2, 7]])
    ipc.write_tensor(entries, sink := bytearray())
    read = ipc.read_tensor(sink)
    assert (read.dtype, read.indices[0].tolist()) == (np.uint8, [7, 2, 7])


def test_the_metadata_needs_only_the_header():
    whole = message("csr")
    assert ipc.read_info(whole[: header_size(whole)]) == ipc.read_info(whole)


def header_size(data):
    return 8 + struct.unpack_from("<i", data, 4)[0]


def follow(data, at):
    return at + struct.unpack_from("<I", data, at)[0]


def place(data, path):
    """Numbers are slots, from the Message down. A tuple has a count of bytes into a vector."""
    at = 8
    for step in path:
        table = follow(data, at)
        if isinstance(step, tuple):
            at = table + step[0]
        else:
            vtable = table - struct.unpack_from("<i", data, table)[0]
            at = table + struct.unpack_from("<H", data, vtable + 4 + 2 * step)[0]
    return at


FIRST_DIM, INDEX = (2, 2, (4,), 0), (2, 5)


@pytest.mark.parametrize(
    ("kind", "path", "layout", "values", "words"),
    [
        ("dense", (0,), "h", [2], "version is V3"),
        ("dense", (1,), "b", [3], "header is of kind 3"),
        ("dense", (3,), "q", [-8], "bodyLength is -8"),
        ("dense", (3,), "q", [2**50], "body is cut short"),
        ("dense", (2, 0), "b", [5], "type has the tag 5"),
        ("dense", (2, 1, 0), "h", [3], "precision is 3"),
        ("dense", FIRST_DIM, "q", [-1], r"shape\[0\] is -1"),
        ("dense", FIRST_DIM, "q", [2**62], "shape overflows"),
        ("dense", FIRST_DIM, "q", [4], "data has a length of 48"),
        ("dense", (2, 2, (0,)), "I", [17], "shape has rank 17"),
        ("dense", (2, 3, (0,)), "I", [1], "strides has 1 entries"),
        ("dense", (2, 3, (4,)), "q", [-16], r"strides\[0\] is -16"),
        ("dense", (2, 3, (4,)), "q", [2**62], r"strides\[0\].*overflows"),
        ("dense", (2, 4), "qq", [8, 48], "data has the offset 8"),
        ("coo", FIRST_DIM, "q", [2**62], "shape overflows"),
        ("coo", FIRST_DIM, "q", [2], r"indices\[0\]\[3\] is 2"),
        ("coo", (2, 3), "q", [-1], "non_zero_length is -1"),
        ("coo", (2, 3), "q", [2**62], "data has a length"),
        ("coo", (2, 4), "b", [4], "sparseIndex has the unknown format 4"),
        ("coo", (2, 6), "qq", [32, 12], "data has a length of 12"),
        ("coo", (*INDEX, 0, 0), "i", [24], "indicesType has a bitWidth of 24"),
        ("coo", (*INDEX, 1, (4,)), "qq", [12, 4], "indicesStrides is"),
        ("coo", (*INDEX, 2), "qq", [0, 28], "indicesBuffer has a length of 28"),
        ("csr", (*INDEX, 0), "h", [2], "compressedAxis is 2"),
        ("csr", (2, 2, (0,)), "I", [1], "shape has rank 1"),
        ("csr", FIRST_DIM, "q", [2**60], "indptrBuffer has a length"),
        ("csr", (2, 3), "q", [3], "indptr ends at 4, expected 3"),
        ("csf", (*INDEX, 4, (4,)), "ii", [1, 1], r"axis_order\[1\] is 1"),
        ("csf", (*INDEX, 4, (0,)), "I", [1], "axisOrder has 1 entries"),
        ("csf", (*INDEX, 3, (28,)), "q", [3], r"indices\[1\] has 3 elements, expected 4"),
        ("csf", (*INDEX, 3, (28,)), "q", [20], "indicesBuffers has the offset"),
        ("csf", (*INDEX, 1, (12,)), "q", [0], r"indptr\[0\] has 0 elements"),
    ],
)
def test_a_bad_field_is_named(kind, path, layout, values, words):
    data = message(kind)
    struct.pack_into(f"<{layout}", data, place(data, path), *values)
    for source in (data, io.BytesIO(data)):
        with pytest.raises(InvalidModelError, match=words):
            ipc.read_tensor(source)


@pytest.mark.parametrize(
    ("kind", "element", "value", "words"),
    [
        ("coo", 0, 2, "isCanonical is set"),
        ("csr", 0, 1, "indptr starts at 1"),
        ("csr", 2, 0, "indptr decreases"),
        ("csr", 4, -1, r"indices\[0\] is -1"),
        ("csc", 6, 3, r"indices\[0\] is 3"),
    ],
)
def test_a_bad_body_is_named(kind, element, value, words):
    data = message(kind)
    struct.pack_into("<i", data, header_size(data) + 4 * element, value)
    with pytest.raises(InvalidModelError, match=words):
        ipc.read_tensor(data)


def test_coordinates_may_be_column_major():
    data = message("coo")
    struct.pack_into("<qq", data, place(data, (*INDEX, 1, (4,))), 4, 16)
    struct.pack_into("<8i", data, header_size(data), *np.concatenate(MATRIX.nonzero()))
    np.testing.assert_array_equal(ipc.read_tensor(data), MATRIX)


@pytest.mark.parametrize("kind", KINDS)
def test_a_message_that_is_cut_anywhere_is_refused(kind):
    whole = message(kind)
    for size in range(1, len(whole)):
        with pytest.raises(InvalidModelError, match="cut short"):
            ipc.read_tensor(io.BytesIO(whole[:size]))
