"""The edge of the C library: statuses become exceptions, and handles get an owner."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from . import errors
from ._ffi import ffi, lib

__all__ = ["ffi", "lib"]

CData: TypeAlias = Any
FilePath: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"

_EXCEPTIONS = {
    kind.status: kind
    for kind in errors.OVError.__subclasses__()
    if kind is not errors.MissingFileError
}


def error_for(status: int) -> errors.OVError:
    """The exception for a status that a call has just returned on this thread."""
    message = ffi.string(lib.pyov_last_error()).decode(errors="replace")
    error = _EXCEPTIONS.get(status, errors.OVError)(message)
    error.status = status
    return error


def check(status: int) -> None:
    if status:
        raise error_for(status)


def fetch(ctype: str, get: Callable[..., int], *args: object) -> CData:
    """What `get` writes through its last argument, a pointer to `ctype`."""
    out = ffi.new(ctype + "*")
    check(get(*args, out))
    return out[0]


def create(ctype: str, make: Callable[..., int], free: Callable[..., None], *args: object) -> CData:
    """The handle that `make` gives through its last argument, freed with its last reference."""
    return ffi.gc(fetch(ctype + "*", make, *args), free)


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, got {type(text).__name__}")
    if "\0" in text:
        raise errors.InvalidArgumentError(f"{text!r} holds a null character")
    return text.encode(errors="surrogateescape")


def encode_path(path: FilePath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise errors.InvalidArgumentError(f"the path {path!r} holds a null character")
    return encoded


def decode(text: CData) -> str:
    """A borrowed C string, with NULL as empty. Bytes that are not UTF-8 survive `encode`."""
    return str(ffi.string(text), "utf-8", "surrogateescape") if text else ""


def take_text(text: CData) -> str:
    """A C string that the caller must free."""
    return decode(ffi.gc(text, lib.ov_free))


def c_text(text: str) -> CData:
    """A C string to store in a struct. Keep it for as long as the struct is used."""
    return ffi.new("char[]", encode(text))


def c_names(names: Iterable[str | None], keep: list[CData]) -> tuple[CData, int]:
    """The fields of a `pyov_names_t`, valid for as long as `keep` lives."""
    texts = [ffi.NULL if name is None else c_text(name) for name in names]
    items = ffi.new("char *[]", texts)
    keep += (texts, items)
    return items, len(texts)


def read_names(names: CData) -> list[str]:
    return [decode(names.items[i]) for i in range(names.count)]
