/* Internal ops on 8-bit integers.
 *
 * IntegerDense multiplies the last axis of x, less its zero point, by packed weights.
 * IntegerConvolution does the same with each window of a channels-last x, and has the attributes of
 * a convolution and "kernel". The weights are [panels, words, GEMM_PANEL], and "columns" of them
 * count. Each "run" of neighbouring taps starts a new word. Channels and columns are cut into equal
 * "slabs", each a product of its own. If "depthwise", a word is one weight less its zero point. The
 * weights' table has two rows of whole panels: each column's sum and its zero point; or the first
 * alone, if those are all 0.
 *
 * The result is the i32 sums, plus the offsets. With scales it is instead
 * activation(sums * scales + bias + residual) * factors in f32, and with an 8-bit "output_type"
 * that is quantised. A residual of bytes has a scale and a zero point. With a "level_step", what
 * precedes the residual is quantised and dequantised. An input that is not wanted is empty.
 *
 * IntegerMaxPool (x) pools channels-last bytes.
 *
 * Extremes (x) gives the least and the largest element of f32, as ReduceMin and ReduceMax would.
 *
 * Quantize (x, divisor, zero) is clamp(round(x / divisor) + zero) as "output_type". */
#pragma once

#include "graph/graph.h"
#include "kernels/byte_kernels.h"

extern const op_def op_integer_dense, op_integer_convolution, op_integer_max_pool, op_quantize,
    op_extremes;

enum {
    INTEGER_X,
    INTEGER_ZERO,
    INTEGER_WEIGHTS,
    INTEGER_TABLE,
    INTEGER_OFFSETS,
    INTEGER_SCALES,
    INTEGER_BIAS,
    INTEGER_RESIDUAL,
    INTEGER_FACTORS,
    INTEGER_INPUTS
};

static inline bool type_is_byte(element_type type) { return type == U8 || type == I8; }

/* What to exclusive-or bytes with to make them unsigned. */
static inline uint8_t unsigning_flip(element_type type) { return type == I8 ? 0x80 : 0; }

static inline quantization quantization_to(element_type type, float divisor, float zero) {
    return (quantization){divisor, zero, type == U8 ? 0 : INT8_MIN,
                          type == U8 ? UINT8_MAX : INT8_MAX};
}
