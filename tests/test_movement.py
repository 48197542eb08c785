"""Ops that reshape, copy or make elements, against NumPy."""

import numpy as np
import pytest
from single_op import SIZES, Const, build, f32, noise, run, run_openvino, same
from support import run_model

import pyov
from pyov import opset13 as ops

pytestmark = pytest.mark.kernels
FAR = 2**63 - 1


def tensors(rng, count, least_rank=0, lengths=(0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 16, 19, 35)):
    while count:
        shape = rng.choice(lengths, rng.integers(least_rank, 6))
        if shape.prod() < 30000:
            count -= 1
            yield noise(rng, shape, SIZES[count % 4])


def test_reshapes(rng):
    x = noise(rng, (2, 1, 3, 4))
    same(run("Reshape", x, [0, -1], special_zero=True), x.reshape(2, 12))
    same(run("Reshape", x[:0], [0, -1], special_zero=True), x[:0].reshape(0, 12))
    same(run("Reshape", x[:0], [5, 0]), x[:0].reshape(5, 0))
    same(run("Reshape", x[:1, :, :1, :1], []), x[0, 0, 0, 0])
    same(run("Squeeze", x), x[:, 0])
    same(run("Squeeze", x, [-3]), x[:, 0])
    same(run("Unsqueeze", x, [-1, 0]), x[None, ..., None])
    same(run("Identity", x), x)
    same(run("ShapeOf", x, output_type="i32"), np.int32([2, 1, 3, 4]))


def test_known_dimensions_pass_through_shape_arithmetic():
    x = ops.parameter([-1, -1, 384])
    dims = ops.node("ShapeOf", [x])
    tail = ops.node("Gather", [dims, [2], 0])
    head = ops.node("Slice", [dims, [0], [1], [1]])
    y = ops.node("Reshape", [x, ops.node("Concat", [head, [-1], tail], axis=0)])
    assert y.output(0).get_partial_shape() == pyov.PartialShape([-1, -1, 384])
    y = ops.node("Reshape", [x, [0, 0, 12, -1]], special_zero=True)
    assert y.output(0).get_partial_shape() == pyov.PartialShape([-1, -1, 12, 32])


def test_transpose(rng):
    for x in tensors(rng, 300):
        order = rng.permutation(x.ndim).tolist()
        same(run("Transpose", x, order), x.transpose(order))
    same(run("Transpose", x, []), x.T)


@pytest.mark.parametrize("dtype", SIZES)
def test_large_transposes(rng, dtype):
    for shape in [(2, 257, 301), (3, 2, 20001), (1, 3, 40000), (2, 4, 9999), (2, 11, 5003)]:
        x = noise(rng, shape, dtype)
        y = run("Transpose", x, [0, 2, 1])
        same(y, x.transpose(0, 2, 1))
        same(run("Transpose", y, [0, 2, 1]), x)
    for block in (3, 5, 12, 40, 100, 700):
        x = noise(rng, (2, 45, 12, block), dtype)
        same(run("Transpose", x, [0, 2, 1, 3]), x.transpose(0, 2, 1, 3))


def test_concat_and_split(rng):
    for x in [*tensors(rng, 80, 1), noise(rng, (3, 90000)), noise(rng, (90000, 3))]:
        axis = int(rng.integers(-x.ndim, x.ndim))
        cuts = np.sort(rng.integers(0, x.shape[axis] + 1, 2))
        parts = np.split(x, cuts, axis)
        same(run("Concat", *parts, axis=axis), x)
        lengths = [parts[0].shape[axis], -1, parts[2].shape[axis]]
        for got, part in zip(run("VariadicSplit", x, axis, lengths), parts, strict=True):
            same(got, part)
        for got in run("Split", np.concatenate([x, x], axis), axis, num_splits=2):
            same(got, x)


def test_slices(rng):
    bounds = [-FAR - 1, -40, -3, -1, 0, 0, 1, 2, 5, 40, FAR, FAR]
    for x in tensors(rng, 250, 1):
        axes = rng.permutation(x.ndim)[: rng.integers(1, 3)].tolist()
        start, stop = (rng.choice(bounds, len(axes)).tolist() for _ in range(2))
        step = rng.choice([1, 1, 1, 2, 3, -1, -2, FAR, -FAR - 1], len(axes)).tolist()
        where = [slice(None)] * x.ndim
        for axis, *item in zip(axes, start, stop, step, strict=True):
            where[axis] = slice(*item)
        same(run("Slice", x, start, stop, step, axes), x[tuple(where)])
        updates, expected = noise(rng, x[tuple(where)].shape, x.dtype), x.copy()
        expected[tuple(where)] = updates
        same(run("SliceScatter", x, updates, start, stop, step, axes), expected)
    x = noise(rng, (300, 501))
    same(run("Slice", x, [0, 1], [FAR, FAR], [1, 2]), x[:, 1::2])
    same(run("Slice", x, np.array([-1]), np.array([-FAR]), [-1], [1]), x[:, ::-1])


@pytest.mark.parametrize(
    "where",
    [
        np.s_[1,],
        np.s_[-1, ::-1],
        np.s_[..., 1:],
        np.s_[None, 0, ..., None, :2],
        np.s_[:, 3:0:-2, -5],
    ],
)
def test_strided_slice(rng, where):
    x = noise(rng, (3, 4, 5))
    spans = [w if isinstance(w, slice) else slice(w if isinstance(w, int) else 0, 0) for w in where]
    y = run(
        "StridedSlice",
        x,
        [s.start or 0 for s in spans],
        [s.stop or 0 for s in spans],
        [s.step or 1 for s in spans],
        begin_mask=[int(s.start is None) for s in spans],
        end_mask=[int(s.stop is None) for s in spans],
        new_axis_mask=[int(w is None) for w in where],
        shrink_axis_mask=[int(isinstance(w, int)) for w in where],
        ellipsis_mask=[int(w is ...) for w in where],
    )
    same(y, x[where])


def test_broadcast_and_tile(rng):
    for x in tensors(rng, 150, lengths=(0, 1, 1, 1, 1, 2, 3, 5)):
        grown = [int(rng.choice([0, 1, 2, 3, 7, 9, 21])) if d == 1 else d for d in (1, *x.shape)]
        if np.prod(grown) < 1e5:
            same(run("Broadcast", x, grown), np.broadcast_to(x, grown))
        repeats = rng.choice([0, 1, 1, 2, 2, 3], rng.integers(0, 5)).tolist()
        same(run("Tile", x, repeats), np.tile(x, repeats))
    x = noise(rng, (3, 1))
    same(run("Broadcast", x, [2, 1, 70001], mode="bidirectional"), x + np.zeros((2, 1, 70001), "f"))
    expected = np.broadcast_to(x[..., None], (3, 4, 2))
    same(run("Broadcast", x, [3, 4, 2], [0, 2], mode="explicit"), expected)
    same(run("Broadcast", x, [3, 4, 2], mode="pdpd", axis=0), expected)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(rng, mode):
    lengths = (1, 2, 3, 5, 9) + (0,) * (mode == "constant")
    for x in [*tensors(rng, 60, 1, lengths), noise(rng, (3, 200, 210))]:
        margins = rng.choice([0, 0, 0, 0, 1, 2, 6, -1], (x.ndim, 2))
        margins[np.add(x.shape, np.minimum(margins, 0).sum(1)) < 1] = 0
        crop = tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in margins)
        fill = {"constant_values": 7} if mode == "constant" else {}
        if mode == "wrap":
            expected = np.pad(x[crop], np.maximum(margins, 0), mode)
        else:
            expected = np.pad(x, np.maximum(margins, 0), mode, **fill)[crop]
        same(run("Pad", x, *margins.T.tolist(), np.array(7, x.dtype), pad_mode=mode), expected)


def test_pad_may_crop_all_the_data():
    same(run("Pad", np.int32([1, 2]), [-3], [4]), np.int32([0, 0, 0]))


def test_roll_and_reverse(rng):
    for x in tensors(rng, 60, 1):
        axes = rng.integers(-x.ndim, x.ndim, 2).tolist()
        shifts = rng.integers(-50, 50, 2).tolist()
        same(run("Roll", x, shifts, axes), np.roll(x, shifts, axes))
        same(run("Roll", x, shifts[0], axes), np.roll(x, shifts[0], axes))
        mask = rng.random(x.ndim) < 0.5
        same(run("Reverse", x, Const(mask), mode="mask"), np.flip(x, np.flatnonzero(mask)))
        same(run("Reverse", x, axes[:1], mode="index"), np.flip(x, axes[0]))


def test_reverse_sequence(rng):
    for x in tensors(rng, 40, 2):
        batch, time = rng.permutation(x.ndim)[:2].tolist()
        lengths = rng.integers(0, x.shape[time] + 1, x.shape[batch])
        expected = x.copy()
        for entry, length in zip(
            np.moveaxis(expected, (batch, time), (0, 1)), lengths, strict=True
        ):
            entry[:length] = entry[:length][::-1].copy()
        same(run("ReverseSequence", x, lengths, batch_axis=batch, seq_axis=time), expected)


@pytest.mark.parametrize("mode", ["blocks_first", "depth_first"])
@pytest.mark.parametrize(
    ("shape", "block"), [((2, 12, 5, 37), 2), ((1, 6, 4), 3), ((1, 16, 2, 1, 3), 2)]
)
def test_depth_and_space(rng, mode, shape, block):
    x = noise(rng, shape)
    y = run("DepthToSpace", x, mode=mode, block_size=block)
    same(y, run_openvino("DepthToSpace", x, mode=mode, block_size=block))
    same(run("SpaceToDepth", y, mode=mode, block_size=block), x)


def test_shuffle_channels(rng):
    x = noise(rng, (2, 12, 5))
    same(run("ShuffleChannels", x, group=3), x.reshape(2, 3, 4, 5).swapaxes(1, 2).reshape(x.shape))


def test_space_and_batch(rng):
    x = noise(rng, (2, 3, 5, 7))
    layout = [1, 1, 3, 4], [0, 0, 4, 1], [0, 1, 0, 0]
    padded = np.pad(x, np.transpose(layout[1:])).reshape(2, 4, 3, 3, 2, 4)
    y = run("SpaceToBatch", x, *layout)
    same(y, padded.transpose(3, 5, 0, 1, 2, 4).reshape(24, 4, 3, 2))
    same(run("BatchToSpace", y, *layout), x)


def test_range():
    same(run("Range", 10, np.array(-3), -4, output_type="i32"), np.int32([10, 6, 2, -2]))
    same(run("Range", 3, np.array(3), 1, output_type="i64"), np.int64([]))
    same(run("Range", -FAR, np.array(FAR), FAR, output_type="i64"), np.int64([-FAR, 0]))
    stop = np.array(2, np.float32)
    same(run("Range", f32(1), stop, f32(0.25), output_type="f16"), np.float16([1, 1.25, 1.5, 1.75]))


def test_one_hot_and_eye():
    indices = np.int32([[0, -1], [2, 3]])
    expected = np.float32(np.where(indices[:, None] == np.arange(3)[:, None], 5, -1))
    same(run("OneHot", indices, 3, f32(5), f32(-1), axis=1), expected)
    expected[0, 2, 1] = 5
    y = run("OneHot", indices, 3, f32(5), f32(-1), axis=1, negative_indices_mode="normalize")
    same(y, expected)
    for diagonal in (-9, -1, 0, 2, 4):
        y = run("Eye", 3, 4, np.array(diagonal), [2], output_type="f32")
        same(y, np.stack([np.eye(3, 4, diagonal, np.float32)] * 2))


def test_packed_types_are_moved_too():
    values = np.arange(-6, 6).reshape(3, 4)
    moved = ops.node("Transpose", [ops.constant(values, pyov.Type.i4), [1, 0]])
    model = pyov.Model([ops.node("Convert", [moved], destination_type="i64")], [])
    same(run_model(model, [])[0], values.T)


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Reshape", [X, [4, -1]], {}, r"cannot reshape \[2,3\]"),
        ("Reshape", [X, [-1, -1]], {}, "at most one -1"),
        ("Reshape", [X, [FAR, FAR]], {}, "too large"),
        ("Reshape", [X, f32([6])], {}, "expected integers"),
        ("Unsqueeze", [X, [0, 0]], {}, "twice"),
        ("Transpose", [X, [0]], {}, "expected an order"),
        ("Concat", [X, X.T], {"axis": 0}, r"got \[3,2\]"),
        ("Concat", [X, X.astype(int)], {"axis": 0}, "expected f32"),
        ("Split", [X, 1], {"num_splits": 2}, "equal parts"),
        ("Split", [X, 1], {"num_splits": 0}, "num_splits"),
        ("VariadicSplit", [X, 1, [1, 1]], {}, "add up to 3"),
        ("Slice", [X, [0], [1], [0]], {}, "step other than 0"),
        ("Broadcast", [X, [2, 4]], {}, "cannot broadcast"),
        ("Tile", [X, [FAR]], {}, "repeats"),
        ("Pad", [X, [0, -4], [0, 0]], {}, "do not fit"),
        ("Pad", [X[:0], [1, 0], [0, 0]], {"pad_mode": "edge"}, "nothing to pad with"),
        ("Range", [0, 5, 0], {"output_type": "i64"}, "finite range"),
        ("DepthToSpace", [X[None]], {"block_size": 3}, "divides 2"),
    ],
)
def test_refusals(op, inputs, attrs, message):
    with pytest.raises(RuntimeError, match=message):
        build(op, *inputs, **attrs)
