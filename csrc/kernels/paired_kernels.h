/* The f32 matrix product on cores whose vector adders work beside their multiply-add units.
 *
 * Winograd's inner product trades a multiplication for two additions:
 *     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 * and the last two terms are one sum for each row of A and one for each column of B. Taking two
 * of every three k this way keeps all four units busy.
 *
 * It rounds like the plain product only if A and B are of like size. So B is balanced once, by a
 * power of two for each row and column, and each row of A is scaled to match as it is copied into
 * a block. A row that is not finite, or too large or small to square, is multiplied plainly. */
#pragma once

#include "kernels/gemm_kernels.h"

/* A balanced B has a table: a scale for each k, and then for each panel its columns' scales and
 * their sums. This is the offset of the panel that starts at `column`, or of the table's end. */
static inline size_t pairing_offset(size_t k, size_t column) {
    return ((k + GEMM_PANEL - 1) / GEMM_PANEL + (column + GEMM_PANEL - 1) / GEMM_PANEL * 2) *
           GEMM_PANEL;
}

/* So few rows wait for B to arrive, and pairing gains nothing. */
enum { PAIRED_FEW_ROWS = 3 };

typedef struct paired_kernels {
    size_t tile_columns;
    /* Balances a packed B in place and fills its table. Gives false, with B unchanged, if B is not
     * finite or has a column that is mostly near zero: the plain product is more exact there.
     * `work` holds k * GEMM_PANEL floats. */
    bool (*balance)(size_t k, size_t n, float *packed, float *table, float *work);
    /* Floats in the block for m rows of A. */
    size_t (*block_count)(size_t m, size_t k);
    /* Copies and scales A, which may be given by `a_rows`. */
    void (*fill_block)(const gemm *g, const float *table, float *block);
    /* The product of a block and packed B. `columns` is the table at B's first column. */
    void (*multiply)(const gemm *g, const float *block, const float *columns);
    /* The same two steps for a plain product of few rows by a balanced B. The block is m * k. */
    void (*scale_few_rows)(const gemm *g, const float *table, float *block);
    void (*multiply_few_rows)(const gemm *g, const float *block, const float *columns);
} paired_kernels;

KERNEL_TABLE_DECLARE(paired_kernels)
