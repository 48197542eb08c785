"""Runs pyov's command in a folder that holds a small model.onnx."""

import json
import shlex

import numpy as np
import onnx
import pytest

from pyov.cli import main

WEIGHTS = np.float32([[1, 0, -1], [2, 1, 0], [0, -3, 1], [-2, 2, 0.5]])


def save_onnx(path, graph, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in constants.items())
    onnx.save(model, path)


class CommandLine:
    def __init__(self, folder, monkeypatch, capture):
        monkeypatch.chdir(folder)
        graph = "(float[N, 4] x) => (float[N, 3] y) { p = MatMul(x, w) y = Relu(p) }"
        save_onnx("model.onnx", graph, w=WEIGHTS)
        self._capture = capture

    def status(self, line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        self.out, self.err = self._capture.readouterr()
        return status

    def __call__(self, line):
        assert self.status(line) == 0, self.err
        return self.out

    def json(self, line):
        return json.loads(self(f"{line} --json"), parse_constant=pytest.fail)

    def mistake(self, line):
        assert self.status(line) in (1, 2)
        assert self.err.startswith("pyov: ")
        assert self.err.count("\n") == 1
        return self.err
