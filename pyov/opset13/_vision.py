"""Colour conversions, and the heads of SSD and YOLO detectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._builder import ALL, Ints, builder, make_node
from .._node import Node

nv12_to_bgr = builder("NV12toBGR", "arg, arg_uv=None", ALL)
nv12_to_rgb = builder("NV12toRGB", "arg, arg_uv=None", ALL)
i420_to_bgr = builder("I420toBGR", "arg, arg_u=None, arg_v=None", ALL)
i420_to_rgb = builder("I420toRGB", "arg, arg_u=None, arg_v=None", ALL)


def prior_box(
    layer_shape: Any, image_shape: Any, attrs: Mapping[str, Any], name: str | None = None
) -> Node:
    return make_node("PriorBox", [layer_shape, image_shape], attrs, name)


def prior_box_clustered(
    output_size: Any, image_size: Any, attrs: Mapping[str, Any], name: str | None = None
) -> Node:
    return make_node("PriorBoxClustered", [output_size, image_size], attrs, name)


def detection_output(
    box_logits: Any,
    class_preds: Any,
    proposals: Any,
    attrs: Mapping[str, Any],
    aux_class_preds: Any = None,
    aux_box_preds: Any = None,
    name: str | None = None,
) -> Node:
    inputs = [box_logits, class_preds, proposals, aux_class_preds, aux_box_preds]
    needed = {key: value for key, value in attrs.items() if key != "num_classes"}
    return make_node("DetectionOutput", inputs, needed, name, ALL)


def region_yolo(
    input: Any,
    coords: int,
    classes: int,
    num: int,
    do_softmax: bool,
    mask: Ints,
    axis: int,
    end_axis: int,
    anchors: Sequence[float] | None = None,
    name: str | None = None,
) -> Node:
    """The number of anchors follows from the input's channels."""
    attrs = {
        "coords": coords,
        "classes": classes,
        "do_softmax": do_softmax,
        "axis": axis,
        "end_axis": end_axis,
    }
    return make_node("RegionYolo", [input], attrs, name)
