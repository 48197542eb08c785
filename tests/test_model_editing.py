"""The less common ways to inspect and edit a model, each done to pyov and to OpenVINO."""

import importlib

import numpy as np
import pytest

import pyov

openvino = pytest.importorskip("openvino")

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def build(ov):
    ops = importlib.import_module(f"{ov.__name__}.opset13")
    x, y = (ops.parameter([2, 3], np.float32, name=name) for name in "xy")
    total = ops.add(ops.relu(x), y)
    return ops, ov.Model([total, ops.multiply(total, np.float32([1.5, 2, 3]))], [x, y]), total


def run(ov, model, *inputs):
    compiled = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return [array.tolist() for array in compiled(list(inputs)).values()]


def inspect_nodes(ov):
    ops, model, total = build(ov)
    stray = ops.parameter([1], np.float32)
    return (
        total.get_input_element_type(1).get_bitwidth(),
        list(total.get_input_shape(0)),
        total.get_input_partial_shape(1).get_dimension(1).get_min_length(),
        [model.get_parameter_index(p) for p in (*model.get_parameters(), stray)],
        model.get_output_op(1).get_type_name(),
        model.input(1).get_any_name(),
        ops.constant(np.int32([3, -4])).get_value_strings(),
        set(ov.Core().query_model(model, "CPU").values()),
    )


def replace_a_parameter(ov):
    ops, model, _ = build(ov)
    model.replace_parameter(1, ops.parameter([3], np.float32, name="row"))
    model.validate_nodes_and_infer_types()
    return model.input(1).any_name, run(ov, model, X, X[0])


def exchange_parameters(ov):
    ops, model, total = build(ov)
    z = ops.parameter([2, 1], np.float32, name="z")
    total.input(1).replace_source_output(z.output(0))
    model.remove_parameter(model.get_parameters()[1])
    model.add_parameters([z])
    model.remove_result(model.get_results()[0])
    model.validate_nodes_and_infer_types()
    return run(ov, model, X, X[:, :1].copy())


def bind_several_tensors(ov):
    request = ov.Core().compile_model(build(ov)[1], "CPU").create_infer_request()
    outputs = {index: ov.Tensor(ov.Type.f32, [2, 3]) for index in (0, 1)}
    request.set_tensors({"x": ov.Tensor(X), "y": ov.Tensor(-X)})
    request.set_output_tensors(outputs)
    request.infer()
    return [tensor.data.tolist() for tensor in outputs.values()]


@pytest.mark.parametrize(
    "use", [inspect_nodes, replace_a_parameter, exchange_parameters, bind_several_tensors]
)
def test_agrees_with_openvino(use):
    assert use(pyov) == use(openvino)
