"""`openvino.opset1`: the functions of `pyov.opset8`, but for those that differ."""

from __future__ import annotations

from typing import Any

from . import opset13
from ._builder import Ints, make_node
from ._node import Node
from .opset8 import *  # noqa: F403

# Their first versions take other layouts and give other results.
del lstm_cell, lstm_sequence, non_max_suppression  # noqa: F821


def max_pool(  # type: ignore[no-redef]
    data: Any,
    strides: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    name: str | None = None,
) -> Node:
    """The values alone, without their indices."""
    window = strides, [1] * len(strides), pads_begin, pads_end, kernel_shape
    values = opset13.max_pool(data, *window, rounding_type, auto_pad).output(0)
    return make_node("Identity", [values], name=name)


def broadcast(  # type: ignore[no-redef]
    data: Any,
    target_shape: Any,
    axes_mapping: Any = None,
    mode: str = "NUMPY",
    name: str | None = None,
) -> Node:
    return opset13.broadcast(data, target_shape, axes_mapping, mode, name)
