"""Running one op in pyov, OpenVINO or ONNX Runtime.

Arrays are fed to the model when it runs. Lists, numbers and `Const` arrays are constants.
"""

from typing import NamedTuple

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support import op_model, run_op, run_ort

SIZES = [np.uint8, np.int16, np.float32, np.int64]


class Const(NamedTuple):
    array: np.ndarray


def f32(values):
    return Const(np.array(values, np.float32))


def noise(rng, shape, dtype=np.float32):
    if np.issubdtype(dtype, np.floating):
        return np.asarray(rng.standard_normal(shape), dtype)
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def same(got, expected):
    np.testing.assert_array_equal(got, np.asarray(expected), strict=True)


def _constant(value):
    return value.array if isinstance(value, Const) else np.array(value, np.int64)


def _fed(inputs):
    return [x for x in inputs if isinstance(x, np.ndarray)]


def _unless_single(outputs):
    return outputs[0] if len(outputs) == 1 else outputs


def _arguments(inputs):
    constants = [i for i, x in enumerate(inputs) if not isinstance(x, np.ndarray)]
    return [_constant(x) if i in constants else x for i, x in enumerate(inputs)], constants


def build(op, *inputs, **attrs):
    values, constants = _arguments(inputs)
    return op_model(op, *values, constants=constants, **attrs)[0]


def run(op, *inputs, threads=2, **attrs):
    values, constants = _arguments(inputs)
    config = {"INFERENCE_NUM_THREADS": threads}
    return _unless_single(run_op(op, *values, constants=constants, config=config, **attrs))


def run_openvino(op, *inputs, **attrs):
    ov = pytest.importorskip("openvino")
    from openvino import opset16
    from openvino.utils.node_factory import NodeFactory

    values, constants = _arguments(inputs)
    sources = [
        opset16.constant(x) if i in constants else opset16.parameter(list(x.shape), x.dtype.type)
        for i, x in enumerate(values)
    ]
    node = NodeFactory("opset16").create(op, sources, attrs)
    model = ov.Model(node.outputs(), [s for i, s in enumerate(sources) if i not in constants])
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = ov.Core().compile_model(model, "CPU", config)
    return _unless_single(list(compiled(_fed(inputs)).values()))


def onnx_model(op, *inputs, outputs=1, opset=20, **attrs):
    """The bytes of a model of one ONNX node, and its feed. None leaves an input out."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    given = {name: x for name, x in zip(names, inputs, strict=True) if name}
    feed = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attrs)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(_constant(x), n) for n, x in given.items() if n not in feed],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    return model.SerializeToString(), feed


def run_onnxruntime(op, *inputs, **attrs):
    return _unless_single(run_ort(*onnx_model(op, *inputs, **attrs)))
