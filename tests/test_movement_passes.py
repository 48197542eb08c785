"""The passes that drop or merge data movement: what is left to run, and that nothing changes."""

from collections import Counter

import numpy as np
import pytest
from single_op import noise, same
from support import run_model

import pyov
from pyov import opset13 as ops

FAR = 2**63 - 1


def remaining(make, *shapes, open_dims=True):
    """The ops of the compiled model, once its results are found to be those with no passes."""
    inputs = [ops.parameter([-1] * len(s) if open_dims else list(s)) for s in shapes]
    outputs = make(*inputs)
    model = pyov.Model(outputs if isinstance(outputs, list) else [outputs], inputs)
    feed = [noise(np.random.default_rng(i), s) for i, s in enumerate(shapes)]
    plain = run_model(model, feed, {"PYOV_OPTIMIZE": False})
    for got, expected in zip(run_model(model, feed), plain, strict=True):
        same(got, expected)
    nodes = pyov.compile_model(model).get_runtime_model().get_ops()
    names = Counter(node.get_type_name() for node in nodes)
    return {n: count for n, count in names.items() if n not in {"Parameter", "Constant", "Result"}}


def op(name, *inputs, **attrs):
    return ops.node(name, inputs, **attrs)


def test_equal_nodes_merge():
    def make(x, y):
        return [
            op("Tile", op("Add", x, y), [2, 1]),
            op("Tile", op("Add", y, x), [2, 1]),
            op("Tile", op("Add", x, y), [1, 2]),
            op("Concat", x, y, axis=0),
            op("Concat", x, y, axis=1),
            op("Concat", y, x, axis=0),
        ]

    assert remaining(make, (2, 3), (2, 3)) == {"Add": 1, "Tile": 2, "Concat": 3}


def test_constants_merge_by_their_bits():
    def make(x):
        return [op("Pad", x, [1], [0], np.float32(zero)) for zero in (0.0, -0.0, 0.0)]

    assert remaining(make, (2,)) == {"Pad": 2}


def test_random_nodes_stay_apart():
    draws = [op("RandomUniform", [50], 0.0, 1.0, output_type="f64") for _ in range(2)]
    assert not np.array_equal(*run_model(pyov.Model(draws, []), []))


@pytest.mark.parametrize(
    ("orders", "left"),
    [([[1, 2, 0], [2, 0, 1]], 0), ([[1, 2, 0]] * 3, 0), ([[1, 0, 2], [0, 2, 1], []], 1)],
)
def test_transposes_merge(orders, left):
    def make(x):
        for order in orders:
            x = op("Transpose", x, order)
        return op("Abs", x)

    assert remaining(make, (2, 3, 4)).get("Transpose", 0) == left


@pytest.mark.parametrize(("scale", "left"), [(np.float32(2), 0), (np.float32([1, 2]), 3)])
def test_transposes_cancel_around_elementwise_ops(scale, left):
    def make(x, y):
        total = op("Add", op("Transpose", x, [1, 2, 0]), op("Transpose", y, [1, 2, 0]))
        return op("Transpose", op("Multiply", total, scale), [2, 0, 1])

    assert remaining(make, (2, 3, 4), (2, 1, 4)).get("Transpose", 0) == left


def test_moves_that_change_nothing_go():
    def make(x):
        x = op("Slice", op("Identity", x), [0], [FAR], [1], [1])
        x = op("Tile", op("Pad", x, [0, 0], [0, 0]), [1, 1])
        x = op("Concat", np.zeros((0, 3), np.float32), x, axis=0)
        return op("Abs", x)

    assert remaining(make, (2, 3)) == {"Abs": 1}


def test_moves_that_keep_the_shape_but_not_the_order_stay():
    def make(x):
        x = op("Pad", op("Slice", x, [-1], [-FAR], [-1], [1]), [1, 0], [-1, 0])
        return op("Broadcast", x, [3, 3], [1, 0], mode="explicit")

    assert remaining(make, (3, 3), open_dims=False) == {"Slice": 1, "Pad": 1, "Broadcast": 1}


@pytest.mark.parametrize(("dims", "left"), [([4, -1], 1), ([0, -1], 2)])
def test_reshapes_merge_unless_a_dimension_is_copied(dims, left):
    def make(x):
        return op("Reshape", op("Reshape", x, [3, -1]), dims, special_zero=True)

    assert remaining(make, (2, 6)) == {"Reshape": left}


def test_broadcasts_are_delayed_or_dropped():
    def mask(x):
        return op("Abs", op("Broadcast", x, [50, 100]))

    assert "Broadcast" not in remaining(lambda x, y: mask(x) + y, (100,), (50, 1), open_dims=False)
    assert remaining(mask, (100,), open_dims=False) == {"Abs": 1, "Broadcast": 1}

    x, y = ops.parameter([-1]), ops.parameter([-1, -1])
    compiled = pyov.compile_model(pyov.Model([mask(x) + y], [x, y]), "CPU", {"PERF_COUNT": True})
    request = compiled.create_infer_request()
    feed = [np.full(100, -1, np.float32), np.ones((50, 1), np.float32)]
    same(request.infer(feed)[0], np.full((50, 100), 2, np.float32))
    assert "Broadcast" not in [step.node_type for step in request.profiling_info]
