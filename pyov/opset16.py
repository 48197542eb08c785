"""`openvino.opset16`: the functions of `pyov.opset15`, and those that differ or are new."""

from __future__ import annotations

from typing import Any

from ._builder import make_node
from ._node import Node
from .opset15 import *  # noqa: F403


def identity(data: Any, name: str | None = None) -> Node:
    return make_node("Identity", [data], {}, name)


def istft(
    data: Any,
    window: Any,
    frame_size: Any,
    frame_step: Any,
    center: bool,
    normalized: bool,
    signal_length: Any = None,
    name: str | None = None,
) -> Node:
    inputs = [data, window, frame_size, frame_step, signal_length]
    return make_node("ISTFT", inputs, {"center": center, "normalized": normalized}, name, (0, 1))
