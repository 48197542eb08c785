"""Loops, vision builders, the other opset modules and bounded outputs, beside OpenVINO."""

import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from support import assert_close

import pyov

openvino = pytest.importorskip("openvino")

RNG = np.random.default_rng(0)
F, L = np.float32, np.int64


def real(*shape):
    return RNG.uniform(0.1, 0.9, shape).astype(F)


def opset(ov, number=13):
    return importlib.import_module(f"{ov.__name__}.opset{number}")


def agree(make, x):
    """`make(ov, parameter)` gives ports, which must compute the same in both packages."""
    runs = []
    for ov in (pyov, openvino):
        parameter = opset(ov).parameter(list(x.shape), x.dtype)
        model = ov.Model(make(ov, parameter), [parameter])
        runs.append(ov.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x))
    for ours, theirs in zip(*(run.to_tuple() for run in runs), strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs)


ROWS, IMAGE = real(5, 4), real(1, 12, 6, 6)
SSD = {"keep_top_k": [3], "nms_threshold": 0.5, "normalized": True, "top_k": 4}
PRIORS = np.stack([np.cumsum(real(4, 4) / 4, 1).ravel(), np.full(16, 0.1, F)])[None]
BOXES = {"offset": 0.5, "variance": [0.1, 0.1, 0.2, 0.2], "clip": False, "step": 8.0}
CASES = [
    (1, "max_pool", IMAGE, [2, 2], [0, 0], [0, 0], [2, 2]),
    (1, "broadcast", ROWS, L([2, 5, 4])),
    (8, "interpolate", IMAGE, L([9, 4]), {"axes": [2, 3], "mode": "linear"}),
    (9, "interpolate", IMAGE, L([9, 4]), {"axes": [2, 3], "mode": "nearest"}),
    (10, "interpolate", IMAGE, L([1, 12, 9, 4]), F([1, 1, 1, 1]), "nearest", "sizes"),
    (11, "range", np.array(2, np.int32), np.int32(11), np.int32(3)),
    (13, "nv12_to_rgb", real(1, 6, 4, 1) * 255),
    (13, "nv12_to_bgr", real(1, 4, 4, 1) * 255, real(1, 2, 2, 2) * 255),
    (13, "i420_to_rgb", real(1, 6, 4, 1) * 255),
    (13, "i420_to_bgr", real(1, 4, 4, 1) * 255, real(1, 2, 2, 1) * 255, real(1, 2, 2, 1) * 255),
    (13, "region_yolo", IMAGE, 4, 1, 2, False, [0, 1], 1, 3),
    (13, "detection_output", real(1, 16) / 9, real(1, 8), PRIORS, SSD),
    (15, "bitwise_left_shift", np.int32([1, 5]), np.int32([3, 1])),
    (15, "bitwise_right_shift", np.int32([64, 5]), np.int32([3, 1])),
    (15, "col2im", real(1, 8, 9), L([4, 4]), L([2, 2])),
    (15, "embedding_bag_offsets", ROWS, L([0, 2, 3, 4]), L([0, 2, 2])),
    (15, "embedding_bag_packed", ROWS, L([[0, 2], [3, 4]]), None, "mean"),
    (15, "scatter_nd_update", ROWS, L([[1], [1]]), real(2, 4), "sum"),
    (15, "search_sorted", np.sort(real(9)), real(4), True),
    (15, "slice_scatter", ROWS, real(2, 4), L([1]), L([5]), L([2]), L([0])),
    (15, "squeeze", IMAGE, L([0])),
    (15, "stft", real(32), real(8), L(8), L(4), False),
    (16, "identity", ROWS),
    (16, "istft", real(5, 7, 2), real(8), L(8), L(4), True, False),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[1]}{case[0]}")
def test_builds_what_openvino_builds(case):
    number, name, x, *rest = case

    def make(ov, parameter):
        ops = opset(ov, number)
        args = [ops.constant(a) if isinstance(a, np.ndarray | np.generic) else a for a in rest]
        return getattr(ops, name)(parameter, *args).outputs()

    agree(make, x)
    ours, theirs = (inspect.signature(getattr(opset(ov, number), name)) for ov in (pyov, openvino))
    assert list(ours.parameters)[:5] == list(theirs.parameters)[:5]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("prior_box", {"min_size": [4.0]}),
        ("prior_box_clustered", {"width": [4.0], "height": [2.0]}),
    ],
)
def test_prior_boxes(name, sizes):
    def make(ov, x):
        ops = opset(ov)
        grid, image = ops.constant(L([2, 3])), ops.constant(L([16, 24]))
        return [ops.add(getattr(ops, name)(grid, image, BOXES | sizes), x).output(0)]

    agree(make, real(1))


@pytest.mark.parametrize("slicing", [(0, 1, 1, -1, 1), (-1, -1, 1, 0, 1), (0, 2, 2, -1, 1)])
def test_tensor_iterator(slicing):
    def make(ov, x):
        ops, shape = opset(ov), [2, slicing[2], 3]
        part, state, scale = (ops.parameter(s, F) for s in (shape, shape, [3]))
        total = ops.add(ops.multiply(part, scale), state)
        shown = ops.tanh(total)
        steps = ops.tensor_iterator()
        steps.set_body(ov.Model([total, shown], [part, state, scale]))
        steps.set_sliced_input(part, x.output(0), *slicing)
        steps.set_merged_input(state, ops.constant(np.ones(shape, F)).output(0), total.output(0))
        steps.set_invariant_input(scale, ops.constant(F([1, -2, 0.5])).output(0))
        return [
            steps.get_concatenated_slices(shown.output(0), *slicing),
            steps.get_iter_value(total.output(0), -1),
            steps.get_iter_value(shown.output(0), -1),
        ]

    agree(make, real(2, 6, 3))


@pytest.mark.parametrize("trips", [3, -1])
def test_loop(trips):
    def make(ov, x):
        ops = opset(ov)
        count, state = ops.parameter([], L), ops.parameter([5, 4], F)
        total = ops.add(state, ops.convert(count, F))
        goes_on = ops.less(count, ops.constant(L(5)))
        steps = ops.loop(ops.constant(L(trips)), ops.constant(np.array(True)))
        steps.set_function(ov.Model([total, goes_on], [count, state]))
        steps.set_special_body_ports([0, 1])
        steps.set_merged_input(state, x.output(0), total.output(0))
        return [steps.get_iter_value(total.output(0), -1)]

    agree(make, ROWS)


def test_bounds_reach_the_outputs(tmp_path):
    def bounds(ov):
        ops = opset(ov)
        x = ops.parameter(ov.PartialShape("[1..8,3,16..64,32..]"), F, name="x")
        y = ops.convolution(ops.relu(x), real(4, 3, 3, 3), [2, 2], [0, 0], [0, 0], [1, 1])
        rows = ops.concat([ops.gather(ops.shape_of(x), L([0]), L(0)), ops.constant(L([7]))], 0)
        model = ov.Model([y, ops.concat([x, x], 0), ops.broadcast(F(1), rows)], [x])
        ov.save_model(model, tmp_path / "model.xml")
        read = ov.Core().read_model(tmp_path / "model.xml")
        seen = [
            str(p.partial_shape)
            for m in (model, read, ov.compile_model(read, "CPU"))
            for p in m.outputs
        ]
        for each in (model, read):
            each.reshape("[..4,3,20,9..]")
            seen += [str(port.partial_shape) for port in each.outputs]
        return seen

    assert bounds(pyov) == bounds(openvino)


def test_a_dimension_that_may_shrink_stays_open():
    ops = pyov.opset13
    a, b = ops.parameter([(5, 9)]), ops.parameter([(1, 3)])
    difference = ops.broadcast(F(0), ops.shape_of(a) - ops.shape_of(b))
    model = pyov.Model([difference, ops.relu(b)], [a, b])
    assert [str(port.partial_shape) for port in model.outputs] == ["[?]", "[1..3]"]


def test_the_older_module_names():
    program = """
from pyov.runtime import Core, Model, opset8
from pyov.runtime.opset10 import relu
import pyov.runtime.opset13 as ops
from pyov.runtime.op import Parameter
from pyov.op import loop
x = opset8.parameter([2])
assert isinstance(x, Parameter) and loop is ops.loop
print(Core().compile_model(Model([relu(x)], [x]))([-1, 2])[0])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[0. 2.]\n"


def test_builders_take_keywords_and_refuse_unknown_ones():
    x = pyov.opset13.parameter([2, 3])
    made = pyov.opset13.clamp(max_value=2, data=x, min_value=-1, name="kept")
    assert (made.friendly_name, made.get_attributes()) == ("kept", {"min": -1, "max": 2})
    with pytest.raises(TypeError, match=r"Softmax\(data, axis, name=None\).*'axes'"):
        pyov.opset13.softmax(x, 1, axes=1)
