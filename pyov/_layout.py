"""Layouts: names for the axes of a tensor."""

from __future__ import annotations

from ._capi import create, encode, ffi, lib, take_text
from .errors import NotFoundError


class Layout:
    """Names for axes, such as "NCHW", "N...C", "N?HW" or "[batch,time]"."""

    __slots__ = ("_handle", "_text")

    def __init__(self, layout: str | Layout = "") -> None:
        text = encode(str(layout) if isinstance(layout, Layout) else layout)
        self._handle = create("ov_layout_t", lib.ov_layout_create, lib.ov_layout_free, text)
        self._text = take_text(lib.ov_layout_to_string(self._handle))

    @staticmethod
    def scalar() -> Layout:
        return Layout("**SCALAR**")

    @property
    def empty(self) -> bool:
        return self._text == "[...]"

    def _find(self, name: str) -> int | None:
        axis = ffi.new("int *")
        return None if lib.pyov_layout_find(self._handle, encode(name), axis) else int(axis[0])

    def has_name(self, name: str) -> bool:
        return self._find(name) is not None

    def get_index_by_name(self, name: str) -> int:
        """The axis called `name`. One that follows "..." counts from the end."""
        index = self._find(name)
        if index is None:
            raise NotFoundError(f"the layout {self} has no axis called {name!r}")
        return index

    def to_string(self) -> str:
        return self._text

    __str__ = to_string

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Layout | str):
            return self._text == Layout(other)._text
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Layout, (self._text,)

    def __repr__(self) -> str:
        return f"<Layout: {self}>"
