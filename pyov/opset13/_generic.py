"""Parameters, constants, results, and any op by its name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._builder import make_node
from .._capi import decode, fetch, lib
from .._node import Node
from .._shapes import ShapeLike
from .._tensor import Tensor, tensor_of
from .._types import Type, TypeLike
from ..op import Constant, Parameter, Result


def op_names() -> list[str]:
    """Every op that `node` can make."""
    count = lib.pyov_op_count()
    infos = (fetch("pyov_op_info_t", lib.pyov_op_get, i) for i in range(count))
    return sorted(decode(info.name) for info in infos)


def node(op: str, inputs: Iterable[object], /, name: str | None = None, **attrs: Any) -> Node:
    """Any op, by its OpenVINO name and attributes. A body is a `Model`."""
    return make_node(op, inputs, attrs, name)


def parameter(shape: ShapeLike, dtype: TypeLike = np.float32, name: str | None = None) -> Parameter:
    made = Parameter(dtype, shape)
    if name:
        made.set_friendly_name(name)
        made.output(0).set_names([name])
    return made


def constant(
    value: Any,
    dtype: TypeLike | None = None,
    name: str | None = None,
    *,
    shared_memory: bool = False,
) -> Constant:
    """A copy of `value`, converted to `dtype` unless that would mangle it."""
    if dtype is not None and not (isinstance(value, Tensor) and value.element_type is Type(dtype)):
        value = tensor_of(value, Type(dtype), "the constant")
    made = Constant(value)
    made._name = name
    return made


def result(data: Any, name: str | None = None) -> Result:
    made = Result(data)
    made._name = name
    return made
