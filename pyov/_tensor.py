"""Tensors: typed, shaped memory that C and NumPy share."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from ._capi import CData, FilePath, check, fetch, ffi, lib
from ._convert import as_array, convert_exactly, needs_dlpack, refuse_changes, unwrap_column
from ._ports import ConstOutput
from ._shapes import Shape, Strides
from ._types import TYPES, Array, Type, TypeLike
from .errors import MismatchError

Dims: TypeAlias = "Iterable[SupportsIndex]"

# For each real type that NumPy lacks, the magnitude that no longer rounds to one of its values.
_OVERFLOWS = {
    Type.bf16: np.inf,
    Type.f8e8m0: np.inf,
    Type.f8e5m2: 61440,
    Type.f8e4m3: 465,
    Type.f4e2m1: 7,
    Type.nf4: 1.25,
}


def _new_handle(make: Any, *args: object) -> CData:
    out = ffi.new("ov_tensor_t **")
    check(make(*args, out))
    return ffi.gc(out[0], lib.ov_tensor_free)


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _pinned_memory(handle: CData, lender: Array | None) -> tuple[Array, Type]:
    """A tensor's memory as an array that outlives it, and its type. Strings give only the type."""
    pinned, info = _new_handle(lib.pyov_tensor_pin, handle), ffi.new("pyov_tensor_info_t *")
    check(lib.pyov_tensor_get_info(pinned, info))
    element_type = TYPES[info.type]
    if element_type is Type.string:
        return np.empty(0), element_type
    owners = (pinned, lender)
    memory = ffi.buffer(ffi.gc(info.data, lambda _: owners), info.byte_size)
    if lender is not None and info.borrowed and not lender.flags.writeable:
        memory = memoryview(memory).toreadonly()
    dims = info.byte_size if element_type.bitwidth < 8 else ffi.unpack(info.dims, info.rank)
    return np.ndarray(dims, element_type._dtype, memory), element_type


class Tensor:
    """A dense tensor. It is made from one of:

    - `Tensor(array, shared_memory=False)`: a copy of the array, or its very memory;
    - `Tensor(type, shape)`: zeros;
    - `Tensor(array, shape, type)`: the array's memory, read as that shape and type;
    - `Tensor(port)` or `Tensor(port, array)`: the same two, with a port's type and shape;
    - `Tensor(tensor)`: another name for the same tensor;
    - `Tensor(tensor, begin, end)`: a region of it, on the same memory.
    """

    __slots__ = ("_handle", "_lender")
    _handle: CData
    _lender: Array | None  # the array whose memory this borrows

    def __init__(self, *args: Any, **named: Any) -> None:
        first = args[0] if args else named.get("array")
        if type(first) is np.ndarray and len(args) == 1 and "shape" not in named:
            self._from_array(first, **named)
        elif isinstance(first, Tensor) and len(args) + len(named) == 1 and first.is_continuous():
            self._alias(first)
        elif isinstance(first, Tensor):
            from ._region import become_region

            become_region(self, *args, **named)
        elif isinstance(first, ConstOutput) or "port" in named:
            self._from_port(*args, **named)
        elif first is None or isinstance(first, Type | np.dtype | type | str):
            self._allocate(*args, **named)
        elif "shape" in named or (len(args) > 1 and not isinstance(args[1], bool)):
            self._borrow(*args, **named)
        else:
            self._from_array(*args, **named)

    def _alias(self, other: Tensor) -> None:
        self._handle, self._lender = other._handle, other._lender

    def _from_port(self, port: ConstOutput, array: Array | None = None) -> None:
        if array is not None:
            dims = port.shape if port.partial_shape.is_static else array.shape
            self._borrow(array, dims, port.element_type)
        else:
            dims = [len(d) if d.is_static else 0 for d in port.partial_shape]
            self._allocate(port.element_type, dims)

    def _allocate(self, type: TypeLike, shape: Dims) -> None:
        keep: list[CData] = []
        self._handle = _new_handle(lib.ov_tensor_create, Type(type)._code, Shape(shape)._to_c(keep))
        self._lender = None

    def _borrow(self, array: Array, shape: Dims, type: TypeLike = Type.dynamic) -> None:
        element_type = Type(type) if Type(type).is_static() else Type(array.dtype)
        dims = Shape(shape)
        if element_type is Type.string or array.dtype.kind in "OSUT":
            raise MismatchError("strings cannot share memory with an array")
        if not (array.flags.c_contiguous and array.dtype.isnative):
            raise MismatchError("to share memory, an array must be C-contiguous and native-endian")
        needed = (math.prod(dims) * element_type.bitwidth + 7) // 8
        if needed > array.nbytes:
            raise MismatchError(
                f"{element_type.type_name} {dims} needs {needed} bytes, got {array.nbytes}"
            )
        memory = ffi.from_buffer(_bytes_of(array))
        if array.size and int(ffi.cast("uintptr_t", memory)) % element_type.size:
            raise MismatchError(f"to share memory, align the array to {element_type.size} bytes")
        keep: list[CData] = []
        make = lib.ov_tensor_create_from_host_ptr
        self._handle = _new_handle(make, element_type._code, dims._to_c(keep), memory)
        self._lender = array

    def _from_array(self, array: object, shared_memory: bool = False) -> None:
        if type(array) is not np.ndarray and needs_dlpack(array):
            self._alias(Tensor.from_dlpack(array, copy=not shared_memory))
            return
        values = as_array(array, "the tensor")
        element_type, flags = Type(values.dtype), values.flags
        plain = element_type._native and values.dtype is element_type._dtype
        if plain and flags.c_contiguous and flags.aligned:
            self._from_plain(values, element_type, shared_memory)
        elif not shared_memory:
            self._alias(tensor_of(values, element_type, "the tensor"))
        elif element_type.bitwidth < 8:
            raise MismatchError(f"NumPy does not pack {values.dtype}, so it cannot share memory")
        else:
            self._borrow(values, values.shape)

    def _from_plain(self, array: Array, element_type: Type, share: bool) -> None:
        """The quick way, for an array whose memory will do as it is."""
        dims, memory = ffi.new("int64_t[]", array.shape), ffi.from_buffer(array)
        described = element_type._code, (array.ndim, dims)
        self._lender = array if share else None
        if share:
            self._handle = _new_handle(lib.ov_tensor_create_from_host_ptr, *described, memory)
        else:
            self._handle = _new_handle(lib.ov_tensor_create, *described)
            info = fetch("pyov_tensor_info_t", lib.pyov_tensor_get_info, self._handle)
            ffi.memmove(info.data, memory, len(memory))

    @staticmethod
    def from_dlpack(producer: object, *, copy: bool | None = None) -> Tensor:
        """A tensor on the memory of a PyTorch tensor, or of anything else with `__dlpack__`.

        Memory that is not contiguous and aligned is copied, or with `copy=False` refused.
        """
        from ._dlpack import receive

        bits, element_type = receive(unwrap_column(producer))
        if copy or not (bits.flags.c_contiguous and bits.flags.aligned):
            if copy is False:
                raise BufferError("to share memory, a tensor must be contiguous and aligned")
            bits = bits.copy()
        return Tensor(bits, bits.shape, element_type)

    @staticmethod
    def _take(make: Any, *args: object, lender: Array | None = None) -> Tensor:
        """The tensor that a C function gives through its last argument."""
        new = object.__new__(Tensor)
        new._handle, new._lender = _new_handle(make, *args), lender
        return new

    def get_element_type(self) -> Type:
        return TYPES[fetch("ov_element_type_e", lib.ov_tensor_get_element_type, self._handle)]

    def get_shape(self) -> Shape:
        info = fetch("pyov_tensor_info_t", lib.pyov_tensor_get_info, self._handle)
        return Shape(info.dims[0 : info.rank])

    def set_shape(self, shape: Dims) -> None:
        """Keeps the memory while it is large enough. Arrays from `data` stay valid either way."""
        keep: list[CData] = []
        check(lib.ov_tensor_set_shape(self._handle, Shape(shape)._to_c(keep)))

    def get_size(self) -> int:
        return int(fetch("size_t", lib.ov_tensor_get_size, self._handle))

    def get_byte_size(self) -> int:
        return int(fetch("size_t", lib.ov_tensor_get_byte_size, self._handle))

    def get_strides(self) -> Strides:
        if self.element_type.bitwidth < 8:
            raise MismatchError(f"{self.element_type.type_name} is packed, so it has no strides")
        strides = [self.element_type.size]
        for length in reversed(self.shape):
            strides.insert(0, strides[0] * length)
        return Strides(strides[1:])

    def is_continuous(self) -> bool:
        return True

    @property
    def element_type(self) -> Type:
        return self.get_element_type()

    @property
    def shape(self) -> Shape:
        return self.get_shape()

    @shape.setter
    def shape(self, shape: Dims) -> None:
        self.set_shape(shape)

    size = property(get_size)
    byte_size = property(get_byte_size)
    strides = property(get_strides)

    @property
    def data(self) -> Array:
        """The tensor's memory. Packed types come as flat bytes, and strings as a copy."""
        array, element_type = _pinned_memory(self._handle, self._lender)
        return self.bytes_data if element_type is Type.string else array

    def _strings(self) -> list[bytes]:
        get, length = lib.pyov_tensor_get_string, ffi.new("size_t *")
        texts = (fetch("char *", get, self._handle, i, length) for i in range(self.size))
        return [ffi.unpack(text, length[0]) for text in texts]

    def _set_strings(self, strings: object) -> None:
        items = np.asarray(strings, dtype=object).reshape(-1).tolist()
        if not all(isinstance(item, str | bytes) for item in items) or len(items) != self.size:
            raise MismatchError(f"expected {self.size} strings, got {np.asarray(strings)!r}")
        for index, item in enumerate(items):
            text = item.encode() if isinstance(item, str) else item
            check(lib.pyov_tensor_set_string(self._handle, index, text, len(text)))

    @property
    def bytes_data(self) -> Array:
        return np.array(self._strings(), dtype=bytes).reshape(self.shape)

    @bytes_data.setter
    def bytes_data(self, strings: object) -> None:
        self._set_strings(strings)

    @property
    def str_data(self) -> Array:
        return np.array([item.decode() for item in self._strings()], dtype=str).reshape(self.shape)

    @str_data.setter
    def str_data(self, strings: object) -> None:
        self._set_strings(strings)

    def _converted(self, element_type: Type) -> Tensor:
        return Tensor._take(lib.pyov_tensor_convert, self._handle, element_type._code)

    def _values(self) -> Array:
        """The elements as numbers, in a wider dtype if NumPy lacks their type."""
        element_type = self.element_type
        if element_type._native:
            return self.data
        if element_type is Type.string:
            return self.str_data
        return self._converted(_widened(element_type)).data

    def copy_to(self, target: Tensor) -> None:
        """Gives `target`, which must have the same type, this shape and these elements."""
        if target.element_type is not self.element_type:
            wanted, got = target.element_type.type_name, self.element_type.type_name
            raise MismatchError(f"the target holds {wanted}, and the source {got}")
        elements = self.data
        target.set_shape(self.shape)
        if self.element_type is Type.string:
            target.bytes_data = elements
        else:
            target.data[...] = elements

    def copy_from(self, source: Tensor | Array | list[Any]) -> None:
        if not isinstance(source, Tensor):
            source = tensor_of(source, self.element_type, "the tensor")
        source.copy_to(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._values(), dtype) if copy else np.asarray(self._values(), dtype)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if not self.element_type._native:
            raise AttributeError(f"NumPy has no {self.element_type.type_name}")
        array = self.data  # which stays valid even if the tensor is resized
        return {**array.__array_interface__, "data": array}

    def __buffer__(self, flags: int) -> memoryview:
        return self.data.data

    def __dlpack__(self, **options: Any) -> object:
        from ._dlpack import export

        return export(self.data, self.element_type, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        from ._dlpack import CPU

        return CPU

    def __copy__(self) -> Tensor:
        return Tensor(self)

    def __getstate__(self) -> tuple[Type, list[int], Array]:
        return self.element_type, list(self.shape), self.data

    def __setstate__(self, state: tuple[Type, list[int], Array]) -> None:
        element_type, dims, elements = state
        self._allocate(element_type, dims)
        if element_type is Type.string:
            self.bytes_data = elements
        else:
            self.data[...] = elements

    def __repr__(self) -> str:
        return f"<Tensor: shape{self.shape} type: {self.element_type.type_name}>"


def _widened(element_type: Type) -> Type:
    """A type of NumPy's that holds every value of one that it lacks."""
    if element_type.is_real() or element_type is Type.nf4:
        return Type.f32
    return Type.i8 if element_type.is_signed() else Type.u8


def values_of(handle: CData) -> Array:
    """The elements of a tensor that C owns, as `Tensor._values` gives them."""
    array, element_type = _pinned_memory(handle, None)
    return array if element_type._native else Tensor._take(lib.pyov_tensor_pin, handle)._values()


def tensor_of(value: object, element_type: Type, subject: str) -> Tensor:
    """A new tensor with the values of an array-like. `subject` names it in errors."""
    array = as_array(value, subject)
    if element_type._native:
        tensor = Tensor(element_type, array.shape)
        tensor.data[...] = convert_exactly(array, element_type._dtype, subject)
    elif element_type is Type.string:
        tensor = Tensor(element_type, array.shape)
        tensor.str_data = array
    else:
        wide = tensor_of(array, _widened(element_type), subject)
        tensor = wide._converted(element_type)
        before, after = wide.data, tensor._values()
        changed = before != after
        if wide.element_type is Type.f32:
            # Rounding is fine. Overflow gives an infinity, a NaN or the type's largest value.
            changed = np.isfinite(before) & ~(np.abs(before) < _OVERFLOWS[element_type])
            changed |= np.isfinite(before) != np.isfinite(after)
        refuse_changes(array, changed, subject, element_type.type_name)
    return tensor


def tensor_from_file(path: FilePath) -> Tensor:
    """A u8 tensor with the file's bytes."""
    return Tensor(np.fromfile(os.fsdecode(path), np.uint8), shared_memory=True)
