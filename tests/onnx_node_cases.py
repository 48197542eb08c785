"""Runs ONNX's own node tests, and judges each as passed, refused or wrong."""

import warnings

import numpy as np
import onnx
import pyov
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from pyov.errors import UnsupportedError

# The expected outputs of these come from NumPy's generator, which ONNX does not prescribe.
RANDOM_OPS = {"Bernoulli", "RandomUniformLike"}
# The references round after every step in these types, so they are a few units off themselves.
COARSE_TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2}


def collect():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def as_array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else np.asarray(data)


def is_random(model, feeds):
    return any(
        node.op_type in RANDOM_OPS
        or (node.op_type == "Dropout" and len(node.input) == 3 and feeds[node.input[1]] != 0)
        for node in model.graph.node
    )


def compare(case, got, expected, random):
    assert got.shape == expected.shape, f"shape {got.shape}, expected {expected.shape}"
    if expected.dtype.isbuiltin == 1:
        assert got.dtype == expected.dtype, f"type {got.dtype}, expected {expected.dtype}"
    if random:
        return
    if got.dtype.kind in "iub":
        np.testing.assert_array_equal(got, expected.astype(got.dtype))
        return
    coarse = COARSE_TOLERANCE.get(expected.dtype.name, 0)
    with np.errstate(invalid="ignore"):
        got, expected = got.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        got, expected, rtol=max(case.rtol, coarse), atol=case.atol + coarse * min(largest, 1) / 4
    )


def judge(case, core, config=None):
    """Returns ("passed", ""), ("refused", why) or ("wrong", how)."""
    try:
        compiled = core.compile_model(
            core.read_model(case.model.SerializeToString()), "CPU", config
        )
    except UnsupportedError as error:
        return "refused", str(error)
    except pyov.OVError as error:
        return "wrong", str(error)
    try:
        for inputs, outputs in case.data_sets:
            names = [port.name for port in case.model.graph.input]
            feeds = dict(zip(names, map(as_array, inputs), strict=True))
            results = compiled(feeds).to_tuple()
            for got, expected in zip(results, outputs, strict=True):
                compare(case, got, as_array(expected), is_random(case.model, feeds))
    except (AssertionError, pyov.OVError) as error:
        return "wrong", str(error)
    return "passed", ""
