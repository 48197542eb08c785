/* Reductions and normalisations of f32, along rows or down columns. Strides count floats. A
 * result's bits do not depend on which other rows or columns are in the same call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/cpu.h"

typedef enum {
    REDUCE_SUM,
    REDUCE_SUM_ABS,
    REDUCE_SUM_SQUARES,
    REDUCE_PRODUCT,
    REDUCE_MIN, /* these two keep NaN */
    REDUCE_MAX,
    REDUCE_KINDS
} reduce_kind;

typedef enum { NORM_SOFTMAX, NORM_LOG_SOFTMAX, NORM_MOMENTS } norm_kind;

/* NORM_MOMENTS subtracts the mean if `centered`. If `scaled`, it then divides by
 * sqrt(max(weight * sum of squares + inside, least)) + outside. */
typedef struct norm {
    norm_kind kind;
    bool centered, scaled;
    double weight, inside, least, outside;
} norm;

/* Applied to a row after its normalisation: each pair serves `span` elements in turn. */
typedef struct norm_affine {
    const float *scale, *shift;
    size_t span;
} norm_affine;

enum { NORM_COLUMNS = 128 };

typedef struct reduce_kernels {
    /* y[i] is the reduction of the n floats from x[i * stride]. */
    void (*rows[REDUCE_KINDS])(size_t rows, size_t n, const float *x, size_t stride, float *y);
    /* y[j] is the reduction of x[i * stride + j] over i below n. */
    void (*columns[REDUCE_KINDS])(size_t n, size_t columns, const float *x, size_t stride,
                                  float *y);
    /* These two may work in place. `affine` may be NULL, and is for NORM_MOMENTS only. */
    void (*normalize_rows)(const norm *how, size_t rows, size_t n, const float *x, float *y,
                           const norm_affine *affine);
    /* At most NORM_COLUMNS columns. */
    void (*normalize_columns)(const norm *how, size_t n, size_t columns, const float *x, float *y,
                              size_t stride);
    /* The first index from `start` on whose element is beyond `bar`, or else n. Beyond is above
     * if `largest`, else below; NaN counts as above every number, and must not be the bar. */
    size_t (*find_beyond)(const float *x, size_t start, size_t n, float bar, bool largest);
    /* The first index of the largest or least element of each row or column, in the same order. */
    void (*best_in_rows)(size_t rows, size_t n, const float *x, bool largest, int32_t *indices);
    void (*best_in_columns)(size_t n, size_t columns, const float *x, size_t stride, bool largest,
                            int32_t *indices);
} reduce_kernels;

KERNEL_TABLE_DECLARE(reduce_kernels)
