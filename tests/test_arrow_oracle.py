"""Messages pass both ways between pyov and Arrow: pyarrow for dense ones, its C++ for sparse."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pyov import SparseTensor, ipc

pa = pytest.importorskip("pyarrow")

DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
FORMATS = ["coo", "csr", "csc", "csf"]
GOLDEN = Path(__file__).parent / "data" / "arrow"


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    compiler = shutil.which("g++") or shutil.which("clang++")
    if not compiler:
        pytest.skip("needs a C++ compiler")
    folder, program = pa.get_library_dirs()[0], tmp_path_factory.mktemp("arrow") / "oracle"
    library = min(Path(folder).glob("libarrow.so.*"), key=lambda path: len(path.name))
    source = Path(__file__).parent / "arrow" / "oracle.cc"
    flags = ["-std=c++20", "-w", f"-I{pa.get_include()}", f"-Wl,-rpath,{folder}"]
    subprocess.run([compiler, *flags, source, library, "-o", program], check=True)

    def run(stream, *words):
        done = subprocess.run([program, *words], input=stream, stdout=subprocess.PIPE, check=True)
        return list(ipc.read_tensors(done.stdout)), done.stdout

    return run


def samples(form, largest):
    rng = np.random.default_rng(0)
    shapes = [(5, 4), (1, 3), (largest, 7)]
    if form in ("coo", "csf"):
        shapes += [(5, 2, 3), (2, 3, 2, 4)]
    for dtype in DTYPES:
        for shape in shapes:
            array = (rng.integers(1, 100, shape) * (rng.random(shape) < 0.4)).astype(dtype)
            array.flat[-1] = 1
            yield array, list("wxyz"[: len(shape)])
    if form != "csf":
        yield np.zeros((3, 4), "f4"), ["w", "x"]


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize("form", FORMATS)
def test_we_read_what_arrow_writes(oracle, form, bits):
    cases, stream = list(samples(form, 9)), io.BytesIO()
    for array, names in cases:
        ipc.write_tensor(array, stream, names)
    tensors, _ = oracle(stream.getvalue(), "encode", form, str(bits))
    for tensor, (array, names) in zip(tensors, cases, strict=True):
        assert (tensor.format, tensor.dim_names, tensor.nnz) == (form, names, (array != 0).sum())
        np.testing.assert_array_equal(tensor.to_dense(), array, strict=True)


@pytest.mark.parametrize("index_type", DTYPES[:8])
@pytest.mark.parametrize("form", FORMATS)
def test_arrow_reads_what_we_write(oracle, form, index_type):
    """In COO, 100 rows have more entries than an index of 8 bits can count."""
    cases, stream = list(samples(form, 100 if form == "coo" else 9)), io.BytesIO()
    for array, names in cases:
        order = np.roll(range(array.ndim), 1)
        options = {"index_type": np.dtype(index_type), "axis_order": order}
        ipc.write_tensor(SparseTensor.from_dense(array, form, names, **options), stream)
    arrays, messages = oracle(stream.getvalue(), "decode")
    assert ipc.read_info(messages).dim_names == cases[0][1]
    for got, (array, _) in zip(arrays, cases, strict=True):
        np.testing.assert_array_equal(got, array, strict=True)


def test_arrow_reads_narrow_indices_that_cannot_count_themselves(oracle):
    columns = np.tile(np.arange(100, dtype="i1"), 3)
    tensor = SparseTensor("csr", (3, 100), np.arange(300.0), columns, [0, 100, 200, 300])
    ipc.write_tensor(tensor, stream := bytearray())
    np.testing.assert_array_equal(oracle(stream, "decode")[0][0], np.arange(300.0).reshape(3, 100))


@pytest.mark.parametrize("form", FORMATS)
def test_arrow_reads_the_golden_files(oracle, form):
    message = (GOLDEN / f"{form}.arrow").read_bytes()
    np.testing.assert_array_equal(oracle(message, "decode")[0][0], ipc.read_tensor(message))


def dense_arrays(dtype):
    whole = np.arange(60).astype(dtype).reshape(3, 4, 5)
    return [
        whole,
        whole.T,
        whole[:, ::2],
        whole[1, 2, 3, ...],
        whole[:0],
        whole[:, :0],
        whole[0, 0],
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_dense_messages_pass_both_ways(dtype):
    ours, theirs = io.BytesIO(), pa.BufferOutputStream()
    for array in dense_arrays(dtype):
        ipc.write_tensor(array, ours)
        pa.ipc.write_tensor(pa.Tensor.from_numpy(array), theirs)
    reader, written = pa.BufferReader(ours.getvalue()), theirs.getvalue()
    sources = ipc.read_tensors(written), ipc.read_tensors(pa.BufferReader(written))
    for array, *read in zip(dense_arrays(dtype), *sources, strict=True):
        for got in (*read, pa.ipc.read_tensor(reader).to_numpy()):
            np.testing.assert_array_equal(got, array, strict=True)
            assert got.flags.aligned


def test_pyarrow_takes_our_sink_and_names():
    sink = pa.BufferOutputStream()
    ipc.write_tensor(np.ones((2, 3)), sink, ["größe", "b"])
    assert pa.ipc.read_tensor(pa.BufferReader(sink.getvalue())).dim_names == ["größe", "b"]


@pytest.mark.parametrize(
    ("open_writer", "words"),
    [(pa.ipc.new_stream, "header is of kind 1"), (pa.ipc.new_file, "file of record batches")],
)
def test_a_table_is_not_a_tensor(open_writer, words):
    sink, table = pa.BufferOutputStream(), pa.table({"a": [1]})
    with open_writer(sink, table.schema) as writer:
        writer.write(table)
    with pytest.raises(ValueError, match=words):
        ipc.read_tensor(sink.getvalue())
