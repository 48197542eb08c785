"""Prepared ops: `pyov_kernel_t`, and the general way to call one on any arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._attributes import attributes_to_c
from ._capi import CData, check, create, decode, encode, fetch, ffi, lib
from ._convert import as_array
from ._tensor import Tensor
from ._types import TYPES, Array, Type
from .errors import MismatchError

Layout: TypeAlias = "tuple[tuple[int, ...], np.dtype[Any]]"
Kernel: TypeAlias = "tuple[CData, tuple[int, ...], np.dtype[Any], list[Layout]]"
"""The handle, the first output's shape and dtype, and those of every output."""

_MOST_KEPT = 512
TYPE_CODES = {kind._dtype: kind._code for kind in TYPES if kind._native}

kernels: dict[Hashable, Kernel] = {}
"""By op, settings, and the operands' dtypes and shapes."""


class Settings:
    threads = 0


def as_operand(value: object) -> Array:
    """An array of a native dtype with the values of an array-like, on its memory if possible."""
    array = value if type(value) is np.ndarray else as_array(value, "an operand")
    if array.dtype in TYPE_CODES:
        return array
    if array.dtype.type.__module__ == "ml_dtypes":
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise MismatchError(f"expected an array of real numbers, got {array.dtype.name}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def describe(arrays: Sequence[Array], keep: list[CData], constants: int = 0) -> CData:
    """A `pyov_operand_t` array, in which the last `constants` have their elements."""
    operands = ffi.new("pyov_operand_t[]", len(arrays))
    for index, (operand, array) in enumerate(zip(operands, arrays, strict=True)):
        keep.append(ffi.new("int64_t[]", array.shape))
        operand.type, operand.rank, operand.dims = Type(array.dtype)._code, array.ndim, keep[-1]
        if index >= len(arrays) - constants:
            operand.constant = ffi.from_buffer(array)
    return operands


def new_kernel(make: Callable[..., int], *args: object) -> CData:
    return create("pyov_kernel_t", make, lib.pyov_kernel_free, *args, Settings.threads)


def op_kernel(op: str, arrays: Sequence[Array], constants: int = 0, **attrs: Any) -> CData:
    keep: list[CData] = []
    operands, listed = describe(arrays, keep, constants), attributes_to_c(op, attrs, keep)
    return new_kernel(
        lib.pyov_kernel_create, encode(op), operands, len(arrays), listed, len(listed)
    )


def kernel_name(handle: CData) -> str:
    return decode(fetch("pyov_kernel_info_t", lib.pyov_kernel_get_info, handle).name)


def remember(key: Hashable, handle: CData) -> Kernel:
    info = fetch("pyov_kernel_info_t", lib.pyov_kernel_get_info, handle)
    outputs = info.outputs[0 : info.output_count]
    layouts = [(tuple(o.dims[0 : o.rank]), TYPES[o.type]._dtype) for o in outputs]
    if len(kernels) >= _MOST_KEPT:
        kernels.clear()
    kernel = kernels[key] = (handle, *layouts[0], layouts)
    return kernel


def check_out(out: object, layout: Layout) -> Array:
    """The array behind `out`, if it can take a result of that shape and dtype."""
    if not isinstance(out, np.ndarray):
        if not isinstance(out, Tensor) and not hasattr(out, "__dlpack__"):
            raise TypeError(f"expected an array or a tensor for out, got {type(out).__name__}")
        tensor = out if isinstance(out, Tensor) else None
        if tensor is not None and not tensor.element_type._native:
            raise MismatchError(f"out is {tensor.element_type.type_name}, expected {layout[1]}")
        out = np.from_dlpack(out) if tensor is None else tensor.data
    if (out.shape, out.dtype) != layout:
        raise MismatchError(f"out is {out.dtype} {out.shape}, expected {layout[1]} {layout[0]}")
    if not out.flags.writeable:
        raise MismatchError("out is read-only")
    return out


def run(kernel: Kernel, arrays: Sequence[Array], outs: Sequence[Any]) -> list[Any]:
    """Runs on arrays with any strides. Gives each of `outs`, or a new array where it is None."""
    handle, _, _, layouts = kernel
    if len(outs) != len(layouts):
        raise MismatchError(f"expected {len(layouts)} arrays for out, got {len(outs)}")
    memory = [ffi.from_buffer(x if x.flags.c_contiguous else x.copy()) for x in arrays]
    results, scattered = [], []
    for index, out in enumerate(outs):
        room = np.empty(*layouts[index]) if out is None else check_out(out, layouts[index])
        results.append(room if out is None else out)
        if not room.flags.c_contiguous:
            target, room = room, np.empty(room.shape, room.dtype)
            scattered.append((target, room))
        memory.append(ffi.from_buffer(room))
    check(lib.pyov_kernel_run(handle, memory, len(memory)))
    for target, room in scattered:
        target[...] = room
    return results


def call(
    name: Hashable, make: Callable[[], CData], arrays: Sequence[Array], *outs: Any
) -> list[Any]:
    """Finds the kernel that `name` and the arrays stand for, or makes it, and runs it."""
    key: tuple[Hashable, ...] = (name,)
    for x in arrays:
        key += (x.dtype, x.shape)
    return run(kernels.get(key) or remember(key, make()), arrays, outs)
