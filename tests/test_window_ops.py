"""What OpenVINO's convolutions and pools have and ONNX's lack, against OpenVINO and NumPy."""

import numpy as np
import pytest
from single_op import run_openvino
from support import assert_close, run_op
from window_reference import convolve

from pyov.errors import OVError

PLAIN = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, dtype=np.float32)


def check(op, x, *constants, **attrs):
    """`constants` are lists of integers, or weights."""
    expected = run_openvino(op, x, *constants, **attrs)
    actual = run_op(op, x, *constants, constants=range(1, 3), **attrs)
    for ours, theirs in zip(actual, expected if len(actual) > 1 else [expected], strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs, 1e-5)


@pytest.mark.parametrize("rule", ["explicit", "same_upper", "same_lower", "valid"])
@pytest.mark.parametrize("lengths", [None, [10, 17], [9, 16]])
@pytest.mark.parametrize("op", ["ConvolutionBackpropData", "GroupConvolutionBackpropData"])
def test_transposed_output_shapes(op, lengths, rule):
    x, w = normal(1, 4, 5, 6), normal(4, 3, 3, 4)
    w = w.reshape(2, 2, 3, 3, 4) if op.startswith("Group") else w
    attrs = PLAIN | {"strides": [2, 3], "auto_pad": rule, "output_padding": [0, 0]}
    if rule == "explicit":
        attrs |= {"pads_begin": [1, 0], "pads_end": [0, 2]}
    check(op, x, w, *([lengths] if lengths else []), **attrs)


@pytest.mark.parametrize("rounding", ["floor", "ceil", "ceil_torch"])
@pytest.mark.parametrize("rule", ["explicit", "same_upper", "same_lower", "valid"])
def test_pool_rounding_and_padding(rounding, rule):
    attrs = PLAIN | {"kernel": [3, 2], "strides": [2, 2], "rounding_type": rounding}
    attrs |= {"auto_pad": rule, "pads_begin": [1, 0], "pads_end": [1, 0]}
    x = normal(2, 3, 8, 7)
    check("MaxPool", x, **attrs)
    # With ceil_torch, OpenVINO counts the overhang as padding, where PyTorch and ONNX do not.
    for excluded in (True, rounding == "ceil_torch"):
        check("AvgPool", x, **attrs, **{"exclude-pad": excluded})


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_max_pool_indices_start_at_an_axis(axis):
    x = normal(2, 3, 6, 7)
    attrs = PLAIN | {"kernel": [2, 3], "index_element_type": "i32"}
    _, whole = run_op("MaxPool", x, **attrs)
    values, indices = run_op("MaxPool", x, axis=axis, **attrs)
    np.testing.assert_array_equal(x.flat[whole], values)
    np.testing.assert_array_equal(indices, whole % int(np.prod(x.shape[axis:])), strict=True)


@pytest.mark.parametrize("lengths", [[1, 1], [3, 4], [4, 5], [7, 9], [5], [2, 1, 3]])
@pytest.mark.parametrize("op", ["AdaptiveAvgPool", "AdaptiveMaxPool"])
def test_adaptive_pools(op, lengths):
    attrs = {"index_element_type": "i32"} if "Max" in op else {}
    check(op, normal(2, 5, *[6, 8, 7][: len(lengths)]), lengths, **attrs)


def test_negative_padding_crops():
    x, w = normal(1, 3, 9, 9), normal(4, 3, 3, 3)
    attrs = PLAIN | {"pads_begin": [-1, 1], "pads_end": [0, -2]}
    expected = convolve(x[:, :, 1:, :-2], w, pads=[0, 1, 0, 0])
    assert_close(run_op("Convolution", x, w, **attrs)[0], expected, 1e-5)


def test_integers_are_exact():
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-5000, 5000, shape, np.int32) for shape in [(1, 3, 6, 6), (2, 3, 3, 3)])
    np.testing.assert_array_equal(run_op("Convolution", x, w, **PLAIN)[0], convolve(x, w))


def test_an_image_of_padding_alone():
    attrs = PLAIN | {"pads_begin": [2, 2], "pads_end": [2, 2]}
    x = np.zeros((1, 3, 0, 0), np.float32)
    (y,) = run_op("Convolution", x, normal(4, 3, 3, 3), **attrs)
    np.testing.assert_array_equal(y, np.zeros((1, 4, 2, 2)))
    assert (run_op("MaxPool", x, kernel=[3, 3], **attrs)[0] == -np.inf).all()


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("Convolution", {"strides": [0, 1]}, "strides holds 0"),
        ("Convolution", {"dilations": [1]}, "dilations has 1 entries, expected 2"),
        ("Convolution", {"pads_end": [2**40, 0]}, "pads_end holds"),
        ("GroupConvolution", {}, "same 1 to 3 spatial axes"),
        ("ConvolutionBackpropData", {"pads_begin": [9, 0]}, "padding removes 9 of 7"),
        ("MaxPool", {"kernel": [2]}, "kernel has 1 axes"),
        ("MaxPool", {"kernel": [2, 0]}, "kernel has a length of 0"),
        ("MaxPool", {"kernel": [2, 2], "index_element_type": "f32"}, "expected i32 or i64"),
        ("AvgPool", {"kernel": [2, 2], "pads_begin": [-1, 0]}, "pads_begin holds -1"),
    ],
)
def test_bad_attributes_are_refused(op, attrs, message):
    weights = [] if op.endswith("Pool") else [normal(3, 3, 3, 3)]
    with pytest.raises(OVError, match=message):
        run_op(op, normal(1, 3, 5, 5), *weights, **attrs)
