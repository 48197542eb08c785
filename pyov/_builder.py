"""Making a node of any op from Python values."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._attributes import schema_of
from ._node import Node, as_output, op_name, past_results
from ._ports import ConstOutput, Output
from ._tensor import Tensor, tensor_of
from ._types import Type
from .errors import InvalidArgumentError
from .op import Constant

Ints: TypeAlias = "Sequence[int]"
ALL = range(1 << 20)


def source_of(value: object, like: Type | None, subject: str) -> Output:
    if isinstance(value, Node | ConstOutput):
        return past_results(as_output(value))
    if like is not None and not isinstance(value, Tensor):
        value = tensor_of(value, like, subject)
    elif isinstance(value, list | tuple) and not value:
        value = np.zeros(0, np.int64)
    return Constant(value).output(0)


def make_node(
    op: str,
    inputs: Iterable[object],
    attrs: Mapping[str, Any] | None = None,
    name: str | None = None,
    alike: Container[int] = (),
) -> Node:
    """A node of the op that OpenVINO calls `op`.

    An input that is not a node or a port becomes a constant. Among the inputs whose index is in
    `alike`, such a constant takes the type of the first node. None at the end leaves an input out.
    """
    values = list(inputs)
    while values and values[-1] is None:
        values.pop()
    if any(value is None for value in values):
        raise InvalidArgumentError(f"only the last inputs of {op} can be left out")
    ports = (value for index, value in enumerate(values) if index in alike)
    like = next(
        (as_output(p).element_type for p in ports if isinstance(p, Node | ConstOutput)), None
    )
    sources = [
        source_of(value, like if index in alike else None, f"input {index} of {op}")
        for index, value in enumerate(values)
    ]
    node = Node(op_name(op), sources, name)
    node._infer(attrs or {})
    return node


def builder(
    op: str, parameters: str, alike: Container[int] = (), **attr_names: str
) -> Callable[..., Node]:
    """A function that makes nodes of `op`, with `parameters` as in a `def`, and then `name=None`.

    A parameter sets the op's attribute of that name, or of the name that `attr_names` gives it.
    Those that name no attribute are its inputs, in order.
    """
    kind, listed = inspect.Parameter.POSITIONAL_OR_KEYWORD, []
    for parameter in f"{parameters}, name=None".split(", "):
        key, _, text = parameter.partition("=")
        default = ast.literal_eval(text) if text else inspect.Parameter.empty
        listed.append(inspect.Parameter(key, kind, default=default))
    signature = inspect.Signature(listed)

    def make(*args: Any, **named: Any) -> Node:
        try:
            bound = signature.bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{op}{signature}: {error}") from None
        bound.apply_defaults()
        given = {attr_names.get(key, key): value for key, value in bound.arguments.items()}
        name = given.pop("name")
        attrs = {key: given.pop(key) for key in schema_of(op) if key in given}
        return make_node(op, given.values(), attrs, name, alike)

    vars(make)["__signature__"] = signature
    make.__name__ = make.__qualname__ = op
    return make
