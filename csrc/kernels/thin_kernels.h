/* f32 products in which one side is a few vectors, so that packing the other would cost more than
 * multiplying it. */
#pragma once

#include <stddef.h>

#include "kernels/cpu.h"

/* `count` runs of floats, `stride` apart. */
typedef struct float_rows {
    const float *at;
    size_t count, stride;
} float_rows;

typedef struct thin_kernels {
    /* c[i * many_step + j * few_step] = row i of `many` . row j of `few`, over k floats */
    void (*dot_rows)(size_t k, float_rows many, float_rows few, float *c, size_t many_step,
                     size_t few_step);
    /* Row j of C is the sum of the rows of `many`, n floats each, under row j of `weights`. */
    void (*add_rows)(size_t n, float_rows many, float_rows weights, float *c, size_t c_stride);
} thin_kernels;

KERNEL_TABLE_DECLARE(thin_kernels)
