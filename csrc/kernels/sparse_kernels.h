/* A sparse matrix times a dense one, in f32, f64, or integers of 32 or 64 bits, which wrap. */
#pragma once

#include "base/sparse.h"
#include "kernels/cpu.h"

/* Indices below 2^32, read as the low words of integers of 32 or 64 bits. */
typedef struct index_words {
    const uint32_t *words;
    size_t stride;
} index_words;

/* C = A B. Widths and strides count words of four bytes, whatever the type. */
typedef struct sparse_gemm {
    element_type type;
    /* A's entries, grouped in lines by `indptr` unless it is NULL. */
    const index_array *indptr;
    index_words rows, columns; /* the one that the lines stand for is unused */
    const void *values;
    size_t count;        /* of entries */
    const float *scales; /* of f32: a factor for each column of A, or NULL */
    /* B is laid out as in a `gemm`, but is never read beyond its width. */
    const void *b;
    size_t width, b_panel_stride, b_row_stride;
    bool b_is_far; /* too large for the cache, so its rows are fetched ahead */
    void *c;
    size_t c_stride;
} sparse_gemm;

typedef struct sparse_kernels {
    size_t strip; /* the widest product that takes one pass over A */
    /* A's lines are its rows. Writes the results of first..last-1, starting at `c`. Each is summed
     * in an order that depends only on A and the width. */
    void (*gather)(const sparse_gemm *g, size_t first, size_t last);
    /* A's lines, if it has any, are its columns, and B is row-major. Adds to C, and may write the
     * padding of its rows. */
    void (*scatter)(const sparse_gemm *g);
    /* x[i][j] = x[i][j] * scale(j) + bias[j], where `columns` is a pairing table's part for the
     * columns, or NULL. */
    void (*finish)(size_t rows, size_t width, float *x, const float *columns, const float *bias);
    size_t (*count_nonzero)(size_t count, const float *x);
    bool (*all_finite)(size_t count, const float *x);
} sparse_kernels;

KERNEL_TABLE_DECLARE(sparse_kernels)

/* What those two call when B and C are one dense column: for f32, f64, and 32 and 64 bits. */
typedef struct sparse_column_kernels {
    void (*gather)(const sparse_gemm *g, size_t first, size_t last);
    void (*scatter)(const sparse_gemm *g);
} sparse_column_kernels;

extern const sparse_column_kernels sparse_columns[4];
