"""Writes the model that test_formats.c saves, exports and reads back."""

import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

describe, node, REAL = helper.make_tensor_value_info, helper.make_node, TensorProto.FLOAT


def branch(op):
    return helper.make_graph([node(op, ["a"], [op])], op, [], [describe(op, REAL, [1, 1, 8])])


body = helper.make_graph(
    [
        node("If", ["go"], ["b"], then_branch=branch("Neg"), else_branch=branch("Abs")),
        node("Identity", ["go"], ["again"]),
        node("Relu", ["b"], ["part"]),
    ],
    "body",
    [
        describe("i", TensorProto.INT64, []),
        describe("go", TensorProto.BOOL, []),
        describe("a", REAL, [1, 1, 8]),
    ],
    [
        describe("again", TensorProto.BOOL, []),
        describe("b", REAL, [1, 1, 8]),
        describe("part", REAL, [1, 1, 8]),
    ],
)
rng = np.random.default_rng(0)
constants = {
    "w": rng.integers(-8, 8, (1, 32, 140)).astype(np.float32) / 64,
    "r": rng.integers(-8, 8, (1, 32, 8)).astype(np.float32) / 64,
    "trips": np.array(2),
}
graph = helper.make_graph(
    [
        node("LSTM", ["x", "w", "r"], ["", "h"], hidden_size=8),
        node("Loop", ["trips", "", "h"], ["last", "y"], body=body),
    ],
    "formats",
    [describe("x", REAL, [3, 1, 140])],
    [describe("y", REAL, None)],
    [numpy_helper.from_array(array, name) for name, array in constants.items()],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
helper.set_model_props(model, {"purpose": "a test"})
(Path(sys.argv[1]) / "model.onnx").write_bytes(model.SerializeToString())
