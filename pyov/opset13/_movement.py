"""Ops that compute shapes, or move, pick, resample or draw elements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._builder import ALL, Ints, make_node
from .._node import Node
from .._types import TypeLike


def shape_of(data: Any, output_type: TypeLike = "i64", name: str | None = None) -> Node:
    return make_node("ShapeOf", [data], {"output_type": output_type}, name)


def reshape(node: Any, output_shape: Any, special_zero: bool, name: str | None = None) -> Node:
    return make_node("Reshape", [node, output_shape], {"special_zero": special_zero}, name)


def squeeze(data: Any, axes: Any = None, name: str | None = None) -> Node:
    return make_node("Squeeze", [data, axes], {}, name)


def unsqueeze(data: Any, axes: Any, name: str | None = None) -> Node:
    return make_node("Unsqueeze", [data, axes], {}, name)


def transpose(data: Any, input_order: Any, name: str | None = None) -> Node:
    return make_node("Transpose", [data, input_order], {}, name)


def depth_to_space(node: Any, mode: str, block_size: int = 1, name: str | None = None) -> Node:
    return make_node("DepthToSpace", [node], {"mode": mode, "block_size": block_size}, name)


def space_to_depth(data: Any, mode: str, block_size: int = 1, name: str | None = None) -> Node:
    return make_node("SpaceToDepth", [data], {"mode": mode, "block_size": block_size}, name)


def shuffle_channels(data: Any, axis: int, group: int, name: str | None = None) -> Node:
    return make_node("ShuffleChannels", [data], {"axis": axis, "group": group}, name)


def space_to_batch(
    data: Any, block_shape: Any, pads_begin: Any, pads_end: Any, name: str | None = None
) -> Node:
    return make_node("SpaceToBatch", [data, block_shape, pads_begin, pads_end], {}, name)


def batch_to_space(
    data: Any, block_shape: Any, crops_begin: Any, crops_end: Any, name: str | None = None
) -> Node:
    return make_node("BatchToSpace", [data, block_shape, crops_begin, crops_end], {}, name)


def split(data: Any, axis: Any, num_splits: int, name: str | None = None) -> Node:
    return make_node("Split", [data, axis], {"num_splits": num_splits}, name)


def variadic_split(data: Any, axis: Any, split_lengths: Any, name: str | None = None) -> Node:
    return make_node("VariadicSplit", [data, axis, split_lengths], {}, name)


def slice(
    data: Any, start: Any, stop: Any, step: Any, axes: Any = None, name: str | None = None
) -> Node:
    return make_node("Slice", [data, start, stop, step, axes], {}, name)


def strided_slice(
    data: Any,
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: Ints,
    end_mask: Ints,
    new_axis_mask: Ints | None = None,
    shrink_axis_mask: Ints | None = None,
    ellipsis_mask: Ints | None = None,
    name: str | None = None,
) -> Node:
    attrs = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
        "ellipsis_mask": ellipsis_mask,
    }
    return make_node("StridedSlice", [data, begin, end, strides], attrs, name)


def tile(data: Any, repeats: Any, name: str | None = None) -> Node:
    return make_node("Tile", [data, repeats], {}, name)


def roll(data: Any, shift: Any, axes: Any, name: str | None = None) -> Node:
    return make_node("Roll", [data, shift, axes], {}, name)


def reverse_sequence(
    input: Any, seq_lengths: Any, batch_axis: int, seq_axis: int, name: str | None = None
) -> Node:
    return make_node(
        "ReverseSequence",
        [input, seq_lengths],
        {"batch_axis": batch_axis, "seq_axis": seq_axis},
        name,
    )


def range(start: Any, stop: Any, step: Any, output_type: TypeLike, name: str | None = None) -> Node:
    return make_node("Range", [start, stop, step], {"output_type": output_type}, name)


def one_hot(
    indices: Any, depth: Any, on_value: Any, off_value: Any, axis: int, name: str | None = None
) -> Node:
    return make_node("OneHot", [indices, depth, on_value, off_value], {"axis": axis}, name, (2, 3))


def eye(
    num_rows: Any,
    num_columns: Any,
    diagonal_index: Any,
    output_type: TypeLike,
    batch_shape: Any = None,
    name: str | None = None,
) -> Node:
    return make_node(
        "Eye",
        [num_rows, num_columns, diagonal_index, batch_shape],
        {"output_type": output_type},
        name,
    )


def gather(
    data: Any, indices: Any, axis: Any, batch_dims: int = 0, name: str | None = None
) -> Node:
    return make_node("Gather", [data, indices, axis], {"batch_dims": batch_dims}, name)


def gather_elements(data: Any, indices: Any, axis: int = 0, name: str | None = None) -> Node:
    return make_node("GatherElements", [data, indices], {"axis": axis}, name)


def gather_nd(data: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Node:
    return make_node("GatherND", [data, indices], {"batch_dims": batch_dims}, name)


def scatter_update(
    data: Any, indices: Any, updates: Any, axis: Any, name: str | None = None
) -> Node:
    return make_node("ScatterUpdate", [data, indices, updates, axis], {}, name, (0, 2))


def scatter_nd_update(data: Any, indices: Any, updates: Any, name: str | None = None) -> Node:
    return make_node("ScatterNDUpdate", [data, indices, updates], {}, name, (0, 2))


def scatter_elements_update(
    data: Any,
    indices: Any,
    updates: Any,
    axis: Any,
    reduction: str = "None",
    use_init_val: bool = True,
    name: str | None = None,
) -> Node:
    attrs = {"reduction": reduction, "use_init_val": use_init_val}
    return make_node("ScatterElementsUpdate", [data, indices, updates, axis], attrs, name, (0, 2))


def pad(
    arg: Any,
    pads_begin: Any,
    pads_end: Any,
    pad_mode: str,
    arg_pad_value: Any = None,
    name: str | None = None,
) -> Node:
    return make_node(
        "Pad", [arg, pads_begin, pads_end, arg_pad_value], {"pad_mode": pad_mode}, name, (0, 3)
    )


def non_zero(data: Any, output_type: TypeLike = "i64", name: str | None = None) -> Node:
    return make_node("NonZero", [data], {"output_type": output_type}, name)


def unique(
    data: Any,
    axis: Any = None,
    sorted: bool = True,
    index_element_type: TypeLike = "i64",
    count_element_type: TypeLike = "i64",
    name: str | None = None,
) -> Node:
    attrs = {
        "sorted": sorted,
        "index_element_type": index_element_type,
        "count_element_type": count_element_type,
    }
    return make_node("Unique", [data, axis], attrs, name)


def interpolate(
    image: Any,
    scales_or_sizes: Any,
    mode: str,
    shape_calculation_mode: str,
    pads_begin: Ints | None = None,
    pads_end: Ints | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    antialias: bool = False,
    cube_coeff: float = -0.75,
    axes: Any = None,
    name: str | None = None,
) -> Node:
    attrs = {
        "mode": mode,
        "shape_calculation_mode": shape_calculation_mode,
        "pads_begin": pads_begin,
        "pads_end": pads_end,
        "coordinate_transformation_mode": coordinate_transformation_mode,
        "nearest_mode": nearest_mode,
        "antialias": antialias,
        "cube_coeff": cube_coeff,
    }
    return make_node("Interpolate", [image, scales_or_sizes, axes], attrs, name)


def roi_align(
    data: Any,
    rois: Any,
    batch_indices: Any,
    pooled_h: int,
    pooled_w: int,
    sampling_ratio: int,
    spatial_scale: float,
    mode: str,
    aligned_mode: str = "asymmetric",
    name: str | None = None,
) -> Node:
    attrs = {
        "pooled_h": pooled_h,
        "pooled_w": pooled_w,
        "sampling_ratio": sampling_ratio,
        "spatial_scale": spatial_scale,
        "mode": mode,
        "aligned_mode": aligned_mode,
    }
    return make_node("ROIAlign", [data, rois, batch_indices], attrs, name, (0, 1))


def multinomial(
    probs: Any,
    num_samples: Any,
    convert_type: TypeLike,
    with_replacement: bool,
    log_probs: bool,
    global_seed: int = 0,
    op_seed: int = 0,
    name: str | None = None,
) -> Node:
    attrs = {
        "convert_type": convert_type,
        "with_replacement": with_replacement,
        "log_probs": log_probs,
        "global_seed": global_seed,
        "op_seed": op_seed,
    }
    return make_node("Multinomial", [probs, num_samples], attrs, name)


def random_uniform(
    output_shape: Any,
    min_val: Any,
    max_val: Any,
    output_type: TypeLike,
    global_seed: int = 0,
    op_seed: int = 0,
    alignment: str = "tensorflow",
    name: str | None = None,
) -> Node:
    attrs = {
        "output_type": output_type,
        "global_seed": global_seed,
        "op_seed": op_seed,
        "alignment": alignment,
    }
    return make_node("RandomUniform", [output_shape, min_val, max_val], attrs, name)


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
