"""Converting arrays to the type that a port wants, unless that would mangle their values."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._types import Array
from .errors import MismatchError


def unwrap_column(value: Any) -> Any:
    """One of Arrow's fixed-shape tensor columns as an array, and anything else as it is."""
    if not hasattr(value, "null_count") or not hasattr(getattr(value, "type", 0), "permutation"):
        return value
    if value.null_count:
        raise MismatchError(f"{value.null_count} of the column's tensors are null")
    if hasattr(value, "num_chunks"):
        value = value.chunk(0) if value.num_chunks == 1 else value.combine_chunks()
    return value.to_numpy_ndarray()


def needs_dlpack(value: Any) -> bool:
    """Whether it speaks DLPack, and NumPy cannot take it otherwise, as with PyTorch's bfloat16."""
    if not hasattr(value, "__dlpack__") or hasattr(value, "null_count"):
        return False
    try:
        value.__array__()
    except (AttributeError, TypeError):
        return True
    return False


def _foreign_array(value: Any) -> Array:
    if not needs_dlpack(value):
        return np.asarray(unwrap_column(value))
    from ._tensor import Tensor

    return Tensor.from_dlpack(value)._values()


def as_array(value: object, subject: str) -> Array:
    try:
        array = value if type(value) is np.ndarray else _foreign_array(value)
        return np.array(array.tolist()) if array.dtype.kind == "O" else array
    except ValueError as error:
        raise MismatchError(f"{subject} is not a rectangular array: {error}") from None


def is_sparse(value: object) -> bool:
    """Whether it is a SparseTensor or one of SciPy's matrices, without importing either."""
    return hasattr(value, "nnz") and (hasattr(value, "to_scipy") or hasattr(value, "tocoo"))


def _changed(source: Array, result: Array) -> Array:
    """Marks the elements that a cast did more to than round a real number."""
    if source.dtype.kind == "f" and result.dtype.kind == "f":
        return np.asarray(np.isinf(result) & np.isfinite(source))
    changed = (result.astype(source.dtype) != source) | ((result < 0) != (source < 0))
    # Some CPUs saturate, so a real just past an integer type's range can survive a round trip.
    for real, whole in ((source, result), (result, source)):
        if real.dtype.kind == "f" and whole.dtype.kind in "iu":
            changed |= real.astype(np.float64) >= float(np.iinfo(whole.dtype).max + 1)
    return np.asarray(changed)


def _always_fits(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    if source.kind in "iu" and target.kind == "f":
        return source.itemsize < target.itemsize
    return np.can_cast(source, target)


def _surely_kept(source: Array, result: Array) -> bool:
    """A quick test that settles the usual conversions."""
    if source.size == 0 or _always_fits(source.dtype, result.dtype):
        return True
    if source.dtype.kind == "f" and result.dtype.kind == "f":
        return not np.isinf(result).any()
    if source.dtype.kind in "iu" and result.dtype.kind in "iu":
        limits = np.iinfo(result.dtype)
        return limits.min <= int(source.min()) and int(source.max()) <= limits.max
    return False


def refuse_changes(source: Array, changed: Array, subject: str, type_name: str) -> None:
    if changed.any():
        value = f"the {source.dtype.name} value {source[changed].flat[0]}"
        raise MismatchError(f"{subject} takes {type_name}, which cannot hold {value}")


def convert_exactly(array: Array, dtype: np.dtype[Any], subject: str) -> Array:
    """A C-contiguous array of `dtype`, which is `array` itself if that will do."""
    if array.dtype == dtype:
        return np.asarray(array, order="C")
    if array.dtype.type.__module__ == "ml_dtypes":
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise MismatchError(f"{subject} takes {dtype.name}, got {array.dtype.name}")
    with np.errstate(all="ignore"):
        result = array.astype(dtype, order="C")
        if not _surely_kept(array, result):
            refuse_changes(array, _changed(array, result), subject, dtype.name)
    return result
