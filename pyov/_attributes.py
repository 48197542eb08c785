"""Node attributes, converted to and from C by each op's own schema."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ._capi import CData, c_text, decode, encode, fetch, ffi, lib
from ._types import TYPES, Type
from .errors import InvalidArgumentError


@functools.cache
def schema_of(op: str) -> dict[str, int]:
    """The kind of each of an op's attributes."""
    count = fetch("pyov_op_info_t", lib.pyov_op_find, encode(op)).attr_count
    attrs = (fetch("pyov_attr_t", lib.pyov_op_get_attr, encode(op), i) for i in range(count))
    return {decode(attr.name): attr.kind for attr in attrs}


def _fill(attr: CData, value: Any, keep: list[CData]) -> None:
    if attr.kind == lib.PYOV_ATTR_TYPE:
        attr.integer = Type(value)._code
    elif attr.kind in (lib.PYOV_ATTR_INT, lib.PYOV_ATTR_BOOL):
        attr.integer = operator.index(value.item() if hasattr(value, "item") else value)
    elif attr.kind == lib.PYOV_ATTR_REAL:
        attr.real = float(value)
    elif attr.kind == lib.PYOV_ATTR_TEXT:
        if isinstance(value, list | tuple):
            value = ",".join(value)
        attr.text = text = c_text(value.type_name if isinstance(value, Type) else value)
        keep.append(text)
    elif attr.kind == lib.PYOV_ATTR_INTS:
        attr.ints = ints = ffi.new("int64_t[]", [operator.index(x) for x in value])
        attr.count = len(ints)
        keep.append(ints)
    elif attr.kind == lib.PYOV_ATTR_REALS:
        attr.reals = reals = ffi.new("double[]", [float(x) for x in value])
        attr.count = len(reals)
        keep.append(reals)
    else:
        attr.body = body = value._graph()
        keep.append(body)


def attributes_to_c(op: str, attrs: Mapping[str, Any], keep: list[CData]) -> CData:
    """A `pyov_attr_t` array, valid for as long as `keep` lives. None asks for the default."""
    schema = schema_of(op)
    given = {name: value for name, value in attrs.items() if value is not None}
    array = ffi.new("pyov_attr_t[]", len(given))
    for attr, (name, value) in zip(array, given.items(), strict=True):
        if name not in schema:
            known = ", ".join(schema) or "none"
            raise InvalidArgumentError(f"{op} has no attribute {name!r}; it has {known}")
        keep.append(c_text(name))
        attr.name, attr.kind = keep[-1], schema[name]
        try:
            _fill(attr, value, keep)
        except (TypeError, ValueError, OverflowError, AttributeError) as error:
            message = f"{op}'s attribute {name!r} cannot be {value!r}: {error}"
            raise InvalidArgumentError(message) from None
    return array


def _value_of(attr: CData) -> Any:
    from ._model import Model

    readers: dict[int, Callable[[], Any]] = {
        lib.PYOV_ATTR_INT: lambda: attr.integer,
        lib.PYOV_ATTR_BOOL: lambda: bool(attr.integer),
        lib.PYOV_ATTR_TYPE: lambda: TYPES[attr.integer].type_name,
        lib.PYOV_ATTR_REAL: lambda: attr.real,
        lib.PYOV_ATTR_TEXT: lambda: decode(attr.text),
        lib.PYOV_ATTR_INTS: lambda: [attr.ints[i] for i in range(attr.count)],
        lib.PYOV_ATTR_REALS: lambda: [attr.reals[i] for i in range(attr.count)],
        lib.PYOV_ATTR_GRAPH: lambda: Model._take(lib.pyov_model_create, attr.body),
    }
    return readers[attr.kind]()


def attributes_of(node: CData, count: int) -> dict[str, Any]:
    attrs = (fetch("pyov_attr_t", lib.pyov_node_get_attr, node, i) for i in range(count))
    return {decode(attr.name): _value_of(attr) for attr in attrs}
