"""Products, convolutions, pooling, attention, embeddings and recurrent layers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._builder import ALL, builder, make_node
from .._node import Node

_FORWARD = "data, filters, strides, pads_begin, pads_end, dilations, auto_pad='EXPLICIT'"
_BACKWARD = (
    "data, filters, strides, output_shape=None, pads_begin=None, pads_end=None, dilations=None, "
    "auto_pad=None, output_padding=None"
)
convolution = builder("Convolution", _FORWARD, ALL)
group_convolution = builder("GroupConvolution", _FORWARD, ALL)
convolution_backprop_data = builder("ConvolutionBackpropData", _BACKWARD, (0, 1))
group_convolution_backprop_data = builder("GroupConvolutionBackpropData", _BACKWARD, (0, 1))
matmul = builder("MatMul", "data_a, data_b, transpose_a=False, transpose_b=False", ALL)
max_pool = builder(
    "MaxPool",
    "data, strides, dilations, pads_begin, pads_end, kernel_shape, rounding_type='floor', "
    "auto_pad=None, index_element_type='i64', axis=0",
    kernel_shape="kernel",
)
avg_pool = builder(
    "AvgPool",
    "data_batch, strides, pads_begin, pads_end, kernel_shape, exclude_pad, rounding_type='floor', "
    "auto_pad=None",
    kernel_shape="kernel",
    exclude_pad="exclude-pad",
)
adaptive_avg_pool = builder("AdaptiveAvgPool", "data, output_shape")
adaptive_max_pool = builder("AdaptiveMaxPool", "data, output_shape, index_element_type='i64'")
embedding_bag_packed_sum = builder(
    "EmbeddingBagPackedSum", "emb_table, indices, per_sample_weights=None", (0, 2)
)
embedding_bag_offsets_sum = builder(
    "EmbeddingBagOffsetsSum",
    "emb_table, indices, offsets, default_index=None, per_sample_weights=None",
    (0, 4),
)
embedding_segments_sum = builder(
    "EmbeddingSegmentsSum",
    "emb_table, indices, segment_ids, num_segments, default_index=None, per_sample_weights=None",
    (0, 5),
)

_H, _C = "X, initial_hidden_state", "initial_cell_state"
_GATES = "activations=None, activations_alpha=None, activations_beta=None, clip=0.0"
_CELL = f"W, R, B, hidden_size, {_GATES}"
_SEQUENCE = f"sequence_lengths, W, R, B, hidden_size, direction, {_GATES}"
lstm_sequence = builder("LSTMSequence", f"{_H}, {_C}, {_SEQUENCE}")
gru_sequence = builder("GRUSequence", f"{_H}, {_SEQUENCE}, linear_before_reset=False")
rnn_sequence = builder("RNNSequence", f"{_H}, {_SEQUENCE}")
lstm_cell = builder("LSTMCell", f"{_H}, {_C}, {_CELL}")
gru_cell = builder("GRUCell", f"{_H}, {_CELL}, linear_before_reset=False")
rnn_cell = builder("RNNCell", f"{_H}, {_CELL}")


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
