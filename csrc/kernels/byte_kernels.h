/* What surrounds a product of bytes: packing, quantisation, pooling, and the sums' way to C. */
#pragma once

#include <stdint.h>

#include "kernels/gemm_kernels.h"

/* To bytes: clamp(round(x / divisor) + zero, low, high). NaN gives `low`. */
typedef struct quantization {
    float divisor, zero, low, high;
} quantization;

/* Rows that are each `run_count` runs of `run_size` bytes, run r of row i at starts[i] + runs[r].
 */
typedef struct byte_rows {
    const uint8_t *const *starts;
    const size_t *runs;
    size_t run_count, run_size;
    void *compacted; /* or NULL: see kernels/word_dot_kernels.h */
} byte_rows;

/* What becomes of the sums of unsigned A and signed B, in the order of the fields. `column_sums`
 * and `column_zeros` have whole panels. Zero points of quantisations are whole numbers. */
typedef struct byte_epilogue {
    int32_t zero;                /* of A */
    const int32_t *column_sums;  /* of B less its zero points */
    const int32_t *column_zeros; /* or NULL, and then so is `row_sums` */
    const int32_t *row_sums;
    int32_t depth;          /* bytes in a row of A, without its padding */
    const int32_t *offsets; /* added to the sums; or NULL */
    /* Without `scales` C gets the sums as i32. With them it gets reals, by way of the gemm's bias,
     * residual and activation. */
    const float *scales;
    bool scales_vary; /* by column */
    /* Unless `step` is 0, what precedes the residual is rounded to `levels`, that far apart. */
    quantization levels;
    float step;
    /* In place of the gemm's residual: ((byte ^ flip) - zero) * scale, with C's stride; or NULL. */
    const uint8_t *residual;
    uint8_t residual_flip;
    float residual_zero, residual_scale;
    const float *factors; /* positive, by column, after the activation; or NULL */
    /* If set, the reals go here as bytes instead, with C's stride. */
    uint8_t *bytes;
    quantization quantization;
} byte_epilogue;

enum { STRIP_COLUMNS = 64, FINISHED_ROWS = 12 };

/* An epilogue, worked out once for all the tiles on the same columns. */
typedef struct byte_strip {
    _Alignas(64) uint32_t offsets[STRIP_COLUMNS]; /* what the sums must start from */
    float scales[STRIP_COLUMNS], bias[STRIP_COLUMNS], low[STRIP_COLUMNS], high[STRIP_COLUMNS];
    const gemm *product;
    const byte_epilogue *epilogue;
    size_t column, columns;
    /* Whether sums become bytes in one pass. Scales then count in steps of the output. */
    bool is_direct;
    float step, residual_scale, residual_shift;
} byte_strip;

typedef struct byte_kernels {
    /* Completes a strip of which the product, epilogue and columns are set. Each byte of A was
     * multiplied as `shortfall` less than it is. */
    void (*open_strip)(byte_strip *strip, uint32_t shortfall);
    /* Stores up to FINISHED_ROWS rows of a strip from their sums, which are the GEMM's register
     * tile wide and are overwritten. */
    void (*finish_tile)(const byte_strip *strip, size_t row, size_t rows, float *sums);
    /* Packs one panel from `k` rows of GEMM_PANEL signed bytes, and adds up each column. */
    void (*pack)(size_t k, const uint8_t *from, uint32_t *panel, uint32_t *sums);
    void (*quantize)(size_t count, const float *x, const quantization *q, uint8_t *to);
    /* The least and the largest of at least one real; both NaN if any is. */
    void (*find_range)(size_t count, const float *x, float range[2]);
    /* Exclusive-ors with `flip`; 0x80 turns signed bytes into unsigned ones 128 higher. */
    void (*copy)(size_t count, const uint8_t *from, uint8_t flip, uint8_t *to);
    void (*sum_rows)(const byte_rows *a, size_t rows, int32_t *sums);
    /* For each row, the largest of its runs byte by byte, exclusive-ored with `flip`. */
    void (*pool_rows)(const byte_rows *a, size_t rows, uint8_t flip, uint8_t *to);
} byte_kernels;

KERNEL_TABLE_DECLARE(byte_kernels)
