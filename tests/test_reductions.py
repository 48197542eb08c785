"""Reductions, normalisations, TopK and CumSum, against NumPy in float64."""

import itertools

import numpy as np
import pytest
from arithmetic import assert_close, assert_same, node, noise, run, run_all

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMin": np.min,
    "ReduceMax": np.max,
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
}
SHAPES = [
    (),
    (1,),
    (3, 1, 5),
    (19, 33),
    (2, 17, 3, 70),
    (300, 5),
    (3, 9000),
    (260, 1030),
]
TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}


def axis_sets(shape):
    every = range(len(shape))
    return [axes for n in range(len(shape) + 1) for axes in itertools.combinations(every, n)]


def ints(axes):
    return np.array(axes, np.int64)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions_over_every_set_of_axes(shape, dtype):
    x = np.asarray(1 + noise(*shape, dtype=dtype) / 64) * np.sign(
        noise(*shape, seed=1, dtype=dtype)
    )
    cases = list(itertools.product(REDUCTIONS, axis_sets(shape)))
    found = run_all(lambda v: [node(op, v, ints(a), keep_dims=len(a) == 1) for op, a in cases], x)
    for result, (op, axes) in zip(found, cases, strict=True):
        expected = REDUCTIONS[op](x.astype(np.float64), axis=axes, keepdims=len(axes) == 1)
        slack = TOLERANCE[dtype] * (100 if op == "ReduceProd" else 1)
        assert_close(result, expected, slack, slack * (x.size / result.size) ** 0.5)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_integer_reductions_are_exact(dtype):
    info = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(info.min, info.max, (5, 300, 7), dtype)
    for axes in [(1,), (2,), (0, 2)]:
        for op in ("ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax", "ReduceL1"):
            expected = REDUCTIONS[op](x, axis=axes).astype(dtype)
            assert_same(run(op, x, constants=[ints(axes)]), expected)
    small = x % 50
    assert_same(run("ReduceMean", small, constants=[1]), (small.sum(1) // 300).astype(dtype))
    assert_same(run("ReduceMax", x[:, :0], constants=[1]), np.full((5, 7), info.min, dtype))


def test_logical_reductions():
    x = noise(6, 300, 9) > 2.7
    for axes in axis_sets(x.shape):
        assert_same(run("ReduceLogicalOr", x, constants=[ints(axes)]), x.any(axes))
        assert_same(run("ReduceLogicalAnd", ~x, constants=[ints(axes)]), (~x).all(axes))


def test_long_sums_stay_accurate_on_any_thread_count():
    x = np.full((1_500_000, 2), 0.1, np.float32)
    for axes in ([0], [0, 1]):
        one, two = (
            run_all(lambda v, a=axes: node("ReduceSum", v, a), x, INFERENCE_NUM_THREADS=n)[0]
            for n in (1, 2)
        )
        assert_same(one, two)
        assert_close(one, x.astype(np.float64).sum(tuple(axes)), 3e-6)


def test_reductions_of_nothing_and_of_nan():
    empty = np.zeros((3, 0), np.float32)
    for op, result in zip(REDUCTIONS, [0, np.nan, 1, np.inf, -np.inf, 0, 0], strict=True):
        assert_same(run(op, empty, constants=[1]), np.full(3, result, np.float32))
        assert run(op, empty, constants=[0]).shape == (0,)
    x = noise(70, 70)
    np.fill_diagonal(x[:60], np.resize([np.nan, np.inf, -np.inf], 60))
    for op, axis in itertools.product(["ReduceMin", "ReduceMax", "ReduceSum"], [0, 1]):
        assert_close(run(op, x, constants=[axis]), REDUCTIONS[op](x, axis=axis), 1e-5, 1e-5)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_softmax(shape, dtype):
    x = noise(*shape, dtype=dtype) * 5 + 1000
    x.flat[1::7] = -np.inf
    for axis in range(len(shape)):
        shifted = x.astype(np.float64) - x.max(axis, keepdims=True)
        logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
        assert_close(run("Softmax", x, axis=axis), np.exp(logs), TOLERANCE[dtype])
        assert_close(run("LogSoftmax", x, axis=axis - len(shape)), logs, *[TOLERANCE[dtype]] * 2)


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_log_softmax_keeps_the_digits_of_a_near_certainty(dtype):
    x = np.array([[0, -18, -18], [2, 2, -np.inf]], dtype)
    expected = x - x[:, :1] - [[np.log1p(2 * np.exp(-18.0))], [np.log(2)]]
    assert_close(run("LogSoftmax", x, axis=1), expected, TOLERANCE[dtype])
    assert_close(run("LogSoftmax", x.T, axis=0), expected.T, TOLERANCE[dtype])


def test_softmax_keeps_nan_within_its_row():
    x = noise(20, 20)
    x[3, 18], x[5, 1] = np.nan, np.inf
    assert_same(np.isnan(run("Softmax", x, axis=1)), np.isin(np.indices(x.shape)[0], [3, 5]))
    assert_same(np.isnan(run("Softmax", x, axis=0)), np.isin(np.indices(x.shape)[1], [18, 1]))


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_norms_over_every_set_of_axes(shape, dtype):
    x = np.asarray(noise(*shape, dtype=dtype) + dtype(3))
    d = x.astype(np.float64)
    for axes in axis_sets(shape):
        centered, variance = d - d.mean(axes, keepdims=True), d.var(axes, keepdims=True)
        squares = (d * d).sum(axes, keepdims=True)
        cases = [
            ("MVN", {}, centered / np.sqrt(variance + 0.5)),
            ("MVN", {"eps_mode": "OUTSIDE_SQRT"}, centered / (np.sqrt(variance) + 0.5)),
            ("MVN", {"normalize_variance": False}, centered),
            ("NormalizeL2", {}, d / np.sqrt(squares + 0.5)),
            ("NormalizeL2", {"eps_mode": "max"}, d / np.sqrt(np.maximum(squares, 0.5))),
        ]
        for op, attrs, formula in cases:
            expected = d != 0 if op == "NormalizeL2" and not axes else formula
            found = run(op, x, constants=[ints(axes)], eps=0.5, **attrs)
            assert_close(found, expected, *[TOLERANCE[dtype]] * 2)


def test_variance_survives_a_large_mean():
    x = noise(4, 768) + np.float32(3000)
    d = x.astype(np.float64)
    expected = (d - d.mean(1, keepdims=True)) / d.std(1, keepdims=True)
    assert_close(run("MVN", x, constants=[[1]], eps=1e-12), expected, 1e-3, 1e-3)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", [(3, 12), (2, 12, 5, 7)], ids=str)
def test_group_and_batch_norms(shape, dtype):
    x = noise(*shape, dtype=dtype)
    vectors = [abs(noise(12, seed=seed, dtype=dtype)) for seed in range(4)]
    scale, shift, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors)
    for groups in (1, 4, 12):
        rows = x.astype(np.float64).reshape(len(x), groups, -1)
        rows = (rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 0.01)
        found = run("GroupNormalization", x, *vectors[:2], num_groups=groups, epsilon=0.01)
        assert_close(found, rows.reshape(shape) * scale + shift, *[TOLERANCE[dtype]] * 2)
    expected = (x - mean) / np.sqrt(variance + 0.25) * scale + shift
    for arrays, constants in [(vectors, []), ([], vectors)]:
        found = run("BatchNormInference", x, *arrays, constants=constants, epsilon=0.25)
        assert_close(found, expected, *[TOLERANCE[dtype]] * 2)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("axes", "size"), [([1], 5), ([1], 4), ([2, 3], 3), ([3], 99), ([], 3)])
def test_local_response_norm(axes, size, dtype):
    x = noise(2, 7, 30, 25, dtype=dtype)
    sums = x.astype(np.float64) ** 2
    for axis in axes:
        reach = [((size - 1) // 2, size // 2) if a == axis else (0, 0) for a in range(4)]
        sums = np.lib.stride_tricks.sliding_window_view(np.pad(sums, reach), size, axis).sum(-1)
    found = run("LRN", x, constants=[ints(axes)], alpha=0.5, beta=0.75, bias=2.0, size=size)
    assert_close(found, x / (2 + 0.5 * sums / size ** len(axes)) ** 0.75, TOLERANCE[dtype])


@pytest.mark.parametrize(
    "dtype",
    [np.float32, np.float64, np.float16, np.int32, np.int64, np.uint64, np.int8],
)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((37, 5), 1), ((3, 700), 1), ((2, 90, 19), 1), ((4000,), 0)],
    ids=str,
)
def test_top_k_is_stable_and_puts_nan_on_top(shape, axis, dtype):
    x = np.rint(noise(*shape) * 20).astype(dtype)
    if np.issubdtype(dtype, np.floating):
        x.flat[7::211], x.flat[9::97], x.flat[11::131] = np.nan, -np.inf, np.inf
    ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
    cases = list(itertools.product([0, 1, 3, 60, 5000], ["max", "min"], ["value", "index"]))
    found = run_all(
        lambda v: [node("TopK", v, k, axis=axis, mode=m, sort=s) for k, m, s in cases],
        x,
    )
    for values, indices, (k, mode, sort) in zip(found[::2], found[1::2], cases, strict=True):
        order = np.argsort(-ranks if mode == "max" else ranks, axis, kind="stable")
        order = order.take(np.arange(min(k, shape[axis])), axis)
        order = np.sort(order, axis) if sort == "index" else order
        assert_same(indices, order.astype(np.int32))
        assert_same(values, np.take_along_axis(x, order, axis))


def test_top_k_of_sorted_rows_with_k_as_an_input():
    x = np.arange(3000, dtype=np.float32)
    assert_same(run("TopK", x, np.int64(4), axis=0, mode="max", sort="value"), x[:-5:-1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint8])
def test_cum_sum(dtype):
    for shape in [(1,), (3, 23, 2), (5, 1100), (4, 0)]:
        x = np.rint(noise(*shape) * 9).astype(np.int64).astype(dtype)
        for axis, exclusive, reverse in itertools.product(range(x.ndim), *[[False, True]] * 2):
            sums = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
            found = run("CumSum", x, constants=[axis], exclusive=exclusive, reverse=reverse)
            assert_same(found, (sums - x if exclusive else sums).astype(dtype))


@pytest.mark.parametrize(
    ("op", "constants", "attrs", "message"),
    [
        ("ReduceSum", [[2]], {}, "axis.*2"),
        ("ReduceSum", [np.float32([1])], {}, "f32"),
        ("Softmax", [], {"axis": -3}, "axis.*-3"),
        ("TopK", [-1], {"axis": 0}, "-1"),
        ("CumSum", [[0, 1]], {}, "expected"),
        (
            "GroupNormalization",
            [noise(6)] * 2,
            {"num_groups": 4, "epsilon": 1.0},
            "divisor",
        ),
        (
            "BatchNormInference",
            [noise(5)] * 4,
            {"epsilon": 1.0},
            r"\[5\], expected \[6\]",
        ),
    ],
)
def test_bad_arguments_are_named(op, constants, attrs, message):
    with pytest.raises(RuntimeError, match=message):
        run(op, noise(2, 6), constants=constants, **attrs)
