"""A compiled model's ports: matching what callers pass to its inputs, and naming its results."""

from __future__ import annotations

import operator
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import Any

import numpy as np

from ._convert import as_array
from ._node import Node
from ._ports import ConstOutput, PortKey, find_port
from ._types import Array
from .errors import MismatchError
from .op import Parameter

ABSENT: Any = object()
"""Stands for an input that the caller left out."""


class Incomplete(list[Any]):
    """A value for each input, of which some are ABSENT."""


def _positions(ports: Sequence[ConstOutput]) -> dict[object, int]:
    table: dict[object, int] = {}
    for index, port in enumerate(ports):
        for key in (index, port, *port._names):
            table.setdefault(key, index)
    return table


class Signature:
    """What is looked up in each inference, worked out once."""

    def __init__(self, parameters: Sequence[Node], results: Sequence[Node]) -> None:
        self.inputs = [ConstOutput(node, 0) for node in parameters]
        self.outputs = [ConstOutput(node, 0) for node in results]
        self.input_positions = _positions(self.inputs)
        self.output_positions = _positions(self.outputs)
        self.input_count = len(self.inputs)
        self.input_types = [port.element_type for port in self.inputs]
        self.output_types = [port.element_type for port in self.outputs]
        # An index stands in for a name that is missing, or that an earlier input has too.
        self.input_keys = [
            next((name for name in port._names if self.input_positions[name] == index), index)
            for index, port in enumerate(self.inputs)
        ]
        self._pick: Callable[[Any], Any] = operator.itemgetter(*self.input_keys or [0])

    def find_input(self, key: PortKey | None) -> int:
        index = self.input_positions.get(key)
        return find_port(self.inputs, key, "input") if index is None else index

    def find_output(self, key: PortKey | None) -> int:
        index = self.output_positions.get(key)
        return find_port(self.outputs, key, "output") if index is None else index

    def arrange(self, inputs: Any) -> Sequence[Any]:
        """A value or ABSENT for each input, from a dictionary, a sequence or a lone value."""
        if type(inputs) is dict and len(inputs) == self.input_count:
            try:
                return self._pick(inputs) if self.input_count > 1 else (self._pick(inputs),)
            except KeyError:
                pass
        if (
            type(inputs) is list
            and len(inputs) == self.input_count > 0
            and type(inputs[0]) is np.ndarray
        ):
            return inputs
        if isinstance(inputs, Mapping):
            return self._arrange_by_key(inputs)
        if inputs is None:
            inputs = ()
        elif not isinstance(inputs, list | tuple) or self._is_one_array(inputs):
            inputs = (inputs,)
        if len(inputs) > self.input_count:
            raise MismatchError(f"expected {self.input_count} inputs, got {len(inputs)}")
        missing = [ABSENT] * (self.input_count - len(inputs))
        return Incomplete([*inputs, *missing]) if missing else list(inputs)

    def _arrange_by_key(self, inputs: Mapping[Any, Any]) -> list[Any]:
        values = [ABSENT] * self.input_count
        for key, value in inputs.items():
            index = self.find_input(key)
            if values[index] is not ABSENT:
                raise MismatchError(f"input {self.input_keys[index]!r} is given twice")
            values[index] = value
        return values if len(inputs) == self.input_count else Incomplete(values)

    def _is_one_array(self, items: Sequence[Any]) -> bool:
        """Whether a list spells out the only input's elements, rather than listing the inputs."""
        if self.input_count != 1 or not items or type(items[0]) is np.ndarray:
            return False
        if not isinstance(items[0], list | tuple | int | float | str | bytes | np.generic):
            return False
        rank = self.inputs[0].partial_shape.rank
        return len(items) > 1 or rank != as_array(items[0], "the input").ndim


class OVDict(Mapping[Any, Array]):
    """The results of an inference, by index, name or port. Its keys are the ports."""

    __slots__ = ("_arrays", "_signature")
    _arrays: list[Array]
    _signature: Signature

    def __getitem__(self, key: PortKey) -> Array:
        try:
            return self._arrays[self._signature.output_positions[key]]
        except KeyError:
            pass
        return self._arrays[self._signature.find_output(key)]

    def __iter__(self) -> Iterator[ConstOutput]:
        return iter(self._signature.outputs)

    def __len__(self) -> int:
        return len(self._arrays)

    def __contains__(self, key: object) -> bool:
        return self.get(key) is not None

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except LookupError:
            return default

    def keys(self) -> KeysView[ConstOutput]:
        return self.to_dict().keys()

    def values(self) -> ValuesView[Array]:
        return dict(enumerate(self._arrays)).values()

    def items(self) -> ItemsView[ConstOutput, Array]:
        return self.to_dict().items()

    def names(self) -> tuple[set[str], ...]:
        return tuple(port.names for port in self)

    def to_dict(self) -> dict[ConstOutput, Array]:
        return dict(zip(self, self._arrays, strict=True))

    def to_tuple(self) -> tuple[Array, ...]:
        return tuple(self._arrays)

    def _with_bytes(self) -> OVDict:
        self._arrays = [np.char.encode(a) if a.dtype.kind == "U" else a for a in self._arrays]
        return self

    def __reduce__(self) -> tuple[Callable[..., OVDict], tuple[object, ...]]:
        return load_results, ([port._names for port in self], self._arrays)

    def __repr__(self) -> str:
        return repr(self.to_dict())


def load_results(names: list[list[str]], arrays: list[Array]) -> OVDict:
    """Pickles name this function. The ports are stand-ins, with the same names."""
    nodes = [Parameter(array.dtype, array.shape) for array in arrays]
    for node, own in zip(nodes, names, strict=True):
        node._set_names(0, own)
    results = OVDict()
    results._arrays, results._signature = arrays, Signature([], nodes)
    return results
