"""Products, convolutions, pooling, attention, embeddings and recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._builder import ALL, Ints, make_node
from .._node import Node
from .._types import TypeLike


def _convolution(op: str) -> Callable[..., Node]:
    def make(
        data: Any,
        filters: Any,
        strides: Ints,
        pads_begin: Ints,
        pads_end: Ints,
        dilations: Ints,
        auto_pad: str = "EXPLICIT",
        name: str | None = None,
    ) -> Node:
        attrs = {
            "strides": strides,
            "pads_begin": pads_begin,
            "pads_end": pads_end,
            "dilations": dilations,
            "auto_pad": auto_pad,
        }
        return make_node(op, [data, filters], attrs, name, ALL)

    return make


def _backprop(op: str) -> Callable[..., Node]:
    def make(
        data: Any,
        filters: Any,
        strides: Ints,
        output_shape: Any = None,
        pads_begin: Ints | None = None,
        pads_end: Ints | None = None,
        dilations: Ints | None = None,
        auto_pad: str | None = None,
        output_padding: Ints | None = None,
        name: str | None = None,
    ) -> Node:
        attrs = {
            "strides": strides,
            "pads_begin": pads_begin,
            "pads_end": pads_end,
            "dilations": dilations,
            "auto_pad": auto_pad,
            "output_padding": output_padding,
        }
        return make_node(op, [data, filters, output_shape], attrs, name, (0, 1))

    return make


convolution = _convolution("Convolution")
group_convolution = _convolution("GroupConvolution")


convolution_backprop_data = _backprop("ConvolutionBackpropData")
group_convolution_backprop_data = _backprop("GroupConvolutionBackpropData")


def matmul(
    data_a: Any,
    data_b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    name: str | None = None,
) -> Node:
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b}
    return make_node("MatMul", [data_a, data_b], attrs, name, ALL)


def max_pool(
    data: Any,
    strides: Ints,
    dilations: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    index_element_type: TypeLike = "i64",
    axis: int = 0,
    name: str | None = None,
) -> Node:
    attrs = {
        "strides": strides,
        "dilations": dilations,
        "pads_begin": pads_begin,
        "pads_end": pads_end,
        "kernel": kernel_shape,
        "rounding_type": rounding_type,
        "auto_pad": auto_pad,
        "index_element_type": index_element_type,
        "axis": axis,
    }
    return make_node("MaxPool", [data], attrs, name)


def avg_pool(
    data_batch: Any,
    strides: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    exclude_pad: bool,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    name: str | None = None,
) -> Node:
    attrs = {
        "strides": strides,
        "pads_begin": pads_begin,
        "pads_end": pads_end,
        "kernel": kernel_shape,
        "exclude-pad": exclude_pad,
        "rounding_type": rounding_type,
        "auto_pad": auto_pad,
    }
    return make_node("AvgPool", [data_batch], attrs, name)


def adaptive_avg_pool(data: Any, output_shape: Any, name: str | None = None) -> Node:
    return make_node("AdaptiveAvgPool", [data, output_shape], {}, name)


def adaptive_max_pool(
    data: Any, output_shape: Any, index_element_type: TypeLike = "i64", name: str | None = None
) -> Node:
    return make_node(
        "AdaptiveMaxPool", [data, output_shape], {"index_element_type": index_element_type}, name
    )


def embedding_bag_packed_sum(
    emb_table: Any, indices: Any, per_sample_weights: Any = None, name: str | None = None
) -> Node:
    return make_node(
        "EmbeddingBagPackedSum", [emb_table, indices, per_sample_weights], {}, name, (0, 2)
    )


def embedding_bag_offsets_sum(
    emb_table: Any,
    indices: Any,
    offsets: Any,
    default_index: Any = None,
    per_sample_weights: Any = None,
    name: str | None = None,
) -> Node:
    return make_node(
        "EmbeddingBagOffsetsSum",
        [emb_table, indices, offsets, default_index, per_sample_weights],
        {},
        name,
        (0, 4),
    )


def embedding_segments_sum(
    emb_table: Any,
    indices: Any,
    segment_ids: Any,
    num_segments: Any,
    default_index: Any = None,
    per_sample_weights: Any = None,
    name: str | None = None,
) -> Node:
    return make_node(
        "EmbeddingSegmentsSum",
        [emb_table, indices, segment_ids, num_segments, default_index, per_sample_weights],
        {},
        name,
        (0, 5),
    )


def _cell_attrs(*values: object) -> dict[str, object]:
    names = ("hidden_size", "activations", "activations_alpha", "activations_beta", "clip")
    return dict(zip(names, values, strict=True))


def lstm_sequence(
    X: Any,
    initial_hidden_state: Any,
    initial_cell_state: Any,
    sequence_lengths: Any,
    W: Any,
    R: Any,
    B: Any,
    hidden_size: int,
    direction: str,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: str | None = None,
) -> Node:
    attrs = _cell_attrs(hidden_size, activations, activations_alpha, activations_beta, clip)
    attrs.update(direction=direction)
    return make_node(
        "LSTMSequence",
        [X, initial_hidden_state, initial_cell_state, sequence_lengths, W, R, B],
        attrs,
        name,
    )


def gru_sequence(
    X: Any,
    initial_hidden_state: Any,
    sequence_lengths: Any,
    W: Any,
    R: Any,
    B: Any,
    hidden_size: int,
    direction: str,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    linear_before_reset: bool = False,
    name: str | None = None,
) -> Node:
    attrs = _cell_attrs(hidden_size, activations, activations_alpha, activations_beta, clip)
    attrs.update(direction=direction, linear_before_reset=linear_before_reset)
    return make_node(
        "GRUSequence", [X, initial_hidden_state, sequence_lengths, W, R, B], attrs, name
    )


def rnn_sequence(
    X: Any,
    initial_hidden_state: Any,
    sequence_lengths: Any,
    W: Any,
    R: Any,
    B: Any,
    hidden_size: int,
    direction: str,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: str | None = None,
) -> Node:
    attrs = _cell_attrs(hidden_size, activations, activations_alpha, activations_beta, clip)
    attrs.update(direction=direction)
    return make_node(
        "RNNSequence", [X, initial_hidden_state, sequence_lengths, W, R, B], attrs, name
    )


def lstm_cell(
    X: Any,
    initial_hidden_state: Any,
    initial_cell_state: Any,
    W: Any,
    R: Any,
    B: Any,
    hidden_size: int,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: str | None = None,
) -> Node:
    attrs = _cell_attrs(hidden_size, activations, activations_alpha, activations_beta, clip)
    return make_node(
        "LSTMCell", [X, initial_hidden_state, initial_cell_state, W, R, B], attrs, name
    )


def gru_cell(
    X: Any,
    initial_hidden_state: Any,
    W: Any,
    R: Any,
    B: Any,
    hidden_size: int,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    linear_before_reset: bool = False,
    name: str | None = None,
) -> Node:
    attrs = _cell_attrs(hidden_size, activations, activations_alpha, activations_beta, clip)
    attrs.update(linear_before_reset=linear_before_reset)
    return make_node("GRUCell", [X, initial_hidden_state, W, R, B], attrs, name)


def rnn_cell(
    X: Any,
    initial_hidden_state: Any,
    W: Any,
    R: Any,
    B: Any,
    hidden_size: int,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: str | None = None,
) -> Node:
    attrs = _cell_attrs(hidden_size, activations, activations_alpha, activations_beta, clip)
    return make_node("RNNCell", [X, initial_hidden_state, W, R, B], attrs, name)


def einsum(inputs: Iterable[Any], equation: str, name: str | None = None) -> Node:
    return make_node("Einsum", inputs, {"equation": equation}, name, ALL)


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any = None,
    scale: Any = None,
    causal: bool = False,
    name: str | None = None,
) -> Node:
    mask = 0.0 if attention_mask is None and scale is not None else attention_mask
    inputs = [query, key, value, mask, scale]
    return make_node("ScaledDotProductAttention", inputs, {"causal": causal}, name, (0, 1, 2, 4))
