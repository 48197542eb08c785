"""Matrix products against NumPy in float64."""

import numpy as np
import pytest

import pyov as ov
from pyov import opset13 as ops

pytestmark = pytest.mark.kernels


def run(build, *arrays, **config):
    inputs = [ops.parameter([-1] * a.ndim, a.dtype) for a in arrays]
    model = ov.Model([build(*inputs)], inputs)
    return ov.compile_model(model, "CPU", config)(list(arrays))[0]


def dense(x, weights, **config):
    return run(lambda a: ops.matmul(a, ops.constant(weights), False, False), x, **config)


def noise(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def assert_product(got, a, b, bound=2e-6):
    """Each element is within `bound` of the sum of its terms' sizes, as for a plain product."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert got.shape == (a @ b).shape
    assert np.all(np.abs(got - a @ b) <= bound * (np.abs(a) @ np.abs(b)))


def test_every_tile_size():
    rng = np.random.default_rng(0)
    for depth, columns in [
        (1, 1),
        (7, 5),
        (19, 33),
        (50, 80),
        (53, 71),
        (96, 150),
        (1700, 70),
        (77, 3),
        (17, 1),
        (65, 8),
        (40, 24),
    ]:
        weights = noise(rng, depth, columns)
        x = ops.parameter([-1, depth], np.float32)
        compiled = ov.compile_model(ov.Model([ops.matmul(x, weights, False, False)], [x]))
        for rows in [*range(27), 145, 401]:
            a = noise(rng, rows, depth)
            assert_product(compiled(a)[0], a, weights)


@pytest.mark.parametrize("turned", [(False, False), (True, False), (False, True), (True, True)])
def test_f64_products_have_the_bits_of_a_plain_sum(turned):
    rng = np.random.default_rng(7)
    for m, k, n in [(1, 1, 1), (4, 130, 9), (6, 257, 17), (127, 5, 263), (11, 0, 3), (241, 31, 2)]:
        a, b = rng.standard_normal((2, m, k)), rng.standard_normal((2, k, n))
        expected = np.zeros((2, m, n))
        for i in range(k):
            expected += a[:, :, i, None] * b[:, None, i]
        given = [x.swapaxes(1, 2) if turn else x for x, turn in zip((a, b), turned, strict=True)]
        got = run(lambda x, y: ops.matmul(x, y, *turned), *given)
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_batches_vectors_and_transposes(dtype):
    rng = np.random.default_rng(1)
    cases = [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,)), ((3, 1, 17, 20), (2, 20, 32))]
    cases += [((2, 0, 3), (3, 4)), ((2, 0), (0, 3)), ((40, 70), (3, 70, 50)), ((6, 9, 8), (8, 9))]
    cases += [
        ((3, 37), (37, 1100)),
        ((2, 1, 70), (2, 70, 99)),
        ((2, 11, 67), (2, 67, 3)),
        ((70,), (70,)),
    ]
    for left, right in cases:
        a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in (left, right))
        for flip_a, flip_b in np.ndindex(2, 2):
            given = [
                np.ascontiguousarray(np.swapaxes(v, -1, -2)) if flip and v.ndim > 1 else v
                for v, flip in [(a, flip_a), (b, flip_b)]
            ]
            flags = bool(flip_a), bool(flip_b)
            got = run(lambda x, y, flags=flags: ops.matmul(x, y, *flags), *given)
            np.testing.assert_array_equal(got, a @ b)


@pytest.mark.parametrize("stored", [np.float32, np.float16])
@pytest.mark.parametrize("transposed", [False, True])
def test_scale_bias_residual_and_activation(stored, transposed):
    rng = np.random.default_rng(2)
    x, residual = noise(rng, 3, 11, 300), noise(rng, 3, 11, 130)
    weights, scale, bias = noise(rng, 300, 130).astype(stored), noise(rng, 130), noise(rng, 130)

    def build(a, r):
        w = ops.convert(ops.constant(weights.T.copy() if transposed else weights), np.float32)
        return ops.tanh((ops.matmul(a, w, False, transposed) + bias) * (scale / 20) + r)

    expected = np.tanh((x.astype(np.float64) @ weights + bias) * (scale / 20) + residual)
    np.testing.assert_allclose(run(build, x, residual), expected, atol=2e-5)


@pytest.mark.parametrize("rows,columns", [(50, 2), (803, 8), (1, 600), (3, 1100)])
def test_few_rows_or_columns_with_a_bias_residual_and_activation(rows, columns):
    rng = np.random.default_rng(7)
    x, residual = noise(rng, rows, 90), noise(rng, rows, columns)
    weights, bias = noise(rng, 90, columns), noise(rng, columns)
    got = run(lambda a, r: ops.relu(ops.matmul(a, weights, False, False) + bias + r), x, residual)
    expected = np.maximum(x.astype(np.float64) @ weights + bias + residual, 0)
    np.testing.assert_allclose(got, expected, atol=2e-5)


def test_operands_of_unlike_size():
    rng = np.random.default_rng(3)

    def spread(*shape):
        return (10.0 ** rng.uniform(-5, 5, shape)).astype(np.float32)

    a, b, features = noise(rng, 24, 192), noise(rng, 192, 96), spread(192)
    outliers = a.copy()
    outliers[:, 7] *= 1e4
    for x, weights in [
        (a * spread(24, 1), b * spread(96)),
        (a * features, b / features[:, None]),
        (a * features, b * features[:, None]),
        (np.abs(a) + 3, b),
        (a * 1e-25, b),
        (a * 1e25, b * 1e-9),
    ]:
        assert_product(dense(x, weights), x, weights)
    # A lone large feature meets weights that happen to be small, so the row sets the bound.
    exact = outliers.astype(np.float64) @ b
    assert np.all(np.abs(dense(outliers, b) - exact) <= 5e-6 * np.abs(exact).max(1, keepdims=True))


def test_weights_that_route_features_stay_exact():
    rng = np.random.default_rng(4)
    x = noise(rng, 16, 96) * (10.0 ** rng.uniform(-6, 6, 96)).astype(np.float32)
    weights = noise(rng, 96, 96)
    weights[:, 5] = np.eye(96)[9]
    np.testing.assert_array_equal(dense(x, weights)[:, 5], x[:, 9])


def test_zeros_infinities_and_nan_stay_in_their_rows():
    rng = np.random.default_rng(5)
    x, weights = noise(rng, 20, 100), noise(rng, 100, 96)
    x[1], weights[:, 3] = 0, 0
    x[4, 10], x[9, 0], x[17, 99] = np.inf, np.nan, -np.inf
    got = dense(x, weights)
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", x.astype(np.float64), weights)
    np.testing.assert_allclose(got, expected, atol=5e-5)
    np.testing.assert_array_equal(got == 0, expected == 0)


@pytest.mark.parametrize("rows,columns", [(333, 170), (49, 170), (2, 3000), (2001, 8), (2001, 3)])
def test_any_thread_count_gives_the_same_bits(rows, columns):
    rng = np.random.default_rng(6)
    x, weights = noise(rng, rows, 200), noise(rng, 200, columns)
    one = dense(x, weights, INFERENCE_NUM_THREADS=1)
    np.testing.assert_array_equal(dense(x, weights, INFERENCE_NUM_THREADS=2), one)
