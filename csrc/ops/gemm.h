/* The GEMM driver: cuts a product into blocks that fit the cache, and shares them among threads. */
#pragma once

#include "kernels/paired_kernels.h"

void gemm_run(const gemm *g, int threads);

/* The part of `g` that gives `rows` x `columns` of C from [row][column] on; `column` is a multiple
 * of GEMM_PANEL. */
gemm gemm_part(const gemm *g, size_t row, size_t rows, size_t column, size_t columns);

/* A piece of a product: `part` of it, from [row][column] on. */
typedef struct gemm_piece {
    gemm part;
    size_t row, column;
    void *block; /* the worker's own */
    const void *context;
} gemm_piece;

/* A way to multiply that first turns each block of rows of A into a form of its own. */
typedef struct gemm_method {
    size_t tile_columns;
    size_t (*block_size)(size_t rows, size_t k); /* in bytes */
    void (*fill)(const gemm_piece *piece);       /* once for all the pieces on the same rows */
    void (*multiply)(const gemm_piece *piece);
} gemm_method;

size_t gemm_scratch_size(const gemm *g, const gemm_method *method, int threads);
void gemm_run_with(const gemm *g, const gemm_method *method, const void *context, void *scratch,
                   int threads);

/* For a B that paired_kernels has balanced. The context is its table. */
gemm_method gemm_paired(void);
/* The same for at most PAIRED_FEW_ROWS rows, which it multiplies plainly. */
gemm_method gemm_few_rows(void);
/* Whether balancing a k x n matrix gains on this CPU. Any CPU can multiply by the result. */
bool gemm_pairing_pays(size_t k, size_t n);

/* For a B of bf16 pairs, by which k counts. A is f32, and is rounded to bf16. */
gemm_method gemm_bf16(void);

/* For a packed B with few columns, when gemm_narrow_count() is not 0. */
gemm_method gemm_narrow(void);
/* The floats in B as narrow_kernels arrange it, or 0 if the plain product is as quick. A has `rows`
 * rows, each of `runs` runs. */
size_t gemm_narrow_count(size_t rows, size_t runs, size_t run_size, size_t columns);
