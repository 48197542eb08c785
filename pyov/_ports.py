"""Ports: the outputs and inputs of nodes, and so of models."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ._shapes import PartialShape, Shape
from ._types import Type
from .errors import InvalidArgumentError, NotFoundError, OutOfBoundsError

if TYPE_CHECKING:
    from ._node import Node

PortKey: TypeAlias = "int | str | ConstOutput"


def _operator(op: str, order: int = 1) -> Callable[..., Node]:
    def apply(*operands: object) -> Node:
        from ._builder import ALL, make_node

        return make_node(op, operands[::order], alike=ALL)

    return apply


class Operand:
    """Arithmetic that builds nodes."""

    __slots__ = ()
    __array_ufunc__ = None  # so that `array + node` comes here too
    __add__, __radd__ = _operator("Add"), _operator("Add", -1)
    __sub__, __rsub__ = _operator("Subtract"), _operator("Subtract", -1)
    __mul__, __rmul__ = _operator("Multiply"), _operator("Multiply", -1)
    __truediv__, __rtruediv__ = _operator("Divide"), _operator("Divide", -1)
    __pow__, __rpow__ = _operator("Power"), _operator("Power", -1)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", -1)
    __neg__ = _operator("Negative")


class ConstOutput:
    """One output of a node. Equal ports hash alike, so they serve as keys."""

    __slots__ = ("index", "node")

    def __init__(self, node: Node, index: int) -> None:
        self.node = node
        self.index = index

    @property
    def element_type(self) -> Type:
        return self.node._describe(self.index)[0]

    @property
    def partial_shape(self) -> PartialShape:
        return self.node._describe(self.index)[1]

    @property
    def shape(self) -> Shape:
        return self.partial_shape.to_shape()

    @property
    def _names(self) -> list[str]:
        """In order: a file's own name for the tensor comes first."""
        return self.node._get_names(self.index)

    @property
    def names(self) -> set[str]:
        return set(self._names)

    @property
    def any_name(self) -> str:
        if not self._names:
            raise NotFoundError(f"output {self.index} of {self.node!r} has no name")
        return min(self._names)

    @property
    def target_inputs(self) -> set[Input]:
        inputs = (each for reader in self.node._readers() for each in reader.inputs())
        return {each for each in inputs if each.get_source_output() == self}

    @property
    def rt_info(self) -> dict[str, Any]:
        return self.node._notes(self.index)

    @property
    def tensor(self) -> ConstOutput:
        """The description of the port's tensor, which the port itself gives."""
        return self

    def get_node(self) -> Node:
        return self.node

    def get_index(self) -> int:
        return self.index

    def get_element_type(self) -> Type:
        return self.element_type

    def get_partial_shape(self) -> PartialShape:
        return self.partial_shape

    def get_shape(self) -> Shape:
        return self.shape

    def get_names(self) -> set[str]:
        return self.names

    def get_any_name(self) -> str:
        return self.any_name

    def get_target_inputs(self) -> set[Input]:
        return self.target_inputs

    def get_rt_info(self) -> dict[str, Any]:
        return self.rt_info

    def get_tensor(self) -> ConstOutput:
        return self

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ConstOutput):
            return self.node is other.node and self.index == other.index
        return NotImplemented

    def __lt__(self, other: ConstOutput) -> bool:
        return (self.node._id, self.index) < (other.node._id, other.index)

    def __hash__(self) -> int:
        return ~(self.node._id << 20 | self.index)

    def __deepcopy__(self, memo: object) -> ConstOutput:
        return self

    def __repr__(self) -> str:
        names, type_name = ", ".join(sorted(self._names)), self.element_type.type_name
        kind = type(self).__name__
        return f"<{kind}: names[{names}] shape{self.partial_shape} type: {type_name}>"


class Output(ConstOutput, Operand):
    """A port that can be renamed, rewired and built upon."""

    __slots__ = ()

    def set_names(self, names: Iterable[str]) -> None:
        self.node._set_names(self.index, [names] if isinstance(names, str) else sorted(set(names)))

    def add_names(self, names: Iterable[str]) -> None:
        added = {names} if isinstance(names, str) else set(names)
        self.node._set_names(self.index, self._names + sorted(added - self.names))

    def set_rt_info(self, value: object, key: str) -> None:
        self.rt_info[key] = value

    def replace(self, replacement: Output) -> None:
        """Makes this port's readers read `replacement`, which also takes over its names."""
        for target in self.target_inputs:
            if target.get_node() is not replacement.node:
                target.replace_source_output(replacement)
        if self.node.get_type_name() != "Parameter":
            replacement.add_names(self.names)
            self.set_names(())


class Input:
    """One input of a node."""

    __slots__ = ("_index", "_node")

    def __init__(self, node: Node, index: int) -> None:
        self._node = node
        self._index = index

    def get_node(self) -> Node:
        return self._node

    def get_index(self) -> int:
        return self._index

    def get_source_output(self) -> Output:
        return self._node.input_value(self._index)

    def replace_source_output(self, new_source_output: Output | Node) -> None:
        self._node.set_argument(self._index, new_source_output)

    def get_element_type(self) -> Type:
        return self.get_source_output().element_type

    def get_partial_shape(self) -> PartialShape:
        return self.get_source_output().partial_shape

    def get_shape(self) -> Shape:
        return self.get_source_output().shape

    get_tensor = get_source_output

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Input):
            return self._node is other._node and self._index == other._index
        return NotImplemented

    def __hash__(self) -> int:
        return hash((self._node, self._index))

    def __repr__(self) -> str:
        type_name = self.get_element_type().type_name
        return f"<Input: shape{self.get_partial_shape()} type: {type_name}>"


def find_port(ports: Sequence[ConstOutput], key: PortKey | None, kind: str) -> int:
    """The position of a model's input or output (`kind`), given by index, name or port.

    None means the only one. A port of another model stands for its namesake.
    """
    if key is None:
        if len(ports) != 1:
            raise InvalidArgumentError(f"the model has {len(ports)} {kind}s: say which one")
        return 0
    if not isinstance(key, str | ConstOutput):
        if not hasattr(key, "__index__"):
            raise TypeError(f"expected an index, a name or a port, got {type(key).__name__}")
        if not -len(ports) <= operator.index(key) < len(ports):
            raise OutOfBoundsError(f"there is no {kind} {key}: the model has {len(ports)}")
        return operator.index(key) % len(ports)
    if key in ports:
        return ports.index(key)
    names = {key} if isinstance(key, str) else key.names
    for index, port in enumerate(ports):
        if names & port.names:
            return index
    known = ", ".join(repr(name) for port in ports for name in port._names) or "no names"
    raise NotFoundError(f"there is no {kind} {key!r}: the model's {kind}s have {known}")


def describe_ports(inputs: Iterable[ConstOutput], outputs: Iterable[ConstOutput]) -> str:
    def lines(ports: Iterable[ConstOutput]) -> str:
        return ",\n".join(repr(ConstOutput(port.node, port.index)) for port in ports)

    return f"inputs[\n{lines(inputs)}\n]\noutputs[\n{lines(outputs)}\n]"
