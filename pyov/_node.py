"""Nodes, which can be built one at a time, shared between models and edited.

The graphs of the C library never change. So each node here points at a C node that holds its op,
attributes and inferred shapes: at first in a graph of its own, on stand-ins for its inputs. A model
copies its nodes into one graph, and does so again after an edit.

Nodes refer strongly only to their inputs, so that weights are freed without the cycle collector.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from ._attributes import attributes_of, attributes_to_c
from ._capi import CData, create, decode, encode, fetch, ffi, lib
from ._ports import ConstOutput, Input, Operand, Output
from ._shapes import PartialShape, Shape
from ._types import TYPES, Type
from .errors import InvalidArgumentError, OutOfBoundsError

_clock = itertools.count(1)


class DiscreteTypeInfo(NamedTuple):
    name: str
    version_id: str


def new_builder(name: str = "") -> CData:
    return create("pyov_builder_t", lib.pyov_builder_create, lib.pyov_builder_free, encode(name))


def describe_value(value: CData) -> tuple[Type, PartialShape]:
    info = fetch("pyov_value_info_t", lib.pyov_value_get_info, value)
    dims = "..." if info.rank < 0 else ffi.unpack(info.dims, info.rank)
    return TYPES[info.type], PartialShape(dims)


def as_output(source: Node | ConstOutput) -> Output:
    if isinstance(source, ConstOutput):
        return Output(source.node, source.index)
    if not isinstance(source, Node):
        raise TypeError(f"expected a node or an output, got {type(source).__name__}")
    return source._only_output()


def past_results(source: Output) -> Output:
    """What is computed at `source`, which may be a model's output."""
    while source.node.get_type_name() == "Result":
        source = source.node.input_value(0)
    return source


class Node(Operand):
    """One operation. `pyov.opset13` makes them."""

    last_edit: ClassVar[int] = 0
    """When any node was last edited, so that a model can tell at once that it is current."""

    _owner: CData  # the builder or graph in which `_pointer` and `_values` live
    _pointer: CData
    _values: list[CData]

    def __init__(self, op: str, inputs: Sequence[Output] = (), name: str | None = None) -> None:
        self._id = next(_clock)
        self._edited = 0
        self._op = op
        self._name = name
        self._inputs = list(inputs)
        self._names: dict[int, list[str]] = {}
        self._rt_info: dict[int | None, dict[str, Any]] = {}
        self._reader_refs: list[weakref.ref[Node]] = []
        for source in self._inputs:
            source.node._add_reader(self)

    def _bind(self, owner: CData, pointer: CData) -> None:
        info = fetch("pyov_node_info_t", lib.pyov_node_get_info, pointer)
        self._owner, self._pointer = owner, pointer
        self._values = ffi.unpack(info.outputs, info.output_count)

    def _info(self) -> CData:
        return fetch("pyov_node_info_t", lib.pyov_node_get_info, self._pointer)

    def _infer(self, attrs: Mapping[str, Any]) -> None:
        """Has the library check this node on its present inputs, and infer its outputs."""
        builder = new_builder()
        stand_in = lib.pyov_builder_add_stand_in
        values = [
            fetch("pyov_value_t *", stand_in, builder, source.node._values[source.index])
            for source in self._inputs
        ]
        keep: list[CData] = []
        c_attrs = attributes_to_c(self._op, attrs, keep)
        arguments = (builder, encode(self._op), values, len(values), c_attrs, len(c_attrs))
        self._bind(builder, fetch("pyov_node_t *", lib.pyov_builder_add_node, *arguments))

    def _copy_into(self, builder: CData, inputs: list[CData]) -> CData:
        copy = lib.pyov_builder_copy_node
        return fetch("pyov_node_t *", copy, builder, self._pointer, inputs, len(inputs))

    def _touch(self) -> None:
        self._edited = Node.last_edit = next(_clock)

    def _add_reader(self, reader: Node) -> None:
        refs = self._reader_refs
        if len(refs) >= 8 and len(refs).bit_count() == 1:
            refs[:] = [ref for ref in refs if ref() is not None]
        refs.append(weakref.ref(reader))

    def _readers(self) -> list[Node]:
        """The live nodes that have ever read this one."""
        return [reader for ref in self._reader_refs if (reader := ref()) is not None]

    def _sources(self) -> list[Output]:
        return self._inputs

    def _describe(self, index: int) -> tuple[Type, PartialShape]:
        return describe_value(self._values[index])

    def _get_names(self, index: int) -> list[str]:
        return self._names.get(index, [])

    def _set_names(self, index: int, names: list[str]) -> None:
        for name in names:
            encode(name)
        self._names[index] = names
        self._touch()

    def _notes(self, index: int | None) -> dict[str, Any]:
        return self._rt_info.setdefault(index, {})

    def _only_output(self) -> Output:
        count = self.get_output_size()
        if count != 1 and self._op != "MaxPool":  # its indices are an afterthought
            raise InvalidArgumentError(f"{self!r} has {count} outputs: pick one with output(i)")
        return Output(self, 0)

    def _check_index(self, index: int, count: int, kind: str) -> int:
        if not 0 <= index < count:
            raise OutOfBoundsError(f"there is no {kind} {index}: {self!r} has {count}")
        return index

    def get_type_name(self) -> str:
        return self._op

    def get_type_info(self) -> DiscreteTypeInfo:
        return DiscreteTypeInfo(self._op, f"opset{self._info().op.opset or 1}")

    def get_name(self) -> str:
        """A name that no other node has."""
        return f"{self._op}_{self._id}"

    def get_instance_id(self) -> int:
        return self._id

    def get_friendly_name(self) -> str:
        return self._name or self.get_name()

    def set_friendly_name(self, name: str) -> None:
        encode(name)
        self._name = name
        self._touch()

    def get_rt_info(self) -> dict[str, Any]:
        """Notes on this object. Unlike a model's, they are not saved."""
        return self._notes(None)

    def set_rt_info(self, value: object, key: str) -> None:
        self.get_rt_info()[key] = value

    def get_attributes(self) -> dict[str, Any]:
        return attributes_of(self._pointer, self._info().op.attr_count)

    def set_attribute(self, name: str, value: object) -> None:
        self._infer({**self.get_attributes(), name: value})
        self._touch()

    def validate_and_infer_types(self) -> None:
        self._infer(self.get_attributes())

    def get_input_size(self) -> int:
        return len(self._sources())

    def input(self, input_index: int) -> Input:
        return Input(self, self._check_index(input_index, self.get_input_size(), "input"))

    def inputs(self) -> list[Input]:
        return [Input(self, index) for index in range(self.get_input_size())]

    def input_value(self, index: int) -> Output:
        return self._sources()[self._check_index(index, self.get_input_size(), "input")]

    def input_values(self) -> list[Output]:
        return list(self._sources())

    def set_argument(self, index: int, source: Node | Output) -> None:
        """Rewires an input. Shapes follow when a model that holds this node is next used."""
        port = past_results(as_output(source))
        self._sources()[self._check_index(index, self.get_input_size(), "input")] = port
        port.node._add_reader(self)
        self._touch()

    def set_arguments(self, sources: Iterable[Node | Output]) -> None:
        self._sources()[:] = ports = [past_results(as_output(source)) for source in sources]
        for port in ports:
            port.node._add_reader(self)
        self._touch()

    def get_input_element_type(self, index: int) -> Type:
        return self.input_value(index).element_type

    def get_input_partial_shape(self, index: int) -> PartialShape:
        return self.input_value(index).partial_shape

    def get_input_shape(self, index: int) -> Shape:
        return self.input_value(index).shape

    def get_output_size(self) -> int:
        return len(self._values)

    def output(self, output_index: int) -> Output:
        return Output(self, self._check_index(output_index, self.get_output_size(), "output"))

    def outputs(self) -> list[Output]:
        return [Output(self, index) for index in range(self.get_output_size())]

    def get_output_element_type(self, index: int) -> Type:
        return self.output(index).element_type

    def get_output_partial_shape(self, index: int) -> PartialShape:
        return self.output(index).partial_shape

    def get_output_shape(self, index: int) -> Shape:
        return self.output(index).shape

    def get_element_type(self) -> Type:
        return self._only_output().element_type

    @property
    def shape(self) -> Shape:
        return self._only_output().shape

    get_input_tensor = input_value
    get_output_tensor = output
    name = property(get_name)
    friendly_name = property(get_friendly_name, set_friendly_name)
    type_info = property(get_type_info)
    rt_info = property(get_rt_info)

    def __getattr__(self, name: str) -> Any:
        """`get_axis()` and `set_axis(value)`, and so on for each attribute."""
        verb, _, attribute = name.partition("_")
        if (
            verb in ("get", "set")
            and "_pointer" in vars(self)
            and attribute in self.get_attributes()
        ):
            if verb == "get":
                return lambda: self.get_attributes()[attribute]
            return lambda value: self.set_attribute(attribute, value)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        shapes = ", ".join(str(port.partial_shape) for port in self.outputs())
        return f"<{self._op}: '{self.get_friendly_name()}' ({shapes})>"


def op_name(op: str) -> str:
    """The library's spelling of an op's name, which it must know."""
    return decode(fetch("pyov_op_info_t", lib.pyov_op_find, encode(op)).name)


def in_order(ends: Iterable[Node]) -> list[Node]:
    """`ends` and all that they depend on, each after its inputs."""
    done: dict[Node, None] = {}
    entered: set[Node] = set()
    stack = list(ends)[::-1]
    while stack:
        node = stack[-1]
        waiting = [source.node for source in node._sources() if source.node not in done]
        if not waiting:
            done[stack.pop()] = None
        elif node in entered:
            raise InvalidArgumentError(f"{node!r} depends on its own output")
        else:
            entered.add(node)
            stack += waiting[::-1]
    return list(done)
