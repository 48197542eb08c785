"""`openvino.opset10`: the functions of `pyov.opset11`, but for those that differ."""

from __future__ import annotations

from typing import Any

from . import opset13
from ._node import Node
from .opset11 import *  # noqa: F403


def interpolate(  # type: ignore[no-redef]
    image: Any,
    output_shape: Any,
    scales: Any,
    mode: str,
    shape_calculation_mode: str,
    *args: Any,
    **named: Any,
) -> Node:
    """It has both sizes and scales, and `shape_calculation_mode` says which count."""
    wanted = output_shape if shape_calculation_mode.lower() == "sizes" else scales
    return opset13.interpolate(image, wanted, mode, shape_calculation_mode, *args, **named)
