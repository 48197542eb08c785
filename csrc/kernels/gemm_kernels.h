/* The f32 matrix product that dense layers, convolutions, attention and recurrent cells share.
 *
 * Packed B is the same on every instruction set: panels of GEMM_PANEL columns, each holding its
 * rows one after another, with zeros after the last column. */
#pragma once

#include <stddef.h>

#include "kernels/activation.h"
#include "kernels/cpu.h"

enum { GEMM_PANEL = 16 };

/* C = activation(A B + bias + residual). Strides count floats. Each element is summed in the order
 * of k, so cutting a product into blocks of rows and panels changes no bit. */
typedef struct gemm {
    size_t m, n, k;
    /* Row i of A is at a + i * a_stride. With `a_rows` it is instead `taps` runs of k / taps
     * floats, run t being at a_rows[i * taps + t]. The plain and narrow kernels also take both:
     * then only the first row's runs are listed, and each next row's are a_stride further on. */
    const float *a;
    size_t a_stride;
    const float *const *a_rows;
    size_t taps;
    /* B[i][j] is at b + j / GEMM_PANEL * b_panel_stride + i * b_row_stride + j % GEMM_PANEL, and
     * whole panels are read. Packed B has the strides k * GEMM_PANEL and GEMM_PANEL; a row-major
     * matrix whose width is a multiple of GEMM_PANEL has GEMM_PANEL and its width. */
    const float *b;
    size_t b_panel_stride, b_row_stride;
    const float *bias;     /* n floats, or NULL */
    const float *residual; /* like C, and may be C itself; or NULL */
    size_t residual_stride;
    activation activation;
    float *c;
    size_t c_stride;
    /* What the caller will need next, to fetch into cache meanwhile; or NULL. */
    const void *upcoming;
    size_t upcoming_size;
} gemm;

/* Whether kernels apply it while their sums are in registers. */
static inline bool activation_is_cheap(activation_kind kind) {
    return kind == ACTIVATION_NONE || kind == ACTIVATION_CLAMP || kind == ACTIVATION_HARD_SWISH;
}

typedef struct gemm_kernels {
    size_t tile_rows, tile_columns; /* blocks are quickest in multiples of these */
    /* The whole product on the calling thread, a strip of columns at a time. A should fit in L2. */
    void (*multiply)(const gemm *g);
    /* Packs the k x n matrix whose element [i][j] is at from[i * row_stride + j * column_stride],
     * into panels `panel_stride` floats apart. */
    void (*pack)(size_t k, size_t n, const float *from, size_t row_stride, size_t column_stride,
                 float *to, size_t panel_stride);
    /* Applies an activation in place to `rows` runs of `columns` floats. */
    void (*activate)(const activation *f, size_t rows, size_t columns, float *x, size_t stride);
    /* For weights: subnormal factors slow some cores many-fold. */
    void (*flush_subnormals)(size_t count, float *x);
} gemm_kernels;

KERNEL_TABLE_DECLARE(gemm_kernels)

static inline size_t gemm_packed_count(size_t k, size_t n) {
    return (n + GEMM_PANEL - 1) / GEMM_PANEL * GEMM_PANEL * k;
}
