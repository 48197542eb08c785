"""Runs ONNX's own node tests, as they are and in other forms, and judges each."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import pyov
from pyov.errors import UnsupportedError

# The expected outputs of these come from NumPy's generator, which ONNX does not prescribe.
RANDOM_OPS = {"Bernoulli", "RandomUniformLike"}
# A few units in the last place of the largest element, or of 1 if that is larger. The references
# round the narrow types after every step, and ask for exact zeros where sums cancel.
ROUNDING = {"float64": 1e-15, "float32": 5e-7, "float16": 2e-3, "bfloat16": 1.6e-2}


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
    """Whether it is within ONNX's own tolerance. Raises if it is off by more than rounding."""
    assert got.shape == expected.shape, f"shape {got.shape}, expected {expected.shape}"
    if expected.dtype.isbuiltin == 1:
        assert got.dtype == expected.dtype, f"type {got.dtype}, expected {expected.dtype}"
    if random:
        return np.array_equal(got, expected)
    if got.dtype.kind in "iub":
        np.testing.assert_array_equal(got, expected.astype(got.dtype))
        return True
    rounding = ROUNDING.get(expected.dtype.name, 0)
    with np.errstate(invalid="ignore"):
        got, expected = got.astype(np.float64), expected.astype(np.float64)
    if np.allclose(got, expected, case.rtol, case.atol, equal_nan=True):
        return True
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(got, expected, case.rtol, case.atol + rounding * largest)
    return False


def _copy(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    return model


def as_given(core, model, feeds):
    return core.compile_model(core.read_model(model.SerializeToString()))


def without_passes(core, model, feeds):
    read = core.read_model(model.SerializeToString())
    return core.compile_model(read, "CPU", {"PYOV_OPTIMIZE": False})


def with_unknown_sizes(core, model, feeds):
    for port in model.graph.input:
        for dim in port.type.tensor_type.shape.dim:
            dim.dim_param = "n"
    return as_given(core, model, feeds)


def with_unknown_ranks(core, model, feeds):
    for port in model.graph.input:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return as_given(core, model, feeds)


def with_weights(core, model, feeds):
    """Every input but the first becomes an initializer."""
    for port in model.graph.input[1:]:
        if port.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(feeds[port.name], port.name))
    return as_given(core, model, feeds)


def through_ir(core, model, feeds):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.xml")
        pyov.save_model(core.read_model(model.SerializeToString()), path, compress_to_fp16=False)
        return core.compile_model(core.read_model(path))


def judge(case, core, form=as_given):
    """Gives "passed", "close", "refused" or "wrong", and the reason for the last two."""
    verdict = "passed"
    ports = case.model.graph.input
    for inputs, outputs in case.data_sets:
        feeds = {
            port.name: as_array(data)
            for port, data in zip(ports, inputs, strict=True)
            if port.type.HasField("tensor_type")
        }
        compiled = None
        try:
            compiled = form(core, _copy(case), feeds)
            results = compiled({port.any_name: feeds[port.any_name] for port in compiled.inputs})
            for got, expected in zip(results.values(), outputs, strict=True):
                if not compare(case, got, as_array(expected), is_random(case.model, feeds)):
                    verdict = "close"
        except (AssertionError, pyov.OVError) as error:
            refused = compiled is None and isinstance(error, UnsupportedError)
            return "refused" if refused else "wrong", str(error)
    return verdict, ""
