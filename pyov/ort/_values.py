"""Values and bindings, which are arrays on the CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._capi import ffi
from .._types import Array, Type
from ..errors import InvalidArgumentError, MismatchError, UnsupportedError

_ONNX_NAMES = {
    "boolean": "bool",
    "f32": "float",
    "f64": "double",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3": "float8e4m3fn",
    "f8e5m2": "float8e5m2",
    "f8e8m0": "float8e8m0",
    "f4e2m1": "float4e2m1",
    "string": "string",
}
# By their numbers in ONNX's TensorProto.
_DTYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?"} | {
    10: "f2",
    11: "f8",
    12: "u4",
    13: "u8",
}


def onnx_type(element_type: Type) -> str:
    name = element_type.type_name
    integer = {"i": "int", "u": "uint"}.get(name[0], name[0]) + name[1:]
    return f"tensor({_ONNX_NAMES.get(name, integer)})"


def _dtype(element_type: Any) -> np.dtype[Any]:
    if isinstance(element_type, int) and element_type not in _DTYPES:
        raise UnsupportedError(f"NumPy has no type for ONNX's element type {element_type}")
    return np.dtype(_DTYPES[element_type] if isinstance(element_type, int) else element_type)


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"the only device is 'cpu', got {device_type!r}")


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """The caller's memory, which the caller keeps alive."""
    dtype, count = _dtype(element_type), math.prod(shape)
    if min(shape, default=0) < 0 or (count and not address):
        raise InvalidArgumentError(f"cannot bind the shape {list(shape)} at address {address}")
    if not count:
        return np.empty(shape, dtype)
    memory = ffi.buffer(ffi.cast("char *", address), count * dtype.itemsize)
    return np.ndarray(shape, dtype, memory)


class OrtValue:
    """An array in a wrapper. There is no other device for it to be on."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: Array, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        _check_device(device_type)
        return OrtValue(np.asarray(numpy_obj, order="C"))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        _check_device(device_type)
        return OrtValue(np.zeros(shape, _dtype(element_type)))

    @staticmethod
    def from_dlpack(data: Any) -> OrtValue:
        return OrtValue(np.from_dlpack(data))

    def __dlpack__(self, **options: Any) -> object:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def element_type(self) -> int:
        return next(number for number, code in _DTYPES.items() if self._array.dtype == code)

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def numpy(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return onnx_type(Type(self._array.dtype))

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    has_value = is_tensor

    def is_sparse_tensor(self) -> bool:
        return False

    is_tensor_sequence = is_sparse_tensor

    def update_inplace(self, np_arr: Array) -> None:
        if (np_arr.dtype, np_arr.shape) != (self._array.dtype, self._array.shape):
            wanted, got = (f"{a.dtype} {list(a.shape)}" for a in (self._array, np_arr))
            raise MismatchError(f"the value holds {wanted}, got {got}")
        self._array[...] = np_arr


class IOBinding:
    """Inputs and outputs that are named before a run."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | None] = {}  # with the value to fill, if there is one
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _check_device(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgumentError("an output's address needs its element type and shape too")
        else:
            self._outputs[name] = OrtValue(_array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: there is no other device to wait for."""

    synchronize_outputs = synchronize_inputs
