"""`openvino.opset15`: the functions of `pyov.opset14`, and those that differ or are new."""

from __future__ import annotations

from typing import Any

from ._builder import ALL, builder, make_node
from ._node import Node
from .opset14 import *  # noqa: F403

bitwise_left_shift = builder("BitwiseLeftShift", "arg0, arg1, auto_broadcast='NUMPY'", ALL)
bitwise_right_shift = builder("BitwiseRightShift", "arg0, arg1, auto_broadcast='NUMPY'", ALL)
col2im = builder(
    "Col2Im",
    "data, output_size, kernel_size, strides=None, dilations=None, pads_begin=None, pads_end=None",
)
embedding_bag_packed = builder(
    "EmbeddingBagPacked", "emb_table, indices, per_sample_weights=None, reduction='sum'", (0, 2)
)
scatter_nd_update = builder("ScatterNDUpdate", "data, indices, updates, reduction=None", (0, 2))
search_sorted = builder("SearchSorted", "sorted_sequence, values, right_mode=False", ALL)
slice_scatter = builder("SliceScatter", "data, updates, start, stop, step, axes=None", (0, 1))
stft = builder("STFT", "data, window, frame_size, frame_step, transpose_frames", (0, 1))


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


def squeeze(  # type: ignore[no-redef]
    data: Any, axes: Any = None, allow_axis_skip: bool = False, name: str | None = None
) -> Node:
    """`allow_axis_skip` has no effect: each shape is settled when the model runs."""
    return make_node("Squeeze", [data, axes], {}, name)
