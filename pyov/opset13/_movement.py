"""Ops that compute shapes, or move, pick, resample or draw elements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._builder import ALL, builder, make_node
from .._node import Node
from .._types import TypeLike

shape_of = builder("ShapeOf", "data, output_type='i64'")
reshape = builder("Reshape", "node, output_shape, special_zero")
squeeze = builder("Squeeze", "data, axes=None")
unsqueeze = builder("Unsqueeze", "data, axes")
transpose = builder("Transpose", "data, input_order")
depth_to_space = builder("DepthToSpace", "node, mode, block_size=1")
space_to_depth = builder("SpaceToDepth", "data, mode, block_size=1")
shuffle_channels = builder("ShuffleChannels", "data, axis, group")
space_to_batch = builder("SpaceToBatch", "data, block_shape, pads_begin, pads_end")
batch_to_space = builder("BatchToSpace", "data, block_shape, crops_begin, crops_end")
split = builder("Split", "data, axis, num_splits")
variadic_split = builder("VariadicSplit", "data, axis, split_lengths")
slice = builder("Slice", "data, start, stop, step, axes=None")
strided_slice = builder(
    "StridedSlice",
    "data, begin, end, strides, begin_mask, end_mask, new_axis_mask=None, shrink_axis_mask=None, "
    "ellipsis_mask=None",
)
tile = builder("Tile", "data, repeats")
roll = builder("Roll", "data, shift, axes")
reverse_sequence = builder("ReverseSequence", "input, seq_lengths, batch_axis, seq_axis")
range = builder("Range", "start, stop, step, output_type")
one_hot = builder("OneHot", "indices, depth, on_value, off_value, axis", (2, 3))
eye = builder("Eye", "num_rows, num_columns, diagonal_index, output_type, batch_shape=None")
gather = builder("Gather", "data, indices, axis, batch_dims=0")
gather_elements = builder("GatherElements", "data, indices, axis=0")
gather_nd = builder("GatherND", "data, indices, batch_dims=0")
scatter_update = builder("ScatterUpdate", "data, indices, updates, axis", (0, 2))
scatter_nd_update = builder("ScatterNDUpdate", "data, indices, updates", (0, 2))
scatter_elements_update = builder(
    "ScatterElementsUpdate",
    "data, indices, updates, axis, reduction='None', use_init_val=True",
    (0, 2),
)
pad = builder("Pad", "arg, pads_begin, pads_end, pad_mode, arg_pad_value=None", (0, 3))
non_zero = builder("NonZero", "data, output_type='i64'")
unique = builder(
    "Unique", "data, axis=None, sorted=True, index_element_type='i64', count_element_type='i64'"
)
interpolate = builder(
    "Interpolate",
    "image, scales_or_sizes, mode, shape_calculation_mode, pads_begin=None, pads_end=None, "
    "coordinate_transformation_mode='half_pixel', nearest_mode='round_prefer_floor', "
    "antialias=False, cube_coeff=-0.75, axes=None",
)
roi_align = builder(
    "ROIAlign",
    "data, rois, batch_indices, pooled_h, pooled_w, sampling_ratio, spatial_scale, mode, "
    "aligned_mode='asymmetric'",
    (0, 1),
)
multinomial = builder(
    "Multinomial",
    "probs, num_samples, convert_type, with_replacement, log_probs, global_seed=0, op_seed=0",
)
random_uniform = builder(
    "RandomUniform",
    "output_shape, min_val, max_val, output_type, global_seed=0, op_seed=0, alignment='tensorflow'",
)


def concat(nodes: Iterable[Any], axis: int, name: str | None = None) -> Node:
    return make_node("Concat", nodes, {"axis": axis}, name, ALL)


def broadcast(
    data: Any,
    target_shape: Any,
    axes_mapping: Any = None,
    broadcast_spec: str = "NUMPY",
    name: str | None = None,
) -> Node:
    axes = axes_mapping if broadcast_spec.upper() == "EXPLICIT" else None
    return make_node("Broadcast", [data, target_shape, axes], {"mode": broadcast_spec}, name)


def grid_sample(data: Any, grid: Any, attributes: dict[str, Any], name: str | None = None) -> Node:
    return make_node("GridSample", [data, grid], attributes, name)


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_boxes_per_class: Any = None,
    iou_threshold: Any = None,
    score_threshold: Any = None,
    soft_nms_sigma: Any = None,
    box_encoding: str = "corner",
    sort_result_descending: bool = True,
    output_type: TypeLike = "i64",
    name: str | None = None,
) -> Node:
    limits = (max_output_boxes_per_class, iou_threshold, score_threshold, soft_nms_sigma)
    inputs = [boxes, scores, *(0 if limit is None else limit for limit in limits)]
    attrs = {
        "box_encoding": box_encoding,
        "sort_result_descending": sort_result_descending,
        "output_type": output_type,
    }
    return make_node("NonMaxSuppression", inputs, attrs, name, (0, 1, 3, 4, 5))
