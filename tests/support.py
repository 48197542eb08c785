"""Running single ops and ONNX models, in pyov and in its peers."""

import os

import numpy as np

import pyov
from pyov import opset13

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def op_model(name, *inputs, constants=(), shape_of=np.shape, **attrs):
    """A model of one op, and its feed. Inputs whose index is in `constants` are built in."""
    sources, parameters, feed = [], [], []
    for index, value in enumerate(inputs):
        tensor = value if isinstance(value, pyov.Tensor) else pyov.Tensor(np.asarray(value))
        if index in constants:
            sources.append(opset13.constant(tensor))
        else:
            shape = shape_of(np.broadcast_to(0, tuple(tensor.shape)))
            sources.append(opset13.parameter(shape, tensor.element_type, f"in{index}"))
            parameters.append(sources[-1])
            feed.append(tensor)
    return pyov.Model(opset13.node(name, sources, **attrs).outputs(), parameters), feed


def run_model(model, feed, config=None):
    """The outputs as a list, after checking them against the shapes that were inferred."""
    compiled = pyov.compile_model(model, "CPU", config)
    outputs = list(compiled(feed).values())
    for port, output in zip(compiled.outputs, outputs, strict=True):
        assert port.partial_shape.compatible(output.shape), f"{port} gave {output.shape}"
    return outputs


def run_op(name, *inputs, constants=(), config=None, dynamic=True, **attrs):
    """The outputs, as a list, of one op given by its OpenVINO name and attributes.

    With `dynamic`, it must give the same when built on unknown dimensions and on unknown ranks.
    """
    outputs = run_model(*op_model(name, *inputs, constants=constants, **attrs), config)
    for shape_of in (lambda x: [-1] * x.ndim, lambda x: "...") if dynamic else ():
        model, feed = op_model(name, *inputs, constants=constants, shape_of=shape_of, **attrs)
        for again, first in zip(run_model(model, feed, config), outputs, strict=True):
            assert_close(again, first, tolerance=1e-5)
    return outputs


def _serialized(model):
    return model.SerializeToString() if hasattr(model, "SerializeToString") else model


def run_onnx(model, feeds, config=None):
    """pyov's outputs, as a list, for a ModelProto, its bytes or a path."""
    return run_model(pyov.Core().read_model(_serialized(model)), feeds, config)


def run_ort(model, feeds, optimize=True):
    """ONNX Runtime's outputs for the same."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(_serialized(model), options).run(None, feeds)


def assert_close(actual, expected, tolerance=2e-4):
    """Equal shapes, and reals within `tolerance` of the largest finite magnitude; others exact."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def small_onnx(folder):
    """Writes model.onnx, which takes an f32 `x` of [batch,4] and gives `y` of [batch,2]."""
    from onnx import TensorProto, helper, numpy_helper

    weights = numpy_helper.from_array(np.arange(-4, 4, dtype=np.float32).reshape(4, 2) / 4, "w")
    nodes = [
        helper.make_node("Relu", ["x"], ["hidden"], "rectify"),
        helper.make_node("MatMul", ["hidden", "w"], ["y"], "project"),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 4])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 2])
    graph = helper.make_graph(nodes, "small", [x], [y], [weights])
    opsets = [helper.make_opsetid("", 17)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="tests")
    helper.set_model_props(model, {"labels": "no\nyes"})
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path
