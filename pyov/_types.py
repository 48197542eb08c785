"""Element types."""

from __future__ import annotations

from typing import Any, ClassVar, TypeAlias

import numpy as np

from ._capi import decode, lib
from .errors import MismatchError

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
TypeLike: TypeAlias = "Type | str | type | np.dtype[Any]"

# For each type: how OpenVINO prints it, and the dtype that holds its bits.
_NATIVE = {
    "boolean": ("char", "?"),
    "f16": ("float16", "f2"),
    "f32": ("float32", "f4"),
    "f64": ("double64", "f8"),
    **{f"i{8 * size}": (f"int{8 * size}_t", f"i{size}") for size in (1, 2, 4, 8)},
    **{f"u{8 * size}": (f"uint{8 * size}_t", f"u{size}") for size in (1, 2, 4, 8)},
}
_FOREIGN = {
    "bf16": ("bfloat16", "f2"),
    "i4": ("int4_t", "i1"),
    "nf4": ("nfloat4", "u1"),
    "string": ("string", "S"),
    **{f"u{bits}": (f"uint{bits}_t", "u1") for bits in (1, 2, 3, 4, 6)},
}
# The names of dtypes in the ml_dtypes package, which is never imported.
_ML_DTYPES = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float8_e8m0fnu": "f8e8m0",
    "float4_e2m1fn": "f4e2m1",
    "int4": "i4",
    "uint4": "u4",
    "uint2": "u2",
}

TYPES: list[Type] = []
"""Every type, by its `ov_element_type_e` code."""
_BY_NAME: dict[str, Type] = {}
_BY_DTYPE: dict[np.dtype[Any], Type] = {}


class Type:
    """An element type: `Type.f32`, `Type(np.float32)` and `Type("f32")` are one object."""

    __slots__ = ("_code", "_dtype", "_label", "_native", "bitwidth", "type_name")
    _code: int
    _dtype: np.dtype[Any]
    _label: str
    _native: bool  # NumPy has this type, so `_dtype` gives its values and not only its bits
    bitwidth: int
    type_name: str

    dynamic: ClassVar[Type]
    boolean: ClassVar[Type]
    bf16: ClassVar[Type]
    f16: ClassVar[Type]
    f32: ClassVar[Type]
    f64: ClassVar[Type]
    i4: ClassVar[Type]
    i8: ClassVar[Type]
    i16: ClassVar[Type]
    i32: ClassVar[Type]
    i64: ClassVar[Type]
    u1: ClassVar[Type]
    u2: ClassVar[Type]
    u3: ClassVar[Type]
    u4: ClassVar[Type]
    u6: ClassVar[Type]
    u8: ClassVar[Type]
    u16: ClassVar[Type]
    u32: ClassVar[Type]
    u64: ClassVar[Type]
    nf4: ClassVar[Type]
    f8e4m3: ClassVar[Type]
    f8e5m2: ClassVar[Type]
    f8e8m0: ClassVar[Type]
    f4e2m1: ClassVar[Type]
    string: ClassVar[Type]

    def __new__(cls, source: TypeLike) -> Type:
        if isinstance(source, Type):
            return source
        if isinstance(source, str) and source.lower() in _BY_NAME:
            return _BY_NAME[source.lower()]
        dtype = np.dtype(source)
        if dtype in _BY_DTYPE:
            return _BY_DTYPE[dtype]
        if dtype.kind in "SUT":
            return Type.string
        if dtype.name in _ML_DTYPES:
            return _BY_NAME[_ML_DTYPES[dtype.name]]
        if not dtype.isnative:
            return Type(dtype.newbyteorder())
        raise MismatchError(f"no element type holds NumPy's {dtype}")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Type, (self.type_name,)

    def __repr__(self) -> str:
        return f"<Type: '{self._label}'>"

    def to_dtype(self) -> np.dtype[Any]:
        """The dtype of `Tensor.data`. For a type that NumPy lacks, it only holds the bits."""
        return self._dtype

    def get_type_name(self) -> str:
        return self.type_name

    def get_bitwidth(self) -> int:
        return self.bitwidth

    def get_size(self) -> int:
        return (self.bitwidth + 7) // 8

    def is_dynamic(self) -> bool:
        return self is Type.dynamic

    def is_static(self) -> bool:
        return self is not Type.dynamic

    def is_real(self) -> bool:
        return self.type_name.startswith(("f", "bf"))

    def is_integral(self) -> bool:
        return not self.is_real()

    def is_integral_number(self) -> bool:
        return self.is_integral() and self is not Type.boolean

    def is_signed(self) -> bool:
        return self.type_name[0] in "bfi"

    def is_quantized(self) -> bool:
        return self.type_name.startswith(("i4", "i8", "i32", "u8", "nf4", "f4", "f8"))

    def compatible(self, other: Type) -> bool:
        return self.merge(other) is not None

    def merge(self, other: Type) -> Type | None:
        """The more specific of two compatible types, or None."""
        if self.is_dynamic():
            return other
        return self if other is self or other.is_dynamic() else None

    to_string = get_type_name
    size = property(get_size)
    real = property(is_real)
    integral = property(is_integral)
    integral_number = property(is_integral_number)
    signed = property(is_signed)
    quantized = property(is_quantized)


def _define_types() -> None:
    for code in range(lib.F8E8M0 + 1):
        new = object.__new__(Type)
        name = decode(lib.pyov_type_name(code))
        label, dtype = _NATIVE.get(name) or _FOREIGN.get(name, (name, "u1"))
        new._code, new._dtype, new._label = code, np.dtype(dtype), label
        new._native, new.bitwidth, new.type_name = name in _NATIVE, lib.pyov_type_bits(code), name
        if new._native:
            _BY_DTYPE[new._dtype] = new
        _BY_NAME[name] = new
        TYPES.append(new)
        setattr(Type, name, new)


_define_types()
