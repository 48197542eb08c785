"""DLPack capsules. NumPy makes and frees them, and carries the types that it lacks as bits."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ._capi import CData, check, fetch, ffi, lib
from ._types import TYPES, Array, Type

CPU = (1, 0)

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _contents(capsule: object) -> tuple[CData, bool]:
    name = _name_of(capsule)
    if name not in (b"dltensor", b"dltensor_versioned"):
        raise BufferError(f"expected an unused DLPack capsule, got one named {name!r}")
    return ffi.cast("void *", _pointer_of(capsule, name)), name != b"dltensor"


def export(bits: Array, element_type: Type, options: dict[str, Any]) -> object:
    if element_type is Type.string or element_type.bitwidth < 8:
        raise BufferError(f"a tensor of {element_type.type_name} cannot go through DLPack")
    capsule = bits.__dlpack__(**{key: value for key, value in options.items() if value is not None})
    if not element_type._native:
        check(lib.pyov_dlpack_set_type(*_contents(capsule), element_type._code))
    return capsule


class _Relabelled:
    """Hands a producer's capsule on to NumPy, and notes its real type."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.element_type = Type.dynamic

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._producer.__dlpack__(**options)
        contents = _contents(capsule)
        self.element_type = TYPES[fetch("ov_element_type_e", lib.pyov_dlpack_get_type, *contents)]
        if not self.element_type._native:
            check(lib.pyov_dlpack_set_type(*contents, Type(self.element_type._dtype)._code))
        return capsule


def receive(producer: object) -> tuple[Array, Type]:
    """The producer's memory, with the dtype that `Tensor.data` has for its type; and that type."""
    if not hasattr(producer, "__dlpack__"):
        raise TypeError(f"expected an object with __dlpack__, got {type(producer).__name__}")
    relabelled = _Relabelled(producer)
    return np.from_dlpack(relabelled), relabelled.element_type
