"""`openvino.opset11`: the functions of `pyov.opset12`, but for those that differ."""

from __future__ import annotations

from typing import Any

from ._builder import ALL, make_node, source_of
from ._node import Node
from .opset12 import *  # noqa: F403


def range(start: Any, stop: Any, step: Any, name: str | None = None) -> Node:  # type: ignore[no-redef]
    first = source_of(start, None, "the start")
    attrs = {"output_type": first.element_type}
    return make_node("Range", [first, stop, step], attrs, name, ALL)
