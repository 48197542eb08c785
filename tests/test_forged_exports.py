"""Exported models whose compiled graph was replaced, and whose checksums were put right."""

import functools
import io
import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from compiled_graphs import SAMPLES, Sample, constant, graph, sample

import pyov
from pyov import opset13 as ops

pytestmark = pytest.mark.kernels

SALTS = [0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1, 0x510E527FADE682D1]
DTYPES = {"f32": np.float32, "u8": np.uint8, "i8": np.int8}


def checksum(data):
    def absorb(state, a, b):
        product = a * (b ^ state)
        return ((product ^ product >> 64) + state + a + (b << 32 | b >> 32)) % 2**64

    lanes, total = SALTS[::-1], len(data)
    for i, (a, b) in enumerate(struct.iter_unpack("<QQ", data + bytes(64 - len(data) % 64))):
        lanes[i % 4] = absorb(lanes[i % 4], a ^ SALTS[i % 4], b)
    for salt, lane in zip(SALTS, lanes, strict=True):
        total = absorb(total, salt, lane)
    return total


@functools.cache
def tag():
    x = ops.parameter([1], np.float32)
    pyov.compile_model(pyov.Model([ops.relu(x)], [x])).export_model(stream := io.BytesIO())
    blob = stream.getvalue()
    (at,) = struct.unpack_from("<Q", blob, 56)
    return blob[at : at + 1 + blob[at]]


def load(s, source_input=None):
    """The source graph gives a scalar, which no sample does."""
    source = graph([source_input or s.operands[0]], [constant(s.result, [])])
    header, indices = b"\x89PYOV\r\n\x1a" + struct.pack("<IHH", 1, 4, 0), b""
    for index in (b"\0\0" + source, tag() + b"\0" + s.encoded()):
        header += struct.pack("<5Q", 104 + len(indices), len(index), checksum(index), 0, 0)
        indices += index
    blob = header + struct.pack("<Q", checksum(header)) + indices
    return pyov.Core().import_model(io.BytesIO(blob), "CPU")


def runs(s):
    """Whether the compiled graph ran. If it is refused, the source is compiled instead."""
    kind, dims = s.operands[0]
    try:
        return load(s)([np.ones(dims, DTYPES[kind])])[0].ndim > 0
    except pyov.OVError:
        return False


def test_every_op_that_a_file_can_name_has_samples():
    sources = [path.read_text() for path in Path(__file__).parents[1].glob("csrc/ops/*.c")]
    found = re.findall(r'^(?!const op_def)\w+\(op_\w+[^;]*?"(\w+)"([^;]*)', "".join(sources), re.M)
    internal = {name for name, rest in found if "OP_INTERNAL" in rest or "Pruned" in name}
    assert internal == set(SAMPLES)


@pytest.mark.parametrize("op", SAMPLES)
def test_operands_that_fit_run_and_others_are_refused(op):
    for seed in range(30):
        assert runs(sample(op, seed)), seed
    for s in (sample(op, seed) for seed in range(4)):
        for i, (kind, dims, *elements) in enumerate(s.operands[1:], 1):
            wrong = [("i64", dims), (kind, [*dims[:-1], 5 + 2 * max(dims, default=1)])]
            if "Packed" in op and kind == "i32":
                del wrong[0]  # lengths may be of any integer type
            if np.prod(dims) > 1 and dims[-1] > 2:
                wrong.append((kind, [*dims[:-1], dims[-1] - 1]))
            for operand in wrong[:1] if elements or is_free(s, i) else wrong:
                operands = [*s.operands[:i], operand, *s.operands[i + 1 :]]
                assert not runs(replace(s, operands=operands)), (s, operand)


def is_free(s, index):
    """The bias of these says how many columns of their panels count."""
    return index == 3 and re.fullmatch("(Compressed)?Dense|Image.*olution", s.op)


@pytest.mark.parametrize(
    ("op", "name", "values"),
    [
        ("CompressedDense", "groups", [0, -1, 5, 2**62]),
        ("IntegerDense", "columns", [0, -1, 200, 2**63 - 1]),
        ("IntegerDense", "output_zero", [1e30, float("nan")]),
        ("IntegerConvolution", "run", [0, -1, 7, 2**62]),
        ("IntegerConvolution", "slabs", [0, -1, 3, 2**62]),
        ("IntegerConvolution", "kernel", [[], [-1], [-1, -1], [-1, -1, -1], [9, 9]]),
        ("ImageConvolution", "groups", [0, -1, 7]),
        ("FourierFilters", "length", [0, -16, 24, 64]),
        ("PackedLSTM", "hidden_size", [0, 17]),
        ("PrunedMatMul", "depth", [-1, 1]),
    ],
)
def test_attributes_that_do_not_fit_are_refused(op, name, values):
    for s in (sample(op, seed) for seed in range(6)):
        for value in values:
            assert not runs(replace(s, attributes=s.attributes | {name: value})), (s, value)


@pytest.mark.parametrize("op", ["Quantize", "IntegerDense", "IntegerMaxPool", "CompressedDense"])
def test_an_input_or_a_result_of_another_type_is_refused(op):
    s = sample(op, 0)
    kind, dims = s.operands[0]
    other = "u8" if kind == "f32" else "f32"
    result = s.result if "output_type" in s.attributes else other
    assert not runs(replace(s, operands=[(other, dims), *s.operands[1:]], result=result))
    if "output_type" in s.attributes:
        assert not runs(replace(s, attributes=s.attributes | {"output_type": 3}, result="f16"))


@pytest.mark.parametrize("depth", [1, 5, 16])
def test_only_deep_weights_can_be_paired(depth):
    table, bias = ("f32", [48]), ("f32", [3])
    dense = Sample("Dense", [("f32", [9, depth]), ("f32", [1, depth, 16]), table, bias], {})
    operands = [("f32", [1, 9, depth]), ("f32", [depth * 16]), table, bias]
    convolution = Sample("ImageConvolution", operands, {"kernel": [1], "channels": depth})
    assert runs(dense) == runs(convolution) == (depth == 16)


def test_an_op_that_only_planning_makes_is_refused():
    assert not runs(Sample("Densify", [("f32", [2, 3])], {}))


def test_inputs_must_have_the_shapes_of_the_source():
    with pytest.raises(pyov.OVError, match="does not have the model's ports"):
        load(sample("Rectify", 0), source_input=("f32", [5]))
