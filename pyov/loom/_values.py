"""Values on their way into C and out of it."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NewType

from numpy import ndarray

from .._capi import CData, ffi
from .._compiled_model import CompiledModel
from .._config import Config
from .._convert import as_array, convert_exactly
from .._core import compile_model
from .._tensor import Dims, Tensor, tensor_of, values_of
from .._types import Array, Type, TypeLike
from ..errors import InvalidArgumentError, MismatchError


@dataclass(frozen=True, init=False)
class TypeShape:
    """What a value is: a row, with no batch axis. Values whose tags differ cannot be exchanged."""

    type: Type
    shape: tuple[int, ...]
    tag: str

    def __init__(self, type: TypeLike, shape: Dims = (), tag: str = "") -> None:
        vars(self).update(type=Type(type), shape=tuple(map(operator.index, shape)), tag=tag)

    def __str__(self) -> str:
        text = f"{self.type.type_name}[{','.join(map(str, self.shape))}]"
        return f"{text} tagged {self.tag!r}" if self.tag else text

    def _memory_of(self, value: object, subject: str) -> Array:
        """The bytes of a constant. A number stands for any shape of one element."""
        if type(value) is ndarray and value.shape == self.shape and self.type._native:
            return convert_exactly(value, self.type._dtype, subject)
        if isinstance(value, Tensor):
            value = value._values()
        array = as_array(value, subject)
        if array.shape != self.shape and (array.ndim or any(n != 1 for n in self.shape)):
            raise MismatchError(f"{subject}: expected {self}, got the shape {list(array.shape)}")
        if self.type._native:
            return convert_exactly(array, self.type._dtype, subject)
        return tensor_of(array, self.type, subject).data


Result = NewType("Result", bytes)
"""An opaque handle of a value that a weaver will compute: the bytes of a `pyov_result_t`. Nothing
else is as cheap to make and to pass to C, and yet cannot be taken for a number."""

RESULT_SIZE = ffi.sizeof("pyov_result_t")


def compiled(model: Any, config: Config) -> CompiledModel:
    """`model` itself if it is compiled already."""
    return model if isinstance(model, CompiledModel) else compile_model(model, "CPU", config)


def count_of(value: int, what: str) -> int:
    if operator.index(value) < 1:
        raise InvalidArgumentError(f"expected {what} of 1 or more, got {value}")
    return operator.index(value)


def lend(value: object, element_type: Type, subject: str) -> Tensor:
    """A tensor for C to read, on the value's own memory where that will do."""
    if isinstance(value, Tensor):
        return value
    if not element_type._native:
        return tensor_of(value, element_type, subject)
    array = convert_exactly(as_array(value, subject), element_type._dtype, subject)
    return Tensor(array, shared_memory=array.flags.aligned)


def read_outputs(outputs: CData) -> list[Array]:
    """An array for each of a `pyov_outputs_t`, which they outlive."""
    arrays = [values_of(outputs.tensors[i]) for i in range(outputs.tensor_count)]
    if not outputs.places:
        return arrays
    if len(arrays) == 1 and arrays[0].ndim > 1:
        return list(arrays[0])
    return [arrays[place.tensor][place.row, ...] for place in outputs.places[0 : outputs.count]]
