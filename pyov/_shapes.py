"""Dimensions, and shapes whose dimensions are known or partly known."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import SupportsIndex, TypeAlias, cast, overload

from ._capi import CData, ffi
from .errors import InvalidArgumentError, MismatchError

DimensionLike: TypeAlias = "Dimension | SupportsIndex | str | Sequence[int] | None"
ShapeLike: TypeAlias = "PartialShape | str | Iterable[DimensionLike]"

_UNBOUNDED = -1
_LARGEST = 2**63 - 1


def _parse_bounds(text: str) -> tuple[int, int]:
    low, dots, high = (part.strip() for part in text.partition(".."))
    try:
        if dots:
            return int(low or 0), int(high or _UNBOUNDED)
        return (0, _UNBOUNDED) if low == "?" else (int(low), int(low))
    except ValueError:
        message = f"expected a dimension such as 3, ? or 2..8, got {text!r}"
        raise InvalidArgumentError(message) from None


def _split(text: str) -> list[str]:
    inner = text.strip()
    if inner[:1] + inner[-1:] in ("[]", "{}", "()"):
        inner = inner[1:-1].strip()
    return inner.split(",") if inner else []


class Dimension:
    """A length or a range of lengths. -1 stands for any length, or for no bound."""

    __slots__ = ("max_length", "min_length")
    min_length: int
    max_length: int

    def __init__(self, min_dimension: DimensionLike = -1, max_dimension: int | None = None) -> None:
        given = -1 if min_dimension is None else min_dimension
        if isinstance(given, Dimension):
            low, high = given.min_length, given.max_length
        elif isinstance(given, str):
            low, high = _parse_bounds(given)
        elif isinstance(given, Sequence):
            if len(given) != 2:
                raise InvalidArgumentError(f"expected a lower and an upper bound, got {given!r}")
            low, high = (operator.index(bound) for bound in cast(Sequence[int], given))
        else:
            low = operator.index(given)
            high = low if max_dimension is None else operator.index(max_dimension)
        if min(low, high) < -1 or max(low, high) > _LARGEST or 0 <= high < low:
            got = low if low == high else f"{low}..{high}"
            raise InvalidArgumentError(f"expected a length, -1 or a rising range, got {got}")
        self.min_length = max(low, 0)
        self.max_length = _UNBOUNDED if high == _LARGEST else high

    @staticmethod
    def dynamic() -> Dimension:
        return Dimension()

    @property
    def is_static(self) -> bool:
        return self.min_length == self.max_length

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    @property
    def _top(self) -> int:
        return _LARGEST if self.max_length == _UNBOUNDED else self.max_length

    def get_length(self) -> int:
        if self.is_dynamic:
            raise MismatchError(f"the dimension {self} is dynamic, so it has no length")
        return self.min_length

    def get_min_length(self) -> int:
        return self.min_length

    def get_max_length(self) -> int:
        return self.max_length

    def compatible(self, other: DimensionLike) -> bool:
        """Whether some length fits both."""
        that = Dimension(other)
        return max(self.min_length, that.min_length) <= min(self._top, that._top)

    def relaxes(self, other: DimensionLike) -> bool:
        """Whether every length that fits `other` fits this."""
        that = Dimension(other)
        return self.min_length <= that.min_length and self._top >= that._top

    def refines(self, other: DimensionLike) -> bool:
        return Dimension(other).relaxes(self)

    def same_scheme(self, other: DimensionLike) -> bool:
        that = Dimension(other)
        return self == that or (self.is_dynamic and that.is_dynamic)

    def to_string(self) -> str:
        if self.is_static:
            return str(self.min_length)
        high = "" if self.max_length == _UNBOUNDED else self.max_length
        return f"{self.min_length or ''}..{high}" if self.min_length or high else "?"

    __str__ = to_string
    __len__ = __index__ = get_length

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Dimension):
            return (self.min_length, self.max_length) == (other.min_length, other.max_length)
        if isinstance(other, SupportsIndex):
            length = operator.index(other)
            return (self.min_length, self.max_length) == (max(length, 0), length)
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self.max_length)

    def __repr__(self) -> str:
        return f"<Dimension: {self}>"


def _length(dimension: SupportsIndex | str) -> int:
    length = len(Dimension(dimension)) if isinstance(dimension, str) else operator.index(dimension)
    if not 0 <= length <= _LARGEST:
        raise InvalidArgumentError(f"expected a static dimension of 0 or more, got {length}")
    return length


class Shape(Sequence[int]):
    """Static dimensions. It equals a list or tuple of the same lengths."""

    __slots__ = ("_dims",)

    def __init__(self, dims: str | Iterable[SupportsIndex] = ()) -> None:
        self._dims = [_length(d) for d in (_split(dims) if isinstance(dims, str) else dims)]

    def _to_c(self, keep: list[CData]) -> tuple[int, CData]:
        """The fields of an `ov_shape_t`, valid for as long as `keep` lives."""
        keep.append(ffi.new("int64_t[]", self._dims))
        return len(self._dims), keep[-1]

    def __len__(self) -> int:
        return len(self._dims)

    def __iter__(self) -> Iterator[int]:
        return iter(self._dims)

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> Shape: ...
    def __getitem__(self, index: int | slice) -> int | Shape:
        return Shape(self._dims[index]) if isinstance(index, slice) else self._dims[index]

    def __setitem__(self, index: int, length: SupportsIndex) -> None:
        self._dims[index] = _length(length)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Shape | list | tuple):
            return self._dims == list(other)
        return NotImplemented

    def __copy__(self) -> Shape:
        return Shape(self)

    def to_string(self) -> str:
        return f"[{','.join(map(str, self._dims))}]"

    __str__ = to_string

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"


class Strides(Shape):
    """The bytes from one element to the next along each axis."""

    __slots__ = ()


class PartialShape:
    """Dimensions that may be unknown or bounded, or a shape whose very rank is unknown."""

    __slots__ = ("_dims",)
    _dims: list[Dimension] | None

    def __init__(self, dims: ShapeLike = ()) -> None:
        if isinstance(dims, PartialShape):
            self._dims = None if dims._dims is None else list(dims._dims)
        elif isinstance(dims, str):
            parts = _split(dims)
            self._dims = None if parts == ["..."] else [Dimension(part) for part in parts]
        else:
            self._dims = [Dimension(d) for d in dims]

    @staticmethod
    def dynamic(rank: DimensionLike = -1) -> PartialShape:
        """A shape with no known dimension, and by default no known rank."""
        known = Dimension(rank)
        return PartialShape([-1] * len(known) if known.is_static else "...")

    def _to_c(self, keep: list[CData]) -> tuple[tuple[int, int], CData]:
        """The fields of an `ov_partial_shape_t`, valid for as long as `keep` lives."""
        if self._dims is None:
            return (-1, -1), ffi.NULL
        keep.append(ffi.new("ov_dimension_t[]", [(d.min_length, d.max_length) for d in self]))
        return (len(self), len(self)), keep[-1]

    @property
    def _known(self) -> list[Dimension]:
        if self._dims is None:
            raise MismatchError("the shape's rank is dynamic, so it has no dimensions")
        return self._dims

    @property
    def rank(self) -> Dimension:
        return Dimension(-1 if self._dims is None else len(self._dims))

    @property
    def is_static(self) -> bool:
        return self._dims is not None and all(d.is_static for d in self._dims)

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    @property
    def all_non_negative(self) -> bool:
        return True

    def to_shape(self) -> Shape:
        if self.is_dynamic:
            raise MismatchError(f"expected a static shape, got {self}: use the partial shape")
        return Shape(self)

    def get_min_shape(self) -> Shape:
        return Shape(d.min_length for d in self)

    def get_max_shape(self) -> Shape:
        return Shape(d._top for d in self)

    def get_dimension(self, index: int) -> Dimension:
        return self[index]

    def compatible(self, other: ShapeLike) -> bool:
        """Whether some static shape fits both."""
        that = PartialShape(other)
        return self.rank.compatible(that.rank) and all(map(Dimension.compatible, self, that))

    def relaxes(self, other: ShapeLike) -> bool:
        """Whether every static shape that fits `other` fits this."""
        that = PartialShape(other)
        return self.rank.relaxes(that.rank) and all(map(Dimension.relaxes, self, that))

    def refines(self, other: ShapeLike) -> bool:
        return PartialShape(other).relaxes(self)

    def same_scheme(self, other: ShapeLike) -> bool:
        that = PartialShape(other)
        return self.rank == that.rank and all(map(Dimension.same_scheme, self, that))

    def to_string(self) -> str:
        return "[...]" if self._dims is None else f"[{','.join(map(str, self._dims))}]"

    get_shape = to_shape
    __str__ = to_string

    def __len__(self) -> int:
        return len(self._known)

    def __iter__(self) -> Iterator[Dimension]:
        return iter(self._dims or ())

    @overload
    def __getitem__(self, index: int) -> Dimension: ...
    @overload
    def __getitem__(self, index: slice) -> PartialShape: ...
    def __getitem__(self, index: int | slice) -> Dimension | PartialShape:
        return PartialShape(self._known[index]) if isinstance(index, slice) else self._known[index]

    def __setitem__(self, index: int, dimension: DimensionLike) -> None:
        self._known[index] = Dimension(dimension)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PartialShape | Shape | list | tuple):
            return self._dims == PartialShape(other)._dims
        return NotImplemented

    def __copy__(self) -> PartialShape:
        return PartialShape(self)

    def __repr__(self) -> str:
        return f"<PartialShape: {self}>"
