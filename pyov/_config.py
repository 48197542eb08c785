"""Properties on their way to the library, which takes them as text."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from ._capi import CData, c_text, ffi
from ._rt_info import OVAny
from ._types import Type
from .errors import UnsupportedError

Config: TypeAlias = "Mapping[Any, Any] | tuple[Any, Any] | None"


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "YES" if value else "NO"
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Type | type):
        return Type(value).type_name
    if isinstance(value, list | tuple | set):
        return " ".join(map(_as_text, value))
    return str(getattr(value, "_text", value))


def _pairs(config: Config) -> Iterator[tuple[str, str]]:
    for key, boxed in dict([config] if isinstance(config, tuple) else config or {}).items():
        value = OVAny(boxed).value
        if key == "CACHE_ENCRYPTION_CALLBACKS":
            raise UnsupportedError("the cache can only be encrypted through the C API")
        if key == "DEVICE_PROPERTIES":
            yield from _pairs(value.get("CPU"))
        elif key in ("CPU", "DEVICE_PROPERTIES_CPU"):
            yield from _pairs(value)
        else:
            yield key, _as_text(value)


def config_as_text(config: Config) -> dict[str, str]:
    return dict(_pairs(config))


def config_to_c(config: dict[str, str], keep: list[CData]) -> tuple[int, CData]:
    """A count and an `ov_property_t` array, valid for as long as `keep` lives."""
    pairs = [(c_text(key), c_text(value)) for key, value in config.items()]
    keep.append(pairs)
    return len(pairs), ffi.new("ov_property_t[]", pairs)


def typed_property(key: str, text: str) -> Any:
    from .properties._values import parse

    return parse(key, text)
