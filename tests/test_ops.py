"""pyov.ops against NumPy."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import assert_close

import pyov
from pyov import ops

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

BINARY = [
    *("add", "subtract", "multiply", "divide", "power", "mod", "fmod", "minimum", "maximum"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor"),
]
DTYPES = ["f4", "f8", "f2", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def scrambled(rng, array):
    """The same values, laid out in one of several ways."""
    way = rng.integers(6)
    if way == 0:
        return array.copy("F")
    if way == 1:
        return np.stack([array, array], -1)[..., 0]
    if way == 2:
        return array.astype(array.dtype.newbyteorder())
    if way == 3:
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    return array


def broadcasting(rng, *dtypes):
    shape = rng.choice([0, 1, 2, 3, 5, 19], rng.integers(5), p=[0.02, 0.18, 0.2, 0.2, 0.2, 0.2])
    for dtype in dtypes:
        own = np.where(rng.random(len(shape)) < 0.3, 1, shape)[rng.integers(len(shape) + 1) :]
        yield scrambled(rng, np.asarray(rng.integers(0, 6, own)).astype(dtype))


def same(got, expected):
    assert got.dtype == expected.dtype
    assert_close(got, expected, 2e-3 if expected.dtype == np.float16 else 1e-6)


@pytest.mark.parametrize("name", BINARY)
def test_broadcasting_ops_on_any_types_and_strides(name):
    rng = np.random.default_rng(0)
    for dtypes in [*zip(DTYPES * 3, DTYPES * 3, strict=True), *rng.choice(DTYPES, (30, 2))]:
        a, b = broadcasting(rng, *dtypes)
        for _ in range(2):  # the second call finds its kernel ready
            same(getattr(ops, name)(a, b), getattr(np, name)(a, b))


def test_logic_and_select():
    rng = np.random.default_rng(1)
    for dtype in DTYPES * 3:
        condition, truths, a, b = broadcasting(rng, "?", "?", dtype, "i1")
        same(ops.select(condition, a, b), np.where(condition, a, b))
        same(ops.logical_not(a), np.logical_not(a))
        for name in ("add", "multiply", "minimum", "maximum", "less", "equal", "bitwise_xor"):
            same(getattr(ops, name)(condition, truths), getattr(np, name)(condition, truths))


def test_python_numbers_follow_the_array():
    for dtype, number in itertools.product(DTYPES, [2, 2.5, True, 127]):
        x = np.arange(1, 4).astype(dtype)
        same(ops.multiply(x, number), x * number)
        same(ops.divide(number, x), number / x)
        same(ops.less(x, 1000), x < 1000)
        same(ops.greater(x, -1), x > -1)
    same(ops.add([1, 2], 0.5), np.array([1.5, 2.5]))
    with pytest.raises(ValueError, match="cannot hold"):
        ops.add(np.uint8([1]), 300)


def test_wide_integers_of_unlike_signs_compare_exactly():
    signed, unsigned = np.int64([[-1], [2**60], [2**60 + 1]]), np.uint64([0, 2**60, 2**64 - 1])
    for name in ("less", "equal", "greater_equal"):
        for pair in ((signed, unsigned), (unsigned, signed), (unsigned, -1), (signed, 2**63)):
            same(getattr(ops, name)(*pair), getattr(np, name)(*pair))


def test_out_may_be_strided_misaligned_or_overlap_the_operands():
    x = np.arange(4000, dtype="f4")
    for start in (0, 1, 1000, 1999):
        memory = x.copy()
        out = memory[start : start + 2000]
        assert ops.add(memory[1:2001], memory[5:6], out=out) is out
        assert_array_equal(out, x[1:2001] + 5)
    misaligned = np.frombuffer(bytearray(16001), "f4", offset=1)
    for out in (np.empty(8000, "f4")[::-2], misaligned, pyov.Tensor("f32", [4000])):
        assert ops.multiply(x, x, out=out) is out
        assert_array_equal(out, x * x)
    square = x[:400].reshape(20, 20)
    expected = square @ square
    same(ops.matmul(square, square, out=square), expected)


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (np.empty(4, "f4"), r"out is float32 \(4,\), expected float32 \(3,\)"),
        (np.empty(3, "f8"), "out is float64"),
        (np.frombuffer(bytes(12), "f4"), "read-only"),
    ],
)
def test_a_wrong_out_is_refused(out, words):
    x = np.ones(3, "f4")
    ops.add(x, x)
    with pytest.raises(ValueError, match=words):
        ops.add(x, x, out=out)


def test_shapes_that_do_not_broadcast_are_named():
    with pytest.raises(ValueError, match=r"\[3\].*\[2,4\]"):
        ops.add(np.ones(3), np.ones((2, 4)))


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i1", "i8"])
def test_matmul(dtype):
    rng = np.random.default_rng(2)
    lefts, rights = [(7,), (33, 7), (2, 1, 5, 7), (0, 7)], [(7,), (7, 50), (3, 7, 4)]
    for shapes in [*itertools.product(lefts, rights), ((3, 0), (0, 2))] * 3:
        a, b = (scrambled(rng, rng.integers(-9, 9, shape).astype(dtype)) for shape in shapes)
        same(ops.matmul(a, b), a @ b)


def test_softmax_and_top_k_along_any_axis():
    rng = np.random.default_rng(3)
    for dtype, axis in itertools.product(["f4", "f8", "f2"], [0, 1, -1]):
        x = scrambled(rng, rng.integers(-5, 5, (4, 21, 70)).astype(dtype))
        e = np.exp(x.astype("f8"))
        same(ops.softmax(x, axis), (e / e.sum(axis, keepdims=True)).astype(dtype))
        same(ops.log_softmax(x, axis), np.log(e / e.sum(axis, keepdims=True)).astype(dtype))
        best = np.argsort(-x, axis, kind="stable").take(range(3), axis)
        values, indices = ops.top_k(x, 3, axis)
        same(indices, best)
        assert_array_equal(values, np.take_along_axis(x, best, axis))


def test_top_k_of_short_rows_with_ties_and_nan():
    rng = np.random.default_rng(4)
    for length in range(2, 70):
        x = rng.choice(np.float32([-np.inf, -1, -0.0, 0, 1e-30, 2, np.inf, np.nan]), (9, length))
        keys, k = (
            np.nan_to_num(x.astype("f8"), nan=2e300, posinf=1e300),
            rng.integers(2, length + 1),
        )
        for largest in (True, False):
            expected = np.argsort(-keys if largest else keys, kind="stable")[:, :k]
            assert_array_equal(ops.top_k(x, k, largest=largest)[1], expected)


def test_threads_share_a_kernel():
    arrays = [np.full((64, 64), i, "f4") for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        products = list(pool.map(lambda x: ops.matmul(x, x), arrays))
    assert_array_equal(products, np.square(arrays) * 64)


def reference_in_top_k(scores, targets, k):
    own = scores[np.arange(len(scores)), targets, None]
    return ((scores > own).sum(1) < k) & ~(scores != scores).any(1)


@pytest.mark.parametrize("dtype", DTYPES[:-1])
def test_in_top_k_at_every_length(dtype):
    rng = np.random.default_rng(5)
    if np.dtype(dtype).kind == "f":
        tiny = np.finfo(dtype).smallest_subnormal
        pool = [-np.inf, -2, -tiny, -0.0, 0, tiny, 1, 1 + np.finfo(dtype).eps, np.inf]
    else:
        limits = np.iinfo(dtype)
        pool = [limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max]
    for classes in [*range(1, 70), 127, 128, 129, 1000, 4096, 4097, 40000]:
        scores = rng.choice(np.array(pool, dtype), (9, classes))
        targets = rng.integers(classes, size=9)
        if scores.dtype.kind == "f":
            scores[[0, 1, 2], [0, -1, targets[2]]] = np.nan, -np.nan, np.nan
        ranks = (scores > scores[np.arange(9), targets, None]).sum(1)
        for k in {1, classes, *np.maximum(ranks[3:5], 1), *(ranks[3:5] + 1)}:
            same(ops.in_top_k(scores, targets, k), reference_in_top_k(scores, targets, k))


def test_in_top_k_takes_any_targets_one_row_and_bytes_out():
    scores = np.float32([[1, 3, 3, 2], [4, 3, 2, 1]])
    for dtype in DTYPES[3:]:
        assert ops.in_top_k(scores, np.array([2, 1], dtype), 1).tolist() == [True, False]
    assert ops.in_top_k(scores[0], 3, 3).tolist() is True
    assert ops.in_top_k(scores[0], [3], 2).tolist() == [False]
    out = np.full(2, 7, "u1")
    assert ops.in_top_k(scores.copy("F"), [0, 0], 1, out=out) is out
    assert out.tolist() == [0, 1]
    assert ops.in_top_k_kernel(scores.astype("f2"), [0, 0], 1).startswith("in_top_k_f16_")


@pytest.mark.parametrize(
    ("shape", "targets", "k", "words"),
    [
        ((2, 3), [0, 1], 0, "k is 0, expected 1 to 3"),
        ((2, 3), [0, 1], 4, "k is 4, expected 1 to 3"),
        ((0, 3), np.int64([]), 1, "empty dimension"),
        ((2, 0), [0, 1], 1, "empty dimension"),
        ((2, 3, 1), [0, 1], 1, "scores have rank 3"),
        ((2, 3), [[0, 1]], 1, "targets have rank 2"),
        ((2, 3), [0], 1, "1 targets, expected 2"),
        ((2, 3), [0.0, 1.0], 1, "targets' type is f64"),
        ((2, 3), [0, 3], 1, "target 1 is 3, which is out of range"),
        ((2, 3), [-1, 0], 1, "target 0 is -1"),
    ],
)
def test_in_top_k_names_the_cause(shape, targets, k, words):
    with pytest.raises((ValueError, IndexError), match=words):
        ops.in_top_k(np.ones(shape, "f4"), targets, k)
