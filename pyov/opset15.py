"""`openvino.opset15`: the functions of `pyov.opset14`, and those that differ or are new."""

from __future__ import annotations

from typing import Any

from ._builder import ALL, Ints, make_node
from ._node import Node
from .opset14 import *  # noqa: F403


def bitwise_left_shift(
    arg0: Any, arg1: Any, auto_broadcast: str = "NUMPY", name: str | None = None
) -> Node:
    return make_node(
        "BitwiseLeftShift", [arg0, arg1], {"auto_broadcast": auto_broadcast}, name, ALL
    )


def bitwise_right_shift(
    arg0: Any, arg1: Any, auto_broadcast: str = "NUMPY", name: str | None = None
) -> Node:
    return make_node(
        "BitwiseRightShift", [arg0, arg1], {"auto_broadcast": auto_broadcast}, name, ALL
    )


def col2im(
    data: Any,
    output_size: Any,
    kernel_size: Any,
    strides: Ints | None = None,
    dilations: Ints | None = None,
    pads_begin: Ints | None = None,
    pads_end: Ints | None = None,
    name: str | None = None,
) -> Node:
    attrs = {
        "strides": strides,
        "dilations": dilations,
        "pads_begin": pads_begin,
        "pads_end": pads_end,
    }
    return make_node("Col2Im", [data, output_size, kernel_size], attrs, name)


def embedding_bag_offsets(
    emb_table: Any,
    indices: Any,
    offsets: Any,
    default_index: Any = None,
    per_sample_weights: Any = None,
    reduction: str = "sum",
    name: str | None = None,
) -> Node:
    inputs = [
        emb_table,
        indices,
        offsets,
        -1 if default_index is None else default_index,
        per_sample_weights,
    ]
    return make_node("EmbeddingBagOffsets", inputs, {"reduction": reduction}, name, (0, 4))


def embedding_bag_packed(
    emb_table: Any,
    indices: Any,
    per_sample_weights: Any = None,
    reduction: str = "sum",
    name: str | None = None,
) -> Node:
    inputs = [emb_table, indices, per_sample_weights]
    return make_node("EmbeddingBagPacked", inputs, {"reduction": reduction}, name, (0, 2))


def scatter_nd_update(  # type: ignore[no-redef]
    data: Any, indices: Any, updates: Any, reduction: str | None = None, name: str | None = None
) -> Node:
    return make_node(
        "ScatterNDUpdate", [data, indices, updates], {"reduction": reduction}, name, (0, 2)
    )


def search_sorted(
    sorted_sequence: Any, values: Any, right_mode: bool = False, name: str | None = None
) -> Node:
    return make_node(
        "SearchSorted", [sorted_sequence, values], {"right_mode": right_mode}, name, ALL
    )


def slice_scatter(
    data: Any,
    updates: Any,
    start: Any,
    stop: Any,
    step: Any,
    axes: Any = None,
    name: str | None = None,
) -> Node:
    return make_node("SliceScatter", [data, updates, start, stop, step, axes], {}, name, (0, 1))


def squeeze(  # type: ignore[no-redef]
    data: Any, axes: Any = None, allow_axis_skip: bool = False, name: str | None = None
) -> Node:
    """`allow_axis_skip` has no effect: each shape is settled when the model runs."""
    return make_node("Squeeze", [data, axes], {}, name)


def stft(
    data: Any,
    window: Any,
    frame_size: Any,
    frame_step: Any,
    transpose_frames: bool,
    name: str | None = None,
) -> Node:
    attrs = {"transpose_frames": transpose_frames}
    return make_node("STFT", [data, window, frame_size, frame_step], attrs, name, (0, 1))
