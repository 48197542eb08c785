"""A model's runtime information: nested dictionaries, whose leaves are saved as text."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .errors import MismatchError

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _cast(value: Any, kind: type) -> Any:
    if kind is str and isinstance(value, bool):
        return "YES" if value else "NO"
    if kind is str and isinstance(value, list | tuple):
        return _as_text(value)
    if kind is bool and isinstance(value, str):
        if value.lower() not in _TRUTHS:
            raise MismatchError(f"expected a truth value, got {value!r}")
        return _TRUTHS[value.lower()]
    return kind(value)


class OVAny:
    """A value of any type, as OpenVINO hands out rt_info and properties."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value: Any = value.value if isinstance(value, OVAny) else value

    def get(self) -> Any:
        return self.value

    def set(self, value: Any) -> None:
        self.value = value

    def astype(self, dtype: type) -> Any:
        return _cast(self.value, dtype)

    def aslist(self, dtype: type | None = None) -> list[Any]:
        """The items of a list, which may have been through a file as text."""
        items = self.value
        if isinstance(items, str):
            items = ast.literal_eval(items) if items.startswith("[") else items.split()
        return [item if dtype is None else _cast(item, dtype) for item in items]

    def __getitem__(self, key: Any) -> Any:
        return self.value[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.value[key] = value

    def __contains__(self, key: object) -> bool:
        return key in self.value

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __len__(self) -> int:
        return len(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == OVAny(other).value)

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"<OVAny: {self.value!r}>"


class RTMap(dict[str, Any]):
    """A dictionary whose values are `OVAny` leaves or further such dictionaries."""

    def __setitem__(self, key: str, value: Any) -> None:
        content = OVAny(value).value
        if isinstance(content, Mapping):
            super().__setitem__(key, RTMap())
            for inner_key, inner in content.items():
                self[key][inner_key] = inner
        else:
            super().__setitem__(key, OVAny(content))

    def _find(self, path: list[str]) -> Any:
        """The entry at `path`, or None."""
        entry: Any = self
        for key in path:
            entry = entry.get(key) if isinstance(entry, dict) else None
        return entry

    def _put(self, path: list[str], value: object) -> None:
        level = self
        for key in path[:-1]:
            if not isinstance(level.get(key), RTMap):
                level[key] = {}
            level = level[key]
        level[path[-1]] = value


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_as_text, value))
    return value.decode() if isinstance(value, bytes) else str(_cast(value, str))


def flatten(info: Mapping[str, Any], above: Iterable[str] = ()) -> list[tuple[list[str], str]]:
    """Each leaf's path and text."""
    leaves = []
    for key, entry in info.items():
        path, value = [*above, str(key)], OVAny(entry).value
        leaves += flatten(value, path) if isinstance(value, Mapping) else [(path, _as_text(value))]
    return leaves
