"""Sparse tensors, on arrays that C, NumPy and SciPy share."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._capi import CData, c_names, check, create, decode, fetch, ffi, lib
from ._convert import convert_exactly, is_sparse
from ._kernel import TYPE_CODES, Settings, as_operand, check_out, describe
from ._tensor import Tensor
from ._types import TYPES, Array, Type, TypeLike
from .errors import InvalidArgumentError, MismatchError, OutOfBoundsError

FORMATS = ("dense", "coo", "csr", "csc", "csf")
"""By their `pyov_format_e` codes."""

_Product: TypeAlias = "tuple[object, CData, tuple[int, ...], object]"
"""Which product it is, its `pyov_operand_t`, the result's shape, and what the operand points at."""


def _format_code(name: str) -> int:
    if not isinstance(name, str) or name.lower() not in FORMATS[1:]:
        raise InvalidArgumentError(f"the format is {name!r}, expected coo, csr, csc or csf")
    return FORMATS.index(name.lower())


def _one_each(items: Iterable[Any], count: int, field: str) -> list[Any]:
    listed = list(items)
    if len(listed) != count:
        raise MismatchError(f"{field} has {len(listed)} entries, expected {count}")
    return listed


def c_dim_names(names: Iterable[str | None] | None, rank: int, keep: list[CData]) -> CData:
    return ffi.NULL if names is None else c_names(_one_each(names, rank, "dim_names"), keep)[0]


def _axes(order: Iterable[int], rank: int) -> list[int]:
    axes = [operator.index(axis) for axis in _one_each(order, rank, "axis_order")]
    if any(abs(axis) >= 2**31 for axis in axes):
        raise MismatchError(f"axis_order is {axes}, expected each of 0 to {rank - 1} once")
    return axes


def _vector(value: object, field: str, keep: list[Any]) -> tuple[int, CData, int, int]:
    """The fields of a `pyov_indices_t`."""
    array = as_operand(value)
    if array.ndim != 1:
        raise MismatchError(f"{field} has the shape {array.shape}, expected one axis")
    if not array.size and field != "values" and array.dtype.kind == "f":
        array = array.astype(np.int32)  # an empty list
    keep.append(array if array.flags.c_contiguous else array.copy())
    return TYPE_CODES[array.dtype], ffi.from_buffer(keep[-1]), len(array), 1


def _plain(array: Array) -> Array:
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def lend(array: Array) -> Tensor:
    """A tensor with the array's values, on its memory if that is contiguous and aligned."""
    return Tensor(_plain(array), shared_memory=True)


class SparseTensor:
    """A tensor that stores only some entries, in any order. Those at one place add up.

    `SparseTensor(format, shape, values, indices, indptr)` checks the arrays and shares their
    memory, so leave the indices unchanged afterwards, or pass `copy=True`.

    - "coo": `indices` has an array of coordinates for each axis.
    - "csr" and "csc": `indices` and `indptr` are one array each, as in SciPy.
    - "csf": `indices` has an array for each level, and `indptr` one for each level but the last.
    """

    __slots__ = ("_handle", "_layout", "_lenders", "_product")
    __array_ufunc__ = None  # so that NumPy leaves `array @ tensor` to us
    _handle: CData
    _layout: CData
    _lenders: object  # what keeps borrowed memory alive
    _product: _Product  # the latest

    def __init__(
        self,
        format: str,
        shape: Iterable[int],
        values: Any,
        indices: Any,
        indptr: Any = (),
        axis_order: Iterable[int] | None = None,
        dim_names: Iterable[str | None] | None = None,
        *,
        copy: bool = False,
    ) -> None:
        layout = ffi.new("pyov_sparse_layout_t *")
        layout.format = code = _format_code(format)
        dims = [operator.index(length) for length in shape]
        if len(dims) > lib.PYOV_MAX_RANK or max(map(abs, dims), default=0) >= 2**63:
            raise MismatchError(f"the shape {dims} is too large: expected at most 16 axes of int64")
        rank = levels = len(dims)
        layout.rank, layout.dims = rank, dims
        if code in (lib.PYOV_FORMAT_CSR, lib.PYOV_FORMAT_CSC):
            indices, indptr, levels, pointers = [indices], [indptr], 1, 1
        else:
            pointers = max(rank - 1, 0) if code == lib.PYOV_FORMAT_CSF else 0
        arrays: list[Array] = []
        names: list[CData] = []
        layout.type, layout.values, layout.nnz, _ = _vector(values, "values", arrays)
        for field, given, count in (("indices", indices, levels), ("indptr", indptr, pointers)):
            listed = _one_each(given, count, field)
            setattr(layout, field, [_vector(array, field, arrays) for array in listed])
        if code == lib.PYOV_FORMAT_CSF:
            layout.axis_order = _axes(range(rank) if axis_order is None else axis_order, rank)
        if dim_names is not None:
            layout.dim_names = list(c_dim_names(dim_names, rank, names))
        self._adopt(lib.pyov_sparse_create, (layout, copy), None if copy else arrays)

    def _adopt(self, make: Callable[..., int], args: Sequence[object], lenders: object) -> None:
        self._handle = create("pyov_sparse_t", make, lib.pyov_sparse_free, *args)
        self._layout = fetch("pyov_sparse_layout_t *", lib.pyov_sparse_get_layout, self._handle)
        self._lenders, self._product = lenders, (None, None, (), None)

    @staticmethod
    def _take(make: Callable[..., int], *args: object, lenders: object = None) -> SparseTensor:
        """The tensor that a C function gives through its last argument."""
        new = object.__new__(SparseTensor)
        new._adopt(make, args, lenders)
        return new

    @staticmethod
    def from_dense(
        array: Any,
        format: str = "csr",
        dim_names: Iterable[str | None] | None = None,
        *,
        index_type: TypeLike = Type.dynamic,
        axis_order: Iterable[int] | None = None,
    ) -> SparseTensor:
        """The elements that are not zero. Indices are int32 where that will do, or else int64."""
        values, keep = as_operand(array), list[CData]()
        dense = lend(values)
        target = _target(values.ndim, format, dim_names, index_type, axis_order, keep)
        return SparseTensor._take(lib.pyov_sparse_from_dense, dense._handle, target)

    @staticmethod
    def from_scipy(
        matrix: Any, dim_names: Iterable[str | None] | None = None, *, copy: bool = False
    ) -> SparseTensor:
        """Shares the arrays of a COO matrix, or of a CSR or CSC matrix that is canonical.

        SciPy sorts any other in place, unasked, so that is copied. Other formats become CSR.
        """
        tensor = _on_scipy_arrays(matrix, dim_names, copy)
        if copy or tensor.format == "coo" or tensor.is_canonical:
            return tensor
        return SparseTensor._take(lib.pyov_sparse_create, tensor._layout, True)

    def to_format(
        self,
        format: str,
        dim_names: Iterable[str | None] | None = None,
        *,
        index_type: TypeLike = Type.dynamic,
        axis_order: Iterable[int] | None = None,
    ) -> SparseTensor:
        """A canonical tensor of that format, which is this one if nothing would change."""
        plain = dim_names is None and axis_order is None and index_type is Type.dynamic
        if plain and format == self.format and self.is_canonical:
            return self
        keep: list[CData] = []
        target = _target(self.ndim, format, dim_names, index_type, axis_order, keep)
        return SparseTensor._take(lib.pyov_sparse_convert, self._handle, target)

    def to_dense(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        dense = lend(array)
        check(lib.pyov_sparse_to_dense(self._handle, dense._handle))
        return array

    def to_scipy(self, copy: bool = False) -> Any:
        """A SciPy array of the same format, or COO for CSF. SciPy has no f16, so that gives f32.

        A canonical tensor's arrays are shared, read-only. SciPy would sort any other's in place.
        """
        sparse = importlib.import_module("scipy.sparse")
        if self.format == "csf":
            return self.to_format("coo").to_scipy(copy=True)
        values = self.values.astype(np.float32) if self.dtype == np.float16 else self.values
        canonical = self.is_canonical
        coo = self.format == "coo"
        parts = (values, self.indices) if coo else (values, self.indices, self.indptr)
        make = getattr(sparse, f"{self.format}_array")
        matrix = make(parts, shape=self.shape, copy=copy or not canonical)
        if canonical:
            matrix.has_canonical_format = True
        return matrix

    def astype(self, dtype: TypeLike) -> SparseTensor:
        """The same entries, with values that are rounded but otherwise unchanged."""
        wanted = Type(dtype)
        if wanted._code == self._layout.type:
            return self
        if not wanted._native:
            raise MismatchError(f"a sparse tensor cannot hold {wanted.type_name}")
        return self._with_values(convert_exactly(self.values, wanted._dtype, "the sparse tensor"))

    def _with_values(self, values: Array) -> SparseTensor:
        layout = ffi.new("pyov_sparse_layout_t *", self._layout[0])
        layout.type, layout.values = Type(values.dtype)._code, ffi.from_buffer(values)
        return SparseTensor._take(lib.pyov_sparse_create, layout, False, lenders=(self, values))

    def with_dim_names(self, dim_names: Iterable[str | None]) -> SparseTensor:
        """The same arrays, under other names."""
        layout, keep = ffi.new("pyov_sparse_layout_t *", self._layout[0]), list[CData]()
        layout.dim_names = list(c_dim_names(dim_names, self.ndim, keep))
        return SparseTensor._take(lib.pyov_sparse_create, layout, False, lenders=self)

    def _view(self, code: int, data: CData, count: int, stride: int) -> Array:
        dtype = TYPES[code]._dtype
        step = stride * dtype.itemsize
        extent = (count - 1) * step + dtype.itemsize if count else 0
        memory = memoryview(ffi.buffer(ffi.gc(data, lambda _: self), extent)).toreadonly()
        return np.frombuffer(memory, dtype)[::stride]

    def _views(self, arrays: CData, count: int) -> Any:
        if self.format in ("csr", "csc"):
            return self._view(arrays[0].type, arrays[0].data, arrays[0].count, arrays[0].stride)
        return tuple(self._view(a.type, a.data, a.count, a.stride) for a in arrays[0:count])

    @property
    def values(self) -> Array:
        return self._view(self._layout.type, self._layout.values, self.nnz, 1)

    @property
    def indices(self) -> Any:
        """One array for CSR and CSC. Otherwise a tuple, with one for each axis or level."""
        return self._views(self._layout.indices, self.ndim)

    @property
    def indptr(self) -> Any:
        """One array for CSR and CSC. Otherwise a tuple, which is empty for COO."""
        return self._views(self._layout.indptr, 0 if self.format == "coo" else self.ndim - 1)

    @property
    def axis_order(self) -> tuple[int, ...]:
        """The axes from the slowest to the fastest, in a canonical tensor's entries."""
        return tuple(self._layout.axis_order[0 : self.ndim])

    @property
    def format(self) -> str:
        return FORMATS[int(self._layout.format)]

    @property
    def ndim(self) -> int:
        return int(self._layout.rank)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(ffi.unpack(self._layout.dims, self._layout.rank))

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return int(self._layout.nnz)

    @property
    def dim_names(self) -> list[str]:
        """A name for each axis, or none at all."""
        return read_dim_names(self._layout)

    @property
    def element_type(self) -> Type:
        return TYPES[int(self._layout.type)]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element_type._dtype

    @property
    def is_canonical(self) -> bool:
        """Whether the entries are sorted, with no two at one place. This reads them all."""
        return bool(fetch("bool", lib.pyov_sparse_is_canonical, self._handle))

    def __matmul__(self, other: Any) -> Any:
        quick = _repeat_product(self, True, other)
        return multiply_sparse(self, other, None) if quick is None else quick

    def __rmatmul__(self, other: Any) -> Any:
        return multiply_sparse(other, self, None)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise MismatchError("a sparse tensor cannot become an array without a copy")
        return np.asarray(self.to_dense(), dtype)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        arrays = self.values, self.indices, self.indptr
        labels = self.axis_order, self.dim_names or None
        return SparseTensor, (self.format, self.shape, *arrays, *labels)

    def __repr__(self) -> str:
        kind = f"{self.format} {self.element_type.type_name}"
        return f"<SparseTensor: {kind} shape{list(self.shape)} nnz: {self.nnz}>"


def read_dim_names(header: CData) -> list[str]:
    names = [decode(name) for name in header.dim_names[0 : header.rank]]
    return names if any(names) else []


def _target(
    rank: int,
    format: str,
    dim_names: Iterable[str | None] | None,
    index_type: TypeLike,
    axis_order: Iterable[int] | None,
    keep: list[CData],
) -> CData:
    names = c_dim_names(dim_names, rank, keep)
    keep.append(ffi.NULL if axis_order is None else ffi.new("int32_t[]", _axes(axis_order, rank)))
    fields = _format_code(format), Type(index_type)._code, keep[-1], names
    return ffi.new("pyov_sparse_target_t *", fields)


def _on_scipy_arrays(
    matrix: Any, dim_names: Iterable[str | None] | None = None, copy: bool = False
) -> SparseTensor:
    if not hasattr(matrix, "tocoo"):
        raise TypeError(f"expected a SciPy sparse matrix, got {type(matrix).__name__}")
    shape = matrix.shape
    if matrix.format == "coo" or len(shape) != 2:
        m = matrix.tocoo()
        coords = m.coords if hasattr(m, "coords") else (m.row, m.col)
        return SparseTensor("coo", shape, m.data, coords, dim_names=dim_names, copy=copy)
    m = matrix if matrix.format == "csc" else matrix.tocsr()
    used = slice(m.indptr[-1])  # SciPy's arrays may have room to spare
    arrays = m.data[used], m.indices[used], m.indptr
    return SparseTensor(m.format, shape, *arrays, dim_names=dim_names, copy=copy)


def as_sparse(value: Any) -> SparseTensor:
    """For the length of one call, in which a SciPy matrix does not change."""
    return value if isinstance(value, SparseTensor) else _on_scipy_arrays(value)


def bind_sparse(
    request: CData, index: int, value: Any, element_type: Type, subject: str, lasting: bool = True
) -> SparseTensor:
    """Binds a SparseTensor or a SciPy matrix to an input. Keep the result while it is bound.

    A `lasting` binding copies a SciPy matrix, as it would an array.
    """
    try:
        if not isinstance(value, SparseTensor):
            value = _on_scipy_arrays(value, copy=lasting)
        tensor: SparseTensor = value.astype(element_type)
    except (MismatchError, OutOfBoundsError) as error:
        raise type(error)(f"{subject}: {error}") from None
    check(lib.pyov_infer_request_set_sparse_input(request, index, tensor._handle))
    return tensor


def _computed_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Narrow types are multiplied in 32 bits."""
    return dtype if dtype.itemsize >= 4 else np.dtype("f4" if dtype.kind == "f" else "i4")


def _plan_product(matrix: SparseTensor, on_left: bool, array: Array) -> _Product:
    keep: list[CData] = []
    operand, dims = describe([array], keep), ffi.new("int64_t[]", lib.PYOV_MAX_RANK)
    rank = fetch("int64_t", lib.pyov_sparse_matmul_shape, matrix._handle, on_left, operand, dims)
    product = (on_left, array.dtype, array.shape), operand, tuple(dims[0:rank]), keep
    matrix._product = product
    return product


def _repeat_product(matrix: SparseTensor, on_left: bool, x: Any) -> Array | None:
    """The quick way: an array like the last one that the tensor met. Otherwise gives None."""
    key, operand, shape, _keep = matrix._product
    if type(x) is not np.ndarray or key != (on_left, x.dtype, x.shape):
        return None
    y, memory = np.empty(shape, x.dtype), ffi.from_buffer
    handle, threads = matrix._handle, Settings.threads
    check(lib.pyov_sparse_matmul(handle, on_left, operand, memory(_plain(x)), memory(y), threads))
    return y


def multiply_sparse(a: Any, b: Any, out: Any) -> Any:
    """The product of two operands, of which at least one is sparse."""
    on_left = is_sparse(a)
    matrix, other = (as_sparse(a), b) if on_left else (as_sparse(b), a)
    if out is None and (quick := _repeat_product(matrix, on_left, other)) is not None:
        return quick
    array = as_sparse(other).to_dense() if is_sparse(other) else as_operand(other)
    if matrix.ndim > 2 and (not on_left or array.ndim > 2):
        from .ops import matmul

        dense = matrix.to_dense()
        return matmul(dense, array, out) if on_left else matmul(array, dense, out)
    dtype = np.promote_types(matrix.dtype, array.dtype)
    computed = _computed_dtype(dtype)
    if computed != matrix.dtype:
        matrix = matrix._with_values(matrix.values.astype(computed))
    array = _plain(array.astype(computed, copy=False))
    _, operand, shape, _keep = _plan_product(matrix, on_left, array)
    room = target = np.empty(shape, dtype) if out is None else check_out(out, (shape, dtype))
    if computed != dtype or (out is not None and not _is_free(target, array, matrix.values)):
        room = np.empty(shape, computed)
    memory = ffi.from_buffer(array), ffi.from_buffer(room)
    check(lib.pyov_sparse_matmul(matrix._handle, on_left, operand, *memory, Settings.threads))
    if room is not target:
        with np.errstate(over="ignore"):
            np.copyto(target, room, "unsafe")
    return target if out is None else out


def _is_free(target: Array, *operands: Array) -> bool:
    """Whether a product can be written straight into it."""
    usable = target.flags.c_contiguous and target.flags.aligned
    return usable and not any(np.may_share_memory(target, operand) for operand in operands)
