/* The register tile of the f32 matrix product, for kernels to instantiate with constant sizes. */
#pragma once

#include "kernels/row_runs.h"
#include "kernels/vec_math.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VF_REGISTERS / 8,
    TILE_COLUMNS = TILE_VECTORS * VF_LANES,
    MOST_TILE_ROWS = 12,
    MOST_TILE_VECTORS = 8,
};

typedef vf gemm_sums[MOST_TILE_ROWS][MOST_TILE_VECTORS];

/* Memory to bring into L2 during a tile: `step` bytes, at most two cache lines, for each k. */
typedef struct gemm_fetch {
    const char *at;
    size_t step;
} gemm_fetch;

VEC_INLINE void gemm_fetch_next(gemm_fetch *fetch) {
    __builtin_prefetch(fetch->at, 0, 2);
    __builtin_prefetch(fetch->at + fetch->step / 2, 0, 2);
    fetch->at += fetch->step;
}

/* Where vector j of a row of B lies, from the row's first column in this tile. */
VEC_INLINE size_t gemm_vector_offset(int j, size_t panel_stride) {
    return (size_t)(j * VF_LANES / GEMM_PANEL) * panel_stride + (size_t)(j * VF_LANES % GEMM_PANEL);
}

/* Adds `depth` outer products, and returns the row of B after the last. */
VEC_INLINE const float *gemm_accumulate(const int rows, const int vectors, gemm_sums sums,
                                        const float *const *a, size_t depth, const float *b,
                                        size_t panel_stride, size_t row_stride, gemm_fetch *fetch) {
    for (size_t k = 0; k < depth; k++, b += row_stride) {
        vf right[MOST_TILE_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) {
            right[j] = vf_load(b + gemm_vector_offset(j, panel_stride));
        }
        if (fetch) gemm_fetch_next(fetch);
        UNROLL for (int i = 0; i < rows; i++) {
            const vf left = vf_splat(a[i][k]);
            UNROLL for (int j = 0; j < vectors; j++) {
                sums[i][j] = vf_fma(left, right[j], sums[i][j]);
            }
        }
    }
    return b;
}

/* `last` is the number of lanes in the last vector. */
VEC_INLINE vf gemm_load(const float *p, int j, int vectors, size_t last) {
    return vf_load_upto(p + (size_t)j * VF_LANES, j < vectors - 1 ? VF_LANES : last);
}

VEC_INLINE void gemm_start(const int rows, const int vectors, gemm_sums sums, const float *bias,
                           size_t last) {
    UNROLL for (int j = 0; j < vectors; j++) {
        const vf start = bias ? gemm_load(bias, j, vectors, last) : vf_zero();
        UNROLL for (int i = 0; i < rows; i++) { sums[i][j] = start; }
    }
}

VEC_INLINE void gemm_activate(const int rows, const int vectors, gemm_sums sums,
                              activation_kind kind, const activation *f) {
    const vf alpha = vf_splat(f->alpha), beta = vf_splat(f->beta);
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            sums[i][j] = vf_activate(kind, sums[i][j], alpha, beta);
        }
    }
}

/* Adds the residual, applies a cheap activation, and stores the first `count` rows. Other
 * activations are left to the caller. */
VEC_INLINE void gemm_finish_rows(const int rows, const int vectors, gemm_sums sums, const gemm *g,
                                 size_t row, size_t count, size_t column, size_t last) {
    if (g->residual) {
        const size_t stride = g->residual_stride;
        const float *residual = g->residual + row * stride + column;
        UNROLL for (int i = 0; i < rows; i++, residual += stride) {
            if (i > 0 && (size_t)i == count) break;
            UNROLL for (int j = 0; j < vectors; j++) {
                sums[i][j] += gemm_load(residual, j, vectors, last);
            }
        }
    }
    if (g->activation.kind == ACTIVATION_CLAMP)
        gemm_activate(rows, vectors, sums, ACTIVATION_CLAMP, &g->activation);
    else if (g->activation.kind == ACTIVATION_HARD_SWISH)
        gemm_activate(rows, vectors, sums, ACTIVATION_HARD_SWISH, &g->activation);
    const size_t stride = g->c_stride;
    float *c = g->c + row * stride + column;
    UNROLL for (int i = 0; i < rows; i++, c += stride) {
        if (i > 0 && (size_t)i == count) break;
        UNROLL for (int j = 0; j < vectors; j++) {
            vf_store_upto(c + (size_t)j * VF_LANES, sums[i][j], j < vectors - 1 ? VF_LANES : last);
        }
    }
}

VEC_INLINE void gemm_finish(const int rows, const int vectors, gemm_sums sums, const gemm *g,
                            size_t row, size_t column, size_t last) {
    gemm_finish_rows(rows, vectors, sums, g, row, (size_t)rows, column, last);
}

/* The tile of C at [row][column], of which `count` rows exist. One wider than a panel starts on a
 * panel's boundary. */
VEC_INLINE void gemm_tile(const int rows, const int vectors, const gemm *g, const row_runs *r,
                          size_t row, size_t count, size_t column, gemm_fetch *fetch) {
    const size_t last = g->n - column - (size_t)(vectors - 1) * VF_LANES;
    const float *b = g->b + column / GEMM_PANEL * g->b_panel_stride + column % GEMM_PANEL;
    gemm_sums sums;
    gemm_start(rows, vectors, sums, g->bias ? g->bias + column : NULL, last);
    size_t run = 0;
    do {
        const float *a[MOST_TILE_ROWS];
        row_runs_point(rows, r, row, count, run, a);
        b = gemm_accumulate(rows, vectors, sums, a, r->depth, b, g->b_panel_stride, g->b_row_stride,
                            fetch);
    } while (++run < r->runs);
    gemm_finish_rows(rows, vectors, sums, g, row, count, column, last);
}
