"""Ops that read, write or find indices, against NumPy and the peers."""

from pathlib import Path

import numpy as np
import pytest
from single_op import (
    SIZES,
    Const,
    build,
    f32,
    noise,
    onnx_model,
    run,
    run_onnxruntime,
    run_openvino,
    same,
)

import pyov

pytestmark = pytest.mark.kernels
REDUCTIONS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def cases(rng, count):
    for i in range(count):
        x = noise(rng, rng.choice([1, 2, 3, 5, 18], rng.integers(1, 5)), SIZES[i % 4])
        yield x, int(rng.integers(-x.ndim, x.ndim))


def test_gather(rng):
    for x, axis in cases(rng, 120):
        shape = rng.choice([0, 1, 1, 2, 19], rng.integers(0, 3))
        dtype = rng.choice([np.int8, np.int32, np.int64])
        indices = np.asarray(rng.integers(-x.shape[axis], x.shape[axis], shape), dtype)
        same(run("Gather", x, indices, axis), np.take(x, indices, axis))
        same(run("Gather", x, Const(indices), axis), np.take(x, indices, axis))


@pytest.mark.parametrize("dtype", SIZES)
@pytest.mark.parametrize("indices", [[2, 1, 0], [-1, -2], [[0, 0], [0, 0]], [0, 2], [0, 1, 0]])
def test_evenly_spaced_indices(rng, dtype, indices):
    x = noise(rng, (3, 9001, 3), dtype)
    for axis in range(3):
        same(run("Gather", x, indices, axis), np.take(x, indices, axis))


def test_gather_in_batches(rng):
    x, indices = noise(rng, (3, 7, 50, 33)), rng.integers(-50, 50, (3, 101))
    expected = np.stack([np.take(*pair, 1) for pair in zip(x, indices, strict=True)])
    same(run("Gather", x, indices, 2, batch_dims=1), expected)
    same(run("Gather", x, indices, -2, batch_dims=-1), expected)


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="the system counts no reads")
def test_unused_rows_of_a_table_stay_in_the_file(rng, tmp_path):
    table, indices = noise(rng, (8000, 256)), np.array([7999, 3, 4000])
    path = tmp_path / "table.onnx"
    path.write_bytes(onnx_model("Gather", Const(table), indices)[0])
    core = pyov.Core()
    core.compile_model(build("Gather", table[:1], indices, 0))
    before = bytes_read()
    same(core.compile_model(path)([indices])[0], table[indices])
    assert bytes_read() - before < table.nbytes / 8


def test_gather_nd(rng):
    x = noise(rng, (3, 4, 5, 6))
    for depth in (1, 2, 4):
        indices = rng.integers(-3, 3, (2, 7, depth))
        same(run("GatherND", x, indices), x[tuple(np.moveaxis(indices, -1, 0))])
    indices = rng.integers(-4, 4, (3, 7, 2), np.int32)
    expected = x[np.arange(3)[:, None], indices[..., 0], indices[..., 1]]
    same(run("GatherND", x, indices, batch_dims=1), expected)


def elementwise_indices(rng, x, axis):
    shape = [rng.integers(1, d + 1) for d in x.shape]
    shape[axis] = rng.integers(0, 40)
    indices = rng.integers(-x.shape[axis], x.shape[axis], shape)
    places = list(np.indices(shape))
    places[axis] = indices
    return indices, tuple(places)


def test_gather_elements(rng):
    for x, axis in [*cases(rng, 60), (noise(rng, (9, 20000)), 0)]:
        indices, places = elementwise_indices(rng, x, axis)
        same(run("GatherElements", x, indices, axis=axis), x[places])


@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
def test_scatter_elements(rng, reduction):
    for x, axis in cases(rng, 24):
        indices, places = elementwise_indices(rng, x, axis)
        updates, expected = noise(rng, indices.shape, x.dtype), x.copy()
        if reduction == "none":
            expected[places] = updates
        else:
            REDUCTIONS[reduction].at(expected, places, updates)
        same(run("ScatterElementsUpdate", x, indices, updates, axis, reduction=reduction), expected)


@pytest.mark.parametrize(
    ("reduction", "use_init_val", "expected"),
    [("mean", True, [-2, 7, 4]), ("mean", False, [-4, 7, 5]), ("max", False, [-3, 7, 5])],
)
def test_scatter_elements_counts_updates(reduction, use_init_val, expected):
    inputs = np.int32([2, 7, 3]), np.array([0, 0, 2]), np.int32([-3, -4, 5]), 0
    y = run("ScatterElementsUpdate", *inputs, reduction=reduction, use_init_val=use_init_val)
    same(y, np.int32(expected))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_scatter_nd(rng, dtype):
    x = noise(rng, (3, 4, 21), dtype)
    for depth in (1, 2, 3):
        indices = rng.integers(-3, 3, (2, 5, depth))
        places = tuple(np.moveaxis(indices, -1, 0))
        updates, expected = noise(rng, x[places].shape, dtype), x.copy()
        expected[places] = updates
        same(run("ScatterNDUpdate", x, indices, updates), expected)
        for name, function in {**REDUCTIONS, "sub": np.subtract}.items():
            expected = x.copy()
            function.at(expected, places, updates)
            same(run("ScatterNDUpdate", x, indices, updates, reduction=name), expected)


def test_scatter_update(rng):
    x, updates = noise(rng, (30, 500, 4)), noise(rng, (30, 1, 2, 4))
    expected = x.copy()
    expected[:, [[3, -1]]] = updates
    same(run("ScatterUpdate", x, np.array([[3, -1]]), updates, 1), expected)


@pytest.mark.parametrize("bad", [5, -6, 2**63 - 1, -(2**63)])
def test_a_bad_index_is_named_and_the_request_lives_on(bad):
    x, updates = np.arange(5, dtype=np.float32), np.zeros(70000, np.float32)
    good = np.ones(70000, np.int64)
    for op, shape, rest in [
        ("Gather", [-1], [0]),
        ("GatherElements", [-1], []),
        ("GatherND", [-1, 1], []),
        ("ScatterUpdate", [-1], [Const(updates), 0]),
        ("ScatterElementsUpdate", [-1], [Const(updates), 0]),
        ("ScatterNDUpdate", [-1, 1], [Const(updates)]),
    ]:
        indices = good.reshape(shape).copy()
        compiled = pyov.Core().compile_model(build(op, x, indices, *rest))
        indices[-1] = bad
        with pytest.raises(RuntimeError, match=f"index {bad} .* expected -5 to 4"):
            compiled([x, indices])
        assert compiled([x, good.reshape(shape)])[0][1] == op.startswith("Gather")


@pytest.mark.parametrize("dtype", [bool, np.float16, np.float32, np.int64])
def test_non_zero(rng, dtype):
    for shape in [(0,), (70,), (3, 0, 2), (5, 1, 64), (40, 7, 3)]:
        for density in (0, 0.03, 0.6):
            x = (noise(rng, shape) * 9 * (rng.random(shape) < density)).astype(dtype)
            same(run("NonZero", x), np.array(np.nonzero(x)))
    same(run("NonZero", np.ones((), dtype), output_type="i32"), np.int32([[0]]))


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_unique(rng, dtype, axis):
    x = rng.integers(-1, 1 if axis is not None else 50, (40, 3)).astype(dtype)
    inputs = [x] if axis is None else [x, axis]
    expected = np.unique(x, True, True, True, axis)
    for got, wanted in zip(run("Unique", *inputs), expected, strict=True):
        same(got.ravel(), wanted.ravel())
    values, firsts, inverse, _ = run("Unique", *inputs, sorted=False)
    same(firsts, np.sort(expected[1]))
    same(np.take(values, inverse, axis).reshape(x.shape), x)


def test_unique_of_special_values():
    values, _, _, counts = run("Unique", np.float32([np.nan, 0, -0.0, np.nan, -np.inf]))
    same(values, np.float32([-np.inf, 0, np.nan]))
    same(counts, [1, 2, 2])
    assert [y.size for y in run("Unique", np.float32([]))] == [0] * 4


def detections(rng, count):
    return rng.random((2, count, 4), np.float32), rng.random((2, 3, count), np.float32)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(("count", "limit"), [(1, 5), (300, 0), (300, 7), (300, 2**62)])
def test_non_max_suppression(rng, centred, count, limit):
    inputs = *detections(rng, count), [limit], f32([0.4]), f32([0.2])
    encoding = ["corner", "center"][centred]
    rows, scores, total = run(
        "NonMaxSuppression", *inputs, box_encoding=encoding, sort_result_descending=False
    )
    same(rows, run_onnxruntime("NonMaxSuppression", *inputs, center_point_box=centred))
    same(scores[:, 2], inputs[1][tuple(rows.T)])
    same(total, [len(rows)])


@pytest.mark.parametrize("sigma", [0, 0.5])
def test_sorted_and_soft_suppression(rng, sigma):
    inputs = *detections(rng, 60), [20], f32([0.4]), f32([0.3]), f32([sigma])
    attrs = {"box_encoding": "corner", "sort_result_descending": True, "output_type": "i64"}
    rows, scores, total = run("NonMaxSuppression", *inputs, **attrs)
    expected = run_openvino("NonMaxSuppression", *inputs, **attrs)
    same(total, expected[2])
    same(rows, expected[0][: len(rows)])
    np.testing.assert_allclose(scores, expected[1][: len(rows)], rtol=1e-5)
