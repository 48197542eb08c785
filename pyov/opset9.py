"""`openvino.opset9`: the functions of `pyov.opset10`, but for those that differ."""

from __future__ import annotations

from typing import Any

from . import opset13
from ._node import Node
from .opset10 import *  # noqa: F403


def interpolate(  # type: ignore[no-redef]
    image: Any, output_shape: Any, attrs: dict[str, Any], name: str | None = None
) -> Node:
    mode = str(attrs["mode"]).lower()
    corners = attrs.get("align_corners", True)
    return opset13.interpolate(
        image,
        output_shape,
        "linear_onnx" if mode == "linear" else mode,
        "sizes",
        attrs.get("pads_begin"),
        attrs.get("pads_end"),
        "align_corners" if corners else "asymmetric",
        "simple",
        attrs.get("antialias", False),
        axes=attrs["axes"],
        name=name,
    )
