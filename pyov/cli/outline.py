"""The ports, ops and weights that a file declares, for a model that the library cannot read.

The library has found the file well formed by then. Ops keep the file's own names.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import Type

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# By TensorProto.DataType.
_ONNX_TYPES = (
    "? f32 u8 i8 u16 i16 i32 i64 string boolean f16 f64 u32 u64 complex64 complex128 bf16 f8e4m3 "
    "f8e4m3fnuz f8e5m2 f8e5m2fnuz u4 i4 f4e2m1 f8e8m0 u2 i2"
)
_ONNX_CONTAINERS = {4: "sequence", 5: "map", 8: "sparse tensor", 9: "optional"}


@dataclass
class Outline:
    inputs: list[dict[str, str]] = field(default_factory=list)
    outputs: list[dict[str, str]] = field(default_factory=list)
    ops: Counter[str] = field(default_factory=Counter)
    weights: dict[str, Counter[str]] = field(default_factory=dict)

    def add_weights(self, type_name: str, size: int) -> None:
        self.weights.setdefault(type_name, Counter()).update(tensors=1, bytes=min(size, 2**63))


def port(name: str, type_name: str, shape: str) -> dict[str, str]:
    return {"name": name, "type": type_name, "shape": shape}


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at


class _Message:
    """A protobuf message: for each field's number, a list of integers or of bytes."""

    def __init__(self, data: memoryview) -> None:
        self.size = len(data)
        self.fields: defaultdict[int, list[Any]] = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            if key & 7 in (1, 5):  # reals, which say nothing here
                at += 8 if key & 7 == 1 else 4
                continue
            number, at = _varint(data, at)
            self.fields[key >> 3].append(data[at : at + number] if key & 7 else number)
            at += number if key & 7 else 0

    def messages(self, number: int) -> list[_Message]:
        return [_Message(data) for data in self.fields[number]]

    def message(self, number: int) -> _Message:
        return (self.messages(number) or [_Message(memoryview(b""))])[-1]

    def text(self, number: int) -> str:
        return str((self.fields[number] or [b""])[-1], "utf-8", "replace")

    def integers(self, number: int) -> Iterator[int]:
        for item in self.fields[number]:
            at = 0
            if isinstance(item, int):
                yield item
            while not isinstance(item, int) and at < len(item):
                packed, at = _varint(item, at)
                yield packed

    def type_name(self, number: int) -> str:
        return dict(enumerate(_ONNX_TYPES.split())).get(next(self.integers(number), 0), "?")


def _onnx_port(info: _Message) -> dict[str, str]:
    kind = info.message(2)
    for number, container in _ONNX_CONTAINERS.items():
        if kind.fields[number]:
            return port(info.text(1), container, "")
    tensor = kind.message(1)
    lengths = (next(dim.integers(1), None) for dim in tensor.message(2).messages(1))
    dims = ",".join("?" if n is None or n >= 2**63 else str(n) for n in lengths)
    return port(info.text(1), tensor.type_name(1), f"[{dims if tensor.fields[2] else '...'}]")


def _add_onnx_tensor(found: Outline, tensor: _Message) -> None:
    name = tensor.type_name(2)
    bits = getattr(Type, name).bitwidth if name != "string" and hasattr(Type, name) else 0
    found.add_weights(name, (math.prod(tensor.integers(1)) * bits + 7) // 8 or tensor.size)


def _add_onnx_graph(found: Outline, graph: _Message) -> None:
    for tensor in graph.messages(5):
        _add_onnx_tensor(found, tensor)
    for node in graph.messages(1):
        op = f"{node.text(7)}.{node.text(4)}".lstrip(".")
        if op != "Constant":
            found.ops[op] += 1
        for attribute in node.messages(5):
            for tensor in attribute.messages(5):
                _add_onnx_tensor(found, tensor)
            for body in attribute.messages(6):
                _add_onnx_graph(found, body)


def _of_onnx(path: Path) -> Outline:
    graph = _Message(memoryview(path.read_bytes())).message(7)
    weights = {tensor.text(8) for tensor in graph.messages(5)}
    inputs = [_onnx_port(info) for info in graph.messages(11) if info.text(1) not in weights]
    found = Outline(inputs, [_onnx_port(info) for info in graph.messages(12)])
    _add_onnx_graph(found, graph)
    return found


def _ir_port(layer: Element, element: Element) -> dict[str, str]:
    name = element.get("names", "").split(",")[0] or layer.get("name", "")
    precision = element.get("precision", "?").lower().replace("fp", "f")
    dims = ",".join((dim.text or "?").replace("-1", "?") for dim in element.findall("dim"))
    return port(name, "boolean" if precision == "bool" else precision, f"[{dims}]")


def _of_ir(path: Path) -> Outline:
    from xml.etree import ElementTree

    net, found = ElementTree.parse(path).getroot(), Outline()
    layers = {layer.get("id"): layer for layer in net.iterfind("layers/layer")}
    sources = {edge.get("to-layer"): edge for edge in net.iterfind("edges/edge")}
    for number, layer in layers.items():
        if layer.get("type") == "Parameter":
            found.inputs += (_ir_port(layer, each) for each in layer.iterfind("output/port"))
        elif layer.get("type") == "Result":
            edge = sources[number]
            source = layers[edge.get("from-layer")]
            ports = source.iterfind("output/port")
            found.outputs += (
                _ir_port(source, p) for p in ports if p.get("id") == edge.get("from-port")
            )
    for layer in net.iter("layer"):
        op = layer.get("type", "")
        if op == "Const":
            for data in layer.iterfind("data"):
                found.add_weights(data.get("element_type", "?"), int(data.get("size", 0)))
        elif op not in ("Parameter", "Result"):
            found.ops[op] += 1
    return found


READERS = {".onnx": _of_onnx, ".xml": _of_ir}
