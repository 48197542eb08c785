/* Internal ops on f32 images: tensors laid out as [N, spatial..., C], with 1 to 3 spatial axes. */
#pragma once

#include "ops/activation.h"
#include "ops/window_geometry.h"

/* (x, packed filters, pairing, bias, [residual]) gives activation(convolution + bias + residual).
 * `pairing` is the table of kernels/paired_kernels.h if the filters are balanced, and else empty.
 * Before a pointwise layer with plain filters it may instead be [N, 1, 1, C], and then multiplies
 * x. The filters may instead be bf16, in pairs of rows as kernels/word_dot_kernels.h wants them.
 * The attributes of a Convolution, and kernel, groups, channels (of x) and an activation.
 * `skips_zeros` says that x is likely to be mostly zeros, and that the filters are finite. */
extern const op_def op_image_convolution;
/* (x, packed filters, pairing, bias): the transposed one. Also output_padding and output_shape. */
extern const op_def op_image_deconvolution;
enum { CONV_X, CONV_FILTERS, CONV_PAIRING, CONV_BIAS, CONV_RESIDUAL };

/* (x) The attributes of an AvgPool, and maximum = false. */
extern const op_def op_image_pool;

/* (x, scale, bias) The attributes of a GroupNormalization, and an activation. */
extern const op_def op_image_norm;

/* (weights, scale) grouped, transposed: the weights of a standard convolution, each output
 * channel's multiplied by its scale, laid out as ops/filters.h describes. */
extern const op_def op_pack_filters;

/* body: a graph of image layers that run together, a band of rows at a time. Its inputs and
 * outputs are the node's. */
extern const op_def op_image_pipeline;

/* Fills an image op's window, and gives its output's shape as if that had the input's channels. */
MUST_USE ov_status_e image_window(const node *n, window *w, shape *out);

static inline bool is_image_convolution(const node *n) {
    return n->op == &op_image_convolution || n->op == &op_image_deconvolution;
}
static inline bool is_image_op(const node *n) {
    return is_image_convolution(n) || n->op == &op_image_pool;
}

/* Whether an Interpolate node leaves its input as it is before it resamples. */
bool interpolation_is_unpadded(const node *n);
