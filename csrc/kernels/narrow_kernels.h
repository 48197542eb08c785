/* Matrix products with so few columns that they would leave lanes of a vector idle. Here each
 * column takes a group of lanes, one for each of as many consecutive k, which are added at the end.
 */
#pragma once

#include "kernels/gemm_kernels.h"

typedef struct narrow_kernels {
    size_t tile_rows;
    /* The size of the groups for `n` columns, or 0 if the plain product is as good. */
    size_t (*group_size)(size_t n);
    /* Rearranges the packed B of `g` into narrow_count() floats. */
    void (*arrange)(const gemm *g, float *to);
    /* The product with an arranged B. The rows of C, and of any residual, must be adjacent. */
    void (*multiply)(const gemm *g, const float *arranged);
} narrow_kernels;

KERNEL_TABLE_DECLARE(narrow_kernels)

/* Each of A's `runs` runs is padded to whole groups. */
static inline size_t narrow_count(size_t runs, size_t run_size, size_t n, size_t group) {
    return runs * ((run_size + group - 1) / group * group) * n;
}
