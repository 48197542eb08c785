"""The runtime's own ops, called at once on arrays.

Operands broadcast and take a common type as they do in NumPy. `out` must have the result's shape
and dtype. It may have any strides, and may overlap the operands.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy import empty, ndarray

from ._capi import CData, error_for, ffi, lib
from ._convert import convert_exactly, is_sparse
from ._kernel import (
    Settings,
    as_operand,
    call,
    describe,
    kernel_name,
    kernels,
    new_kernel,
    op_kernel,
)
from ._types import Array
from .errors import InvalidArgumentError

_from_buffer, _run, _BYTES = ffi.from_buffer, lib.pyov_kernel_run, ffi.typeof("char[]")
_F32 = np.dtype(np.float32)


class _Binary(Protocol):
    def __call__(self, a: Any, b: Any, out: Any = None) -> Any: ...


def set_num_threads(count: int) -> int:
    """Sets the most threads that later calls use, or 0 for the default. Gives the old setting."""
    if not 0 <= operator.index(count) < 2**31:
        raise InvalidArgumentError(f"expected a thread count of 0 or more, got {count}")
    old, Settings.threads = Settings.threads, count
    kernels.clear()
    return old


def _repeat(key: tuple[Any, ...], a: Array, b: Array | None, out: Any) -> Array | None:
    """The quick way: a kernel that is ready, on contiguous arrays. Gives None for anything else."""
    kernel = kernels.get(key)
    if kernel is None:
        return None
    handle, shape, dtype, _ = kernel
    if out is None:
        out = empty(shape, dtype)
    elif type(out) is not ndarray or out.dtype is not dtype or out.shape != shape:
        return None
    try:
        if b is None:
            status = _run(handle, (_from_buffer(_BYTES, a), _from_buffer(_BYTES, out, True)), 2)
        else:
            first, second = _from_buffer(_BYTES, a), _from_buffer(_BYTES, b)
            status = _run(handle, (first, second, _from_buffer(_BYTES, out, True)), 3)
    except ValueError:  # not contiguous, or read-only
        return None
    if status:
        raise error_for(status)
    return out  # type: ignore[no-any-return]


def _beside(array: Array, number: Any) -> Any:
    """A Python number in the array's dtype, if it is plain that this changes nothing."""
    kind = array.dtype.kind
    if type(number) in (int, float) and kind == "f" and abs(number) < 65000:
        return np.array(number, array.dtype)
    if type(number) is int and kind in "iu" and 0 <= number < 128:
        return np.array(number, array.dtype)
    return number


def _promote(*values: Any, real: bool = False) -> list[Array]:
    """Arrays of one dtype. Python's numbers follow the arrays, as in NumPy 2."""
    if all(type(x) is ndarray and x.dtype is _F32 for x in values):
        return list(values)
    operands = [x if type(x) in (int, float) else as_operand(x) for x in values]
    dtype = np.result_type(*operands)
    if real and dtype.kind != "f":
        dtype = np.dtype(np.float64)
    return [
        x.astype(dtype, copy=False)
        if isinstance(x, ndarray)
        else convert_exactly(np.asarray(x, float if dtype.kind == "f" else None), dtype, "the op")
        for x in operands
    ]


def _as_truths(*values: Any) -> list[Array]:
    return [as_operand(x).astype(bool, copy=False) for x in values]


def _as_reals(*values: Any) -> list[Array]:
    return _promote(*values, real=True)


def _as_comparable(a: Any, b: Any) -> list[Array]:
    """Integers keep their order even where no one type holds both."""
    try:
        x, y = _promote(a, b)
    except ValueError:
        a, b = as_operand(a), as_operand(b)
        x, y = _promote(a, b)
    given = (as_operand(z) for z in (a, b) if type(z) is not int)
    if x.dtype != np.float64 or any(z.dtype.kind == "f" for z in given):
        return [x, y]
    a, b = as_operand(a), as_operand(b)
    negative = (a < 0) | (b < 0)  # there, signed is 0 and unsigned is 1
    return [np.where(negative, z.dtype.kind == "u", z.astype(np.uint64)) for z in (a, b)]


def _binary(
    name: str, op: str, prepare: Callable[..., list[Array]] = _promote, on_truths: str = ""
) -> _Binary:
    def function(a: Any, b: Any, out: Any = None) -> Any:
        if type(b) is not ndarray and type(a) is ndarray and prepare is not _as_truths:
            b = _beside(a, b)
        if type(a) is ndarray is type(b):
            result = _repeat((name, a.dtype, a.shape, b.dtype, b.shape), a, b, out)
            if result is not None:
                return result
        a, b = prepare(a, b)
        if out is None and a.ndim == b.ndim and a.flags.fnc and b.flags.f_contiguous:
            return function(a.T, b.T).T
        chosen = on_truths if on_truths and a.dtype.kind == "b" else op
        return call(name, lambda: op_kernel(chosen, (a, b)), (a, b), out)[0]

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The runtime's {op}, element by element."
    return function


add = _binary("add", "Add", on_truths="LogicalOr")
subtract = _binary("subtract", "Subtract")
multiply = _binary("multiply", "Multiply", on_truths="LogicalAnd")
divide = _binary("divide", "Divide", _as_reals)
power = _binary("power", "Power")
mod = _binary("mod", "FloorMod")
fmod = _binary("fmod", "Mod")
minimum = _binary("minimum", "Minimum", on_truths="LogicalAnd")
maximum = _binary("maximum", "Maximum", on_truths="LogicalOr")
squared_difference = _binary("squared_difference", "SquaredDifference")
equal = _binary("equal", "Equal", _as_comparable)
not_equal = _binary("not_equal", "NotEqual", _as_comparable)
less = _binary("less", "Less", _as_comparable)
less_equal = _binary("less_equal", "LessEqual", _as_comparable)
greater = _binary("greater", "Greater", _as_comparable)
greater_equal = _binary("greater_equal", "GreaterEqual", _as_comparable)
logical_and = _binary("logical_and", "LogicalAnd", _as_truths)
logical_or = _binary("logical_or", "LogicalOr", _as_truths)
logical_xor = _binary("logical_xor", "LogicalXor", _as_truths)
bitwise_and = _binary("bitwise_and", "BitwiseAnd")
bitwise_or = _binary("bitwise_or", "BitwiseOr")
bitwise_xor = _binary("bitwise_xor", "BitwiseXor")


def logical_not(x: Any, out: Any = None) -> Any:
    arrays = _as_truths(x)
    return call("logical_not", lambda: op_kernel("LogicalNot", arrays), arrays, out)[0]


def select(condition: Any, a: Any, b: Any, out: Any = None) -> Any:
    """`a` where the condition holds, and `b` elsewhere."""
    arrays = _as_truths(condition) + _promote(a, b)
    return call("select", lambda: op_kernel("Select", arrays), arrays, out)[0]


def _is_transposed(x: Array) -> bool:
    return x.ndim > 1 and not x.flags.c_contiguous and x.swapaxes(-1, -2).flags.c_contiguous


def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """The matrix product. Either operand may be a SparseTensor or a SciPy matrix."""
    if type(a) is ndarray is type(b):
        result = _repeat((("matmul", False, False), a.dtype, a.shape, b.dtype, b.shape), a, b, out)
        if result is not None:
            return result
    elif is_sparse(a) or is_sparse(b):
        from ._sparse import multiply_sparse

        return multiply_sparse(a, b, out)
    arrays = _promote(a, b)
    turned = [_is_transposed(x) for x in arrays]
    arrays = [x.swapaxes(-1, -2) if turn else x for x, turn in zip(arrays, turned, strict=True)]

    def make() -> CData:
        return op_kernel("MatMul", arrays, transpose_a=turned[0], transpose_b=turned[1])

    return call(("matmul", *turned), make, arrays, out)[0]


def _normalize(op: str, x: Any, axis: int, out: Any) -> Any:
    if type(x) is ndarray:
        result = _repeat(((op, axis), x.dtype, x.shape), x, None, out)
        if result is not None:
            return result
    arrays = _as_reals(x)
    return call((op, axis), lambda: op_kernel(op, arrays, axis=axis), arrays, out)[0]


def softmax(x: Any, axis: int = -1, out: Any = None) -> Any:
    return _normalize("Softmax", x, axis, out)


def log_softmax(x: Any, axis: int = -1, out: Any = None) -> Any:
    return _normalize("LogSoftmax", x, axis, out)


def top_k(
    x: Any, k: int, axis: int = -1, largest: bool = True, out: tuple[Any, Any] = (None, None)
) -> tuple[Any, Any]:
    """The k best values along an axis, best first, and their int64 indices.

    Of equal values the first wins, and NaN is the largest. A shorter axis is given whole.
    """
    array, mode = as_operand(x), "max" if largest else "min"

    def make() -> CData:
        operands = array, np.array(_as_count(k), np.int64)
        return op_kernel("TopK", operands, 1, axis=axis, mode=mode, index_element_type="i64")

    values, indices = call(("top_k", operator.index(k), axis, mode), make, (array,), *out)
    return values, indices


def _as_count(k: int) -> int:
    if abs(operator.index(k)) >= 2**63:
        raise InvalidArgumentError(f"k is {k}, which is out of range")
    return int(k)


def _in_top_k_kernel(scores: Array, targets: Array, k: int) -> CData:
    keep: list[CData] = []
    operands = describe((scores, targets), keep)
    return new_kernel(lib.pyov_in_top_k_create, operands, operands + 1, _as_count(k), ffi.NULL)


def in_top_k(scores: Any, targets: Any, k: int, out: Any = None) -> Any:
    """For each row of scores, whether fewer than k are greater than that of its target class.

    A row that holds a NaN is a miss. The result is boolean, and `out` may also be uint8.
    """
    name = "in_top_k", operator.index(k)
    if type(scores) is ndarray is type(targets):
        key = name, scores.dtype, scores.shape, targets.dtype, targets.shape
        result = _repeat(key, scores, targets, out)
        if result is not None:
            return result
    x, classes = as_operand(scores), as_operand(targets)
    room = out.view(bool) if isinstance(out, ndarray) and out.dtype == np.uint8 else out
    hits = call(name, lambda: _in_top_k_kernel(x, classes, k), (x, classes), room)[0]
    return hits if out is None else out


def in_top_k_kernel(scores: Any, targets: Any, k: int) -> str:
    """The name of the micro-kernel that `in_top_k` would run. It checks all but the targets."""
    return kernel_name(_in_top_k_kernel(as_operand(scores), as_operand(targets), k))
