"""Small ONNX models from ONNX's text syntax, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import assert_close, run_onnx, run_ort

_rng = np.random.default_rng(0)


def real(*shape, scale=1.0):
    return np.asarray(_rng.normal(0, scale, shape), np.float32)


def whole(dtype, *shape, low=None, high=None):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return np.asarray(_rng.integers(low, high, shape, endpoint=True), dtype)


def as_array(value):
    """Python's floats mean f32."""
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == float and array is not value else array


def make_model(body, feeds, constants=None, opset=18, functions="", shape_of=np.shape):
    """`body` is nodes. The values whose names start with y are the outputs."""
    imports = f'"": {opset}, "com.microsoft": 1, "local": 1, "never.used": 7'
    header = f"<ir_version: 10, opset_import: [{imports}]>"
    model = onnx.parser.parse_model(f"{header} test () => () {{ {body} }} {functions}")
    graph = model.graph
    for name, value in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(helper.make_tensor_value_info(name, element, shape_of(value)))
    for name, value in (constants or {}).items():
        graph.initializer.append(numpy_helper.from_array(as_array(value), name))
    for name in sorted(name for node in graph.node for name in node.output):
        if name.startswith("y"):
            graph.output.add(name=name)
    return model


def unknown_sizes(array):
    return [None] * array.ndim


def assert_matches_ort(body, feeds, constants=None, tolerance=2e-5, **options):
    """On static shapes and on unknown sizes. Returns ONNX Runtime's outputs."""
    feeds = {name: as_array(value) for name, value in feeds.items()}
    models = [
        make_model(body, feeds, constants, shape_of=shape_of, **options)
        for shape_of in (np.shape, unknown_sizes)
    ]
    expected = run_ort(models[1], feeds, optimize=False)
    for model in models:
        for got, reference in zip(run_onnx(model, feeds), expected, strict=True):
            assert got.dtype == reference.dtype
            assert_close(got, reference, tolerance)
    return expected
