"""Plans for new shapes, stages for shapes that depend on data, and the sharing of memory."""

import numpy as np
import pytest

import pyov as ov
from pyov import opset13 as ops


def compile_graph(outputs, inputs):
    return ov.compile_model(ov.Model(outputs, inputs))


def test_more_shapes_than_plans_are_kept():
    x = ops.parameter([-1, -1], np.float32)
    flipped = ops.reshape(x, ops.gather(ops.shape_of(x), np.array([1, 0]), np.array(0)), False)
    compiled = compile_graph([ops.relu(flipped) + flipped], [x])
    rng = np.random.default_rng(0)
    for _ in range(300):
        a = rng.standard_normal(rng.integers(0, 9, 2), np.float32)
        b = a.reshape(a.shape[::-1])
        np.testing.assert_array_equal(compiled(a)[0], np.maximum(b, 0) + b)


def test_a_shape_given_as_an_input():
    x, dims = ops.parameter([12], np.float32), ops.parameter([-1], np.int64)
    compiled = compile_graph([ops.reshape(ops.negative(x), dims, False)], [x, dims])
    a = np.arange(12, dtype=np.float32)
    for shape in [(3, 4), (4, 3), (2, 2, 3), (3, 4)]:
        np.testing.assert_array_equal(compiled([a, np.array(shape)])[0], -a.reshape(shape))
    with pytest.raises(ov.OVError, match="Reshape"):
        compiled([a, np.array([5, 5])])
    assert compiled([a, np.array([12])])[0].shape == (12,)


def test_shapes_computed_from_data_in_turn():
    x = ops.parameter([-1], np.int64)
    positions = ops.squeeze(ops.non_zero(x), np.array([0]))
    total = ops.reduce_sum(ops.gather(x, positions, np.array(0)), np.array([0]))
    ramp = ops.range(np.array(0), total, np.array(1), "i64")
    compiled = compile_graph([ops.non_zero(ramp), positions, ramp + total, positions, x], [x])
    rng = np.random.default_rng(1)
    for size in [0, 5, 40, 1, 40, 3]:
        a = rng.integers(0, 3, size)
        steps, where = np.arange(a.sum()), np.flatnonzero(a)
        expected = [np.array(np.nonzero(steps)), where, steps + a.sum(), where, a]
        for index, value in enumerate(expected):
            np.testing.assert_array_equal(compiled(a)[index], value)


def test_views_of_a_value_keep_it_from_being_overwritten():
    x = ops.parameter([2, 4], np.float32)
    shifted = x + np.float32(1)
    last_row = ops.slice(shifted, *(np.array([n]) for n in (1, 2, 1, 0)))
    compiled = compile_graph([(shifted * last_row) - ops.exp(last_row), last_row], [x])
    a = np.arange(8, dtype=np.float32).reshape(2, 4) / 8
    results = compiled(a)
    np.testing.assert_allclose(results[0], (a + 1) * (a[1] + 1) - np.exp(a[1] + 1), rtol=1e-5)
    np.testing.assert_array_equal(results[1], a[1:] + 1)


def test_an_output_tensor_fed_back_as_the_input():
    x = ops.parameter([3, 3], np.float32)
    request = compile_graph([ops.transpose(x, np.array([1, 0]))], [x]).create_infer_request()
    a = np.arange(9, dtype=np.float32).reshape(3, 3)
    request.infer(a)
    request.set_input_tensor(request.get_output_tensor())
    request.infer()
    np.testing.assert_array_equal(request.get_output_tensor().data, a)
