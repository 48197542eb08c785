"""Writes the small models that the programs on the public API read."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

MODELS = {
    "affine": """affine (float[N,4] x) => (float[N,4] y) <float two = {2}, float one = {1}> {
        doubled = Mul(x, two)
        y = Add(doubled, one)
    }""",
    "pair": """pair (float[2,3] a, float[2,3] b) => (float[2,3] sum, float[2,3] difference) {
        sum = Add(a, b)
        difference = Sub(a, b)
    }""",
    "open_pair": "open_pair (float[N] a, float[M] b) => (float[K] sum) { sum = Add(a, b) }",
    "image": "image (float[1,3,4,6] x) => (float[1,3,4,6] y) { y = Abs(x) }",
    "scalar": "scalar (float x) => (float y) { y = Neg(x) }",
}
SLOW_LAYERS, SLOW_WIDTH = 40, 256


def parse(text):
    return parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)


def slow_model():
    """Gives its non-negative input back, after as much work as the number of rows asks for."""
    layers = "\n".join(f"m{i} = MatMul(h{i}, w)\nh{i + 1} = Relu(m{i})" for i in range(SLOW_LAYERS))
    rows = f"float[N,{SLOW_WIDTH}]"
    model = parse(f"slow ({rows} h0) => ({rows} h{SLOW_LAYERS}) {{ {layers} }}")
    model.graph.initializer.append(numpy_helper.from_array(np.eye(SLOW_WIDTH, dtype="f"), "w"))
    return model


def write(folder):
    models = {name: parse(text) for name, text in MODELS.items()}
    for name, model in {**models, "slow": slow_model()}.items():
        onnx.save(model, Path(folder, f"{name}.onnx"))
    onnx.save(models["affine"], Path(folder, "mod\u00e8le-\u6a21\U0001f600.onnx"))


if __name__ == "__main__":
    write(sys.argv[1])
