"""The nodes of stateful models."""

from __future__ import annotations

from typing import Any

from .._builder import make_node, source_of
from .._node import Node
from .._shapes import PartialShape, ShapeLike
from .._types import TypeLike
from ..errors import InvalidArgumentError


def read_value(*args: Any, **named: Any) -> Node:
    """`read_value([init_value,] variable_id, variable_type=None, variable_shape=None, name=None)`.

    The type and the shape are the initial value's by default. Without one it starts as zeros.
    """
    has_initial = "init_value" in named or (args and not isinstance(args[0], str))
    return _read_value(*args, **named) if has_initial else _read_value(None, *args, **named)


def _read_value(
    init_value: Any,
    variable_id: str,
    variable_type: TypeLike | None = None,
    variable_shape: ShapeLike | None = None,
    name: str | None = None,
) -> Node:
    if init_value is not None:
        init_value = source_of(init_value, None, "the initial value")
        variable_type = init_value.element_type if variable_type is None else variable_type
        variable_shape = init_value.partial_shape if variable_shape is None else variable_shape
    if variable_shape is None or PartialShape(variable_shape).rank.is_dynamic:
        raise InvalidArgumentError(f"the variable {variable_id!r} needs a shape of known rank")
    attrs = {
        "variable_id": variable_id,
        "variable_type": variable_type,
        "variable_shape": [len(d) if d.is_static else -1 for d in PartialShape(variable_shape)],
    }
    return make_node("ReadValue", [init_value], attrs, name)


def assign(new_value: Any, variable_id: str, name: str | None = None) -> Node:
    """List it among a model's sinks: `Model(results, sinks, parameters)`."""
    return make_node("Assign", [new_value], {"variable_id": variable_id}, name)
