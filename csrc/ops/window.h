/* Ops that slide a window over one to three spatial axes, on data laid out as [N, C, spatial...].
 * Inputs in brackets are optional. An empty list attribute means its default on every axis. */
#pragma once

#include "graph/graph.h"

/* All four: strides, dilations, pads_begin, pads_end,
 * auto_pad = explicit | same_upper | same_lower | valid. */
extern const op_def op_convolution;       /* (x, weights [out, in, kernel...]) */
extern const op_def op_group_convolution; /* (x, weights [groups, out, in, kernel...]) */
/* (x, weights [in, out, kernel...], [spatial output shape]) and the same with leading groups; also
 * output_padding. Automatic padding is zero unless the output shape is given. */
extern const op_def op_convolution_backprop_data, op_group_convolution_backprop_data;

/* Both: (x) kernel, the attributes of a convolution, rounding_type = floor | ceil | ceil_torch. */
/* Also index_element_type = i64, axis = 0. Gives values, and indices into x flattened from `axis`
 * on. The first of equal values wins, and NaN is the largest value. */
extern const op_def op_max_pool;
/* Also exclude-pad = true. With ceil, what the last window overhangs counts as padding if there is
 * any other; with ceil_torch it never counts, as in PyTorch and ONNX. */
extern const op_def op_avg_pool;

/* (x, spatial output shape) */
extern const op_def op_adaptive_avg_pool;
/* The same, and index_element_type = i64. Gives values, and indices into each spatial plane. */
extern const op_def op_adaptive_max_pool;
