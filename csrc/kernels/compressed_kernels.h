/* The f32 matrix product by weights that are held in 4, 8 or 16 bits.
 *
 * Each weight is widened to the f32 that it stands for, just before it is used. */
#pragma once

#include <stdint.h>

#include "kernels/gemm_kernels.h"

enum { COMPRESSED_STRIP = 4 * GEMM_PANEL };

/* Panels of GEMM_PANEL columns, in whole strips. At 16 bits a weight is an f16. Otherwise it is
 * (unsigned number - zero) * scale, and at 4 bits a byte holds an even row below the next one and
 * zero points are whole. */
typedef struct compressed_matrix {
    const uint8_t *panels;
    /* For each panel and each group of rows, GEMM_PANEL scales and then as many zero points. */
    const float *scales;
    size_t bits, depth, groups;
} compressed_matrix;

static inline size_t compressed_panel_size(const compressed_matrix *w) {
    return w->depth * GEMM_PANEL * w->bits / 8;
}
/* Floats in the scales of the panels before `column`. */
static inline size_t compressed_scale_offset(const compressed_matrix *w, size_t column) {
    return w->bits == 16 ? 0 : column / GEMM_PANEL * w->groups * 2 * GEMM_PANEL;
}

typedef struct compressed_kernels {
    /* For a few rows: `g`, with the columns of `w` from `column` on as B. That starts a strip. */
    void (*multiply)(const gemm *g, const compressed_matrix *w, size_t column);
    /* Writes the panel at `column` as packed B. With `row_factors`, each weight is multiplied by
     * its row's, and divided by its column's divisor unless that is 0. */
    void (*widen)(const compressed_matrix *w, size_t column, const float *row_factors,
                  const float *divisors, float *to);
} compressed_kernels;

KERNEL_TABLE_DECLARE(compressed_kernels)
