/* The f32 matrix product for an A that is mostly zeros, as after a Relu. It leaves out terms that
 * they make zero, so B must be finite. The others are summed in the order of k. */
#pragma once

#include <stdint.h>

#include "kernels/gemm_kernels.h"

enum { SKIPPING_DEPTH = 64, SKIPPING_COLUMNS = 128 };

typedef struct skipping_kernels {
    /* For a packed B, and a bias that is not NULL. */
    void (*multiply)(const gemm *g, void *scratch);
} skipping_kernels;

KERNEL_TABLE_DECLARE(skipping_kernels)

/* In bytes, for `rows` rows of A that are each `runs` runs. */
static inline size_t skipping_scratch_size(size_t rows, size_t runs, size_t run_size) {
    const size_t slices = runs * ((run_size + SKIPPING_DEPTH - 1) / SKIPPING_DEPTH);
    return (rows + 3) * (SKIPPING_COLUMNS * sizeof(float) + slices * sizeof(uint64_t) / 2);
}
