"""A workload's graph as text, with the shapes that it really runs on, and its multiply-adds.

`python -m benchmarks.describe [ROW...]` fills the cache: models, graphs/ROW.txt, inputs/ROW.npz.
"""

import json
import math
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from . import models
from .workloads import BY_NAME, Workload

Shape = list[int]


@dataclass
class _Executed:
    """A node that ran, with the type and shape of its results."""

    node: onnx.NodeProto
    depth: int
    results: list[tuple[str, Shape]]


def _walk(graph: onnx.GraphProto, depth: int = 0) -> Iterator[tuple[onnx.GraphProto, int, Any]]:
    for node in graph.node:
        yield graph, depth, node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _walk(attribute.g, depth + 1)


class Trace:
    """One run of a workload, as ONNX Runtime's profiler saw it with its optimiser off."""

    def __init__(self, workload: Workload) -> None:
        self.model = onnx.load(workload.path)
        self.feed = workload.feeds(1)[0]
        self.constants = {tensor.name: tensor for tensor in self.model.graph.initializer}
        nodes = list(_walk(self.model.graph))
        for index, (graph, depth, node) in enumerate(nodes):
            node.name = f"n{index}"
            if depth:
                self.constants.update((tensor.name, tensor) for tensor in graph.initializer)
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                self.constants[node.output[0]] = node.attribute[0].t
        results = self._profile()
        self.executed = [_Executed(n, d, results[n.name]) for _, d, n in nodes if n.name in results]
        self.shapes = {name: list(tensor.dims) for name, tensor in self.constants.items()}
        self.shapes.update((name, list(array.shape)) for name, array in self.feed.items())
        for step in self.executed:
            shapes = (shape for _, shape in step.results)
            self.shapes.update(zip(filter(None, step.node.output), shapes, strict=False))

    def _profile(self) -> dict[str, list[tuple[str, Shape]]]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_profiling = True
        with tempfile.TemporaryDirectory() as scratch:
            options.profile_file_prefix = f"{scratch}/profile"
            session = onnxruntime.InferenceSession(self.model.SerializeToString(), options)
            session.run(None, self.feed)
            events = json.loads(Path(session.end_profiling()).read_text())
        return {
            event["name"].removesuffix("_kernel_time"): [
                next(iter(result.items())) for result in event["args"]["output_type_shape"]
            ]
            for event in events
            if event["name"].endswith("_kernel_time")
        }

    def multiply_adds(self, node: onnx.NodeProto) -> int:
        def size(name: str, first_axis: int = 0) -> int:
            return math.prod(self.shapes[name][first_axis:])

        match node.op_type:
            case "MatMul" | "MatMulInteger":
                return size(node.output[0]) * size(node.input[0], -1)
            case "Gemm":
                return size(node.input[0]) * size(node.output[0], -1)
            case "Conv" | "ConvInteger":
                return size(node.output[0]) * size(node.input[1], 1)
            case "ConvTranspose":
                return size(node.input[0]) * size(node.input[1], 1)
            case "LSTM" | "GRU" | "RNN":
                steps = size(node.input[0]) // size(node.input[0], -1)
                return steps * (size(node.input[1]) + size(node.input[2]))
        return 0

    def total_multiply_adds(self) -> int:
        return sum(self.multiply_adds(step.node) for step in self.executed)

    def text(self) -> str:
        counts = Counter(step.node.op_type for step in self.executed)
        opsets = {entry.domain or "onnx": entry.version for entry in self.model.opset_import}
        lines = [
            f"{self.model.producer_name} {opsets}; {self.total_multiply_adds():,} multiply-adds",
            "ops that ran: " + ", ".join(f"{op} {count}" for op, count in counts.most_common()),
            *(f"input {name}: {a.dtype}{list(a.shape)}" for name, a in self.feed.items()),
        ]
        labels: dict[str, str] = {}
        for step in self.executed:
            node = step.node
            for name in node.output:
                labels.setdefault(name, f"%{len(labels)}")
            operands = [labels.get(name) or self._constant(name) for name in node.input]
            operands += [f"{a.name}={_attribute(a)}" for a in node.attribute]
            results = " ".join(f"{kind}{shape}" for kind, shape in step.results)
            work = self.multiply_adds(node)
            lines.append(
                f"{'  ' * step.depth}{','.join(labels[name] for name in node.output)} = "
                f"{node.op_type}({' '.join(operands)}) {results}".replace(", ", ",")
                + (f"  # {work / 1e6:.3g}M" if work else "")
            )
        lines += [f"output {o.name} = {labels.get(o.name)}" for o in self.model.graph.output]
        return "\n".join(lines) + "\n"

    def _constant(self, name: str) -> str:
        return _tensor(self.constants[name]) if name in self.constants else name or "-"


def _tensor(tensor: onnx.TensorProto) -> str:
    if math.prod(tensor.dims) > 8:
        return f"const:{onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)}{list(tensor.dims)}"
    return np.array2string(onnx.numpy_helper.to_array(tensor), separator=",").replace("\n", "")


def _attribute(attribute: onnx.AttributeProto) -> str:
    if attribute.HasField("g"):
        return "{...}"
    if attribute.HasField("t"):
        return _tensor(attribute.t)
    if attribute.HasField("f"):
        return f"{attribute.f:g}"
    value = onnx.helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else str(value)


def main(names: list[str]) -> None:
    for part in ("graphs", "inputs"):
        (models.folder() / part).mkdir(parents=True, exist_ok=True)
    for name in names or BY_NAME:
        trace = Trace(BY_NAME[name])
        (models.folder() / "graphs" / f"{name}.txt").write_text(trace.text())
        arrays: dict[str, Any] = trace.feed
        np.savez(models.folder() / "inputs" / f"{name}.npz", **arrays)
        print(f"{name}: {BY_NAME[name].file}, {trace.total_multiply_adds():,} multiply-adds")


if __name__ == "__main__":
    main(sys.argv[1:])
