/* Depthwise 3x3 convolution of a few rows at once. It has so little arithmetic that reading each
 * input row for one output row at a time would leave it waiting for the second cache. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/activation.h"
#include "kernels/cpu.h"

enum { DEPTHWISE_TAPS = 3, MOST_DEPTHWISE_ROWS = 4, MOST_DEPTHWISE_INPUT_ROWS = 6 };

/* Tap [i][j] of output [r][x] reads pixel start + x * stride + j of in[r * stride + i], unless that
 * is outside 0..width-1. Steps count floats. */
typedef struct depthwise_band {
    const float *in[MOST_DEPTHWISE_INPUT_ROWS]; /* NULL for a row of padding */
    float *out[MOST_DEPTHWISE_ROWS];
    size_t rows, columns, channels; /* of the output; the last is at least `lanes` */
    int64_t width, start, stride;   /* the stride is 1 or 2 */
    size_t in_step, out_step;
    const float *weights; /* packed for GEMM */
    const float *bias;
    activation activation;
} depthwise_band;

typedef struct depthwise_kernels {
    size_t lanes;
    size_t most_rows; /* at stride 1; half as many at stride 2 */
    /* An output has the same bits in a band of any size. */
    void (*convolve)(const depthwise_band *d);
} depthwise_kernels;

KERNEL_TABLE_DECLARE(depthwise_kernels)
