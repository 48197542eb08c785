"""The nodes at the edges of a model: its parameters, constants and results."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ._capi import CData, c_names, c_text, decode, fetch, ffi, lib, read_names
from ._convert import as_array
from ._layout import Layout
from ._node import DiscreteTypeInfo, Node, as_output, describe_value, new_builder, past_results
from ._ports import Output
from ._shapes import PartialShape, Shape, ShapeLike
from ._tensor import Dims, Tensor, tensor_of
from ._types import Array, Type, TypeLike
from .errors import MismatchError

__all__ = ["Constant", "Parameter", "Result"]


def _describe_port(port: CData) -> tuple[Type, PartialShape]:
    element_type, shape = describe_value(port.value)
    if port.min_dims:
        shape = PartialShape([(port.min_dims[i], port.max_dims[i]) for i in range(len(shape))])
    return element_type, shape


class _Boundary(Node):
    """A node that is an input or output of a model, and so carries a port's labels."""

    _layout = ""
    _dim_names: tuple[str | None, ...] = ()

    def _read_labels(self, port: CData) -> None:
        self._names = {0: read_names(port.names)}
        self._layout = decode(port.layout)
        self._dim_names = tuple(name or None for name in read_names(port.dim_names))

    def _labels(self, keep: list[CData]) -> CData:
        """A `pyov_port_info_t` with no value, valid for as long as `keep` lives."""
        port = ffi.new("pyov_port_info_t *")
        port.names = c_names(self._get_names(0), keep)
        port.dim_names = c_names(self._dim_names, keep)
        if self._layout:
            keep.append(c_text(self._layout))
            port.layout = keep[-1]
        return port

    def get_layout(self) -> Layout:
        return Layout(self._layout)

    def set_layout(self, layout: Layout | str) -> None:
        self._layout = "" if Layout(layout).empty else str(Layout(layout))
        self._touch()

    layout = property(get_layout, set_layout)

    def get_type_info(self) -> DiscreteTypeInfo:
        return DiscreteTypeInfo(self._op, "opset1")

    type_info = property(get_type_info)

    def get_output_size(self) -> int:
        return 1

    def validate_and_infer_types(self) -> None:
        pass


class Parameter(_Boundary):
    """An input of a model."""

    _expander: weakref.WeakMethod[Callable[[], None]] | None = None  # makes its readers' nodes

    def __init__(self, element_type: TypeLike, shape: ShapeLike) -> None:
        super().__init__("Parameter")
        self._declare(Type(element_type), PartialShape(shape))

    @staticmethod
    def _from_port(graph: CData, port: CData) -> Parameter:
        new = Parameter.__new__(Parameter)
        Node.__init__(new, "Parameter")
        new._read_port(graph, port)
        new._name = decode(new._info().name) or next(iter(new._get_names(0)), None)
        return new

    def _read_port(self, graph: CData, port: CData) -> None:
        self._bind(graph, fetch("pyov_value_info_t", lib.pyov_value_get_info, port.value).producer)
        self._read_labels(port)
        self._type, self._shape = _describe_port(port)

    def _add_input(self, builder: CData, element_type: Type, shape: PartialShape) -> CData:
        keep: list[CData] = []
        arguments = (builder, element_type._code, shape._to_c(keep), self._labels(keep))
        return fetch("pyov_node_t *", lib.pyov_builder_add_input, *arguments)

    def _declare(self, element_type: Type, shape: PartialShape) -> None:
        builder = new_builder()
        self._bind(builder, self._add_input(builder, element_type, shape))
        self._type, self._shape = element_type, shape

    def _copy_into(self, builder: CData, inputs: list[CData]) -> CData:
        return self._add_input(builder, self._type, self._shape)

    def _describe(self, index: int) -> tuple[Type, PartialShape]:
        return self._type, PartialShape(self._shape)

    def _readers(self) -> list[Node]:
        if self._expander and (expand := self._expander()):
            expand()
        return super()._readers()

    def get_partial_shape(self) -> PartialShape:
        return PartialShape(self._shape)

    def set_partial_shape(self, partial_shape: ShapeLike) -> None:
        self._declare(self._type, PartialShape(partial_shape))
        self._touch()

    def set_element_type(self, element_type: TypeLike) -> None:
        self._declare(Type(element_type), self._shape)
        self._touch()

    partial_shape = property(get_partial_shape, set_partial_shape)
    element_type = property(Node.get_element_type, set_element_type)

    def get_attributes(self) -> dict[str, Any]:
        dims = [len(d) if d.is_static else -1 for d in self._shape]
        return {"shape": dims, "element_type": self._type.type_name}

    def __repr__(self) -> str:
        label = "float" if self._type is Type.f32 else self._type._label
        return f"<Parameter: '{self.get_friendly_name()}' ({self._shape}, {label})>"


class Result(_Boundary):
    """An output of a model. It goes by its source's names unless it is given its own."""

    _expand: Callable[[], None] | None = None  # until it is called, there is no source node
    _port: tuple[CData, CData] | None = None  # a graph, and its port, which knows the bounds

    def __init__(self, source: Node | Output) -> None:
        super().__init__("Result", [past_results(as_output(source))])

    @staticmethod
    def _from_port(graph: CData, port: CData) -> Result:
        new = Result.__new__(Result)
        Node.__init__(new, "Result")
        new._read_port(graph, port)
        new._name = next((f"{name}/sink_port_0" for name in new._names[0]), None)
        return new

    def _read_port(self, graph: CData, port: CData) -> None:
        self._port = graph, port
        self._read_labels(port)

    def _connect(self, source: Output) -> None:
        self._inputs, self._expand = [source], None
        source.node._add_reader(self)
        if self._names[0] == source._names:
            del self._names[0]

    def _sources(self) -> list[Output]:
        if self._expand:
            self._expand()
        return self._inputs

    def _describe(self, index: int) -> tuple[Type, PartialShape]:
        if self._port and self._expand:
            return _describe_port(self._port[1])
        node, output = self._inputs[0].node, self._inputs[0].index
        if self._port and self._port[1].value == node._values[output]:
            return _describe_port(self._port[1])
        self._port = None  # it is out of date, and holds the old weights
        return node._describe(output)

    def _get_names(self, index: int) -> list[str]:
        return self._names[0] if self._names else self._inputs[0]._names

    def _set_names(self, index: int, names: list[str]) -> None:
        source = self.input_value(0)
        readers = [each.get_node() for each in source.target_inputs]
        shared = isinstance(source.node, Parameter) or sum(r._op == "Result" for r in readers) > 1
        if self._names or shared:
            super()._set_names(0, names)
        else:
            source.node._set_names(source.index, names)

    def set_argument(self, index: int, source: Node | Output) -> None:
        """A model's output keeps its names when it is rewired."""
        names = self.input_value(0)._names if not self._names else self._names[0]
        super().set_argument(index, source)
        if names:
            self._names = {0: names}

    def get_attributes(self) -> dict[str, Any]:
        return {}


class Constant(Node):
    """Fixed values: `Constant(array)`, `Constant(tensor)` or `Constant(type, shape, values)`.

    They are always copied, so that a model cannot change behind its back.
    """

    def __init__(
        self,
        source: Any,
        shape: Dims | bool | None = None,
        values: object = None,
        *,
        shared_memory: bool = False,
    ) -> None:
        super().__init__("Constant")
        if shape is None or isinstance(shape, bool):
            tensor = source if isinstance(source, Tensor) else _as_tensor(source)
        else:
            flat, dims = as_array(values, "the constant").reshape(-1), tuple(Shape(shape))
            if flat.size not in (1, np.prod(dims)):
                raise MismatchError(f"expected 1 value or enough for {dims}, got {flat.size}")
            tensor = tensor_of(np.resize(flat, dims), Type(source), "the constant")
        builder = new_builder()
        add = lib.pyov_builder_add_constant
        self._bind(builder, fetch("pyov_node_t *", add, builder, tensor._handle))

    def _tensor(self) -> Tensor:
        return Tensor._take(lib.pyov_value_get_tensor, self._values[0])

    def get_data(self, *, dtype: Any = None, copy: bool = False) -> Array:
        """A read-only view, or with `copy` the values, converted to `dtype` if it is given."""
        if copy:
            return np.array(self._tensor()._values(), dtype)
        data = self._tensor().data
        data.flags.writeable = False
        return data if dtype is None else data.view(dtype)

    @property
    def data(self) -> Array:
        return self.get_data()

    def get_vector(self) -> Array:
        return self.get_data(copy=True).reshape(-1)

    def get_value_strings(self) -> list[str]:
        return [str(value) for value in self.get_vector()]

    def get_byte_size(self) -> int:
        element_type, shape = self._describe(0)
        return int(np.prod(shape.to_shape(), dtype=object) * element_type.bitwidth + 7) // 8

    def get_attributes(self) -> dict[str, Any]:
        return {"element_type": self.get_element_type().type_name, "shape": list(self.shape)}

    def validate_and_infer_types(self) -> None:
        pass


def _as_tensor(value: object) -> Tensor:
    array = as_array(value, "the constant")
    shareable = array.flags.c_contiguous and array.flags.aligned and array.dtype.isbuiltin == 1
    return Tensor(array, shared_memory=shareable)


def __getattr__(name: str) -> Any:
    """OpenVINO has these builders here as well."""
    if name not in ("assign", "if_op", "loop", "read_value", "tensor_iterator"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import opset13

    return getattr(opset13, name)
