"""Writes the two ops of a small loom: leaf(i64) -> f32[4], and cell(f32[4], f32[4]) -> f32[4]."""

import sys
from pathlib import Path

import onnx
from onnx import parser

MODELS = {
    "leaf": """leaf (int64[N] word) => (float[N,4] state)
        <float[3,4] table = {1,2,3,4, 10,20,30,40, 100,200,300,400}> {
        state = Gather(table, word)
    }""",
    "cell": """cell (float[N,4] left, float[N,4] right) => (float[N,4] state) <float two = {2}> {
        doubled = Mul(left, two)
        state = Add(doubled, right)
    }""",
    "negate": "negate (float[N,L] x) => (float[N,L] y) { y = Neg(x) }",
}


def write(folder):
    for name, text in MODELS.items():
        model = parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)
        onnx.save(model, Path(folder, f"{name}.onnx"))


if __name__ == "__main__":
    write(sys.argv[1])
