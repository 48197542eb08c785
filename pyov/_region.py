"""Regions of tensors."""

from __future__ import annotations

import operator
from typing import Any

from ._capi import CData
from ._shapes import Strides
from ._tensor import Dims, Tensor
from ._types import Array, Type
from .errors import MismatchError, OutOfBoundsError, UnsupportedError


class StridedRegion(Tensor):
    """A region with gaps. The library takes only dense tensors, so it gets a new copy."""

    __slots__ = ()
    _lender: Array

    @property
    def _handle(self) -> CData:
        return Tensor(self._lender)._handle

    @_handle.setter
    def _handle(self, handle: CData) -> None:
        raise UnsupportedError("a region with gaps cannot stand for another tensor")

    def get_element_type(self) -> Type:
        return Type(self._lender.dtype)

    def get_strides(self) -> Strides:
        return Strides(self._lender.strides)

    strides = property(get_strides)

    def is_continuous(self) -> bool:
        return False

    def set_shape(self, shape: Dims) -> None:
        if tuple(shape) != self._lender.shape:
            raise MismatchError(f"a region with gaps keeps its shape {self.shape}, got {shape}")

    @property
    def data(self) -> Array:
        return self._lender[...]

    def __reduce__(self) -> tuple[type[Tensor], tuple[Array]]:
        return Tensor, (self._lender,)


def become_region(
    tensor: Tensor, other: Tensor, begin: Dims | None = None, end: Dims | None = None
) -> None:
    """Makes a new `tensor` share the elements of `other` from `begin` up to `end`."""
    if not other.element_type._native:
        raise UnsupportedError(f"a tensor of {other.element_type.type_name} has no regions")
    whole = other.data
    starts = [0] * whole.ndim if begin is None else list(map(operator.index, begin))
    stops = list(map(operator.index, whole.shape if end is None else end))
    limits = zip(starts, stops, whole.shape, strict=False)
    if not len(starts) == len(stops) == whole.ndim or not all(
        0 <= a <= b <= n for a, b, n in limits
    ):
        raise OutOfBoundsError(f"{starts} to {stops} is no region of the shape {other.shape}")
    index: Any = (*map(slice, starts, stops), ...)
    part = whole[index]
    if part.flags.c_contiguous:
        tensor._borrow(part, part.shape)
    else:
        tensor.__class__, tensor._lender = StridedRegion, part
