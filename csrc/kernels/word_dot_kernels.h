/* Matrix products on elements that share a 32-bit word: four bytes, or two bf16.
 *
 * They take a `gemm` whose k, A and packed B count words. Sums of bytes are exact on every
 * instruction set, and wrap at 32 bits. */
#pragma once

#include <stdint.h>

#include "kernels/gemm_kernels.h"

/* To bytes: clamp(round(x / divisor) + zero, low, high). NaN gives `low`. */
typedef struct quantization {
    float divisor, zero, low, high;
} quantization;

/* What becomes of the sums of unsigned A and signed B. Arrays by column have whole panels, but for
 * `offsets` and `scales`. */
typedef struct byte_epilogue {
    int32_t zero;                /* of A */
    const int32_t *column_sums;  /* of B less its zero points */
    const int32_t *column_zeros; /* or NULL, and then so is `row_sums` */
    const int32_t *row_sums;
    int32_t depth;          /* bytes in a row of A, before its padding */
    const int32_t *offsets; /* added to the sums; or NULL */
    /* Without `scales` C gets the sums as i32. With them it gets reals, by way of the gemm's bias,
     * residual and activation. */
    const float *scales;
    bool scales_vary; /* by column */
    /* If set, the reals go here as bytes instead, with C's stride. */
    uint8_t *bytes;
    quantization quantization;
} byte_epilogue;

typedef struct word_dot_kernels {
    size_t tile_columns;
    void (*multiply_bytes)(const gemm *g, const byte_epilogue *e);
    void (*multiply_bf16)(const gemm *g);
    /* Packs one panel of `columns` from bytes at from[i * stride + j], each
     * exclusive-ored with `flip`, and gives each column's sum. */
    void (*pack_bytes)(size_t k, size_t columns, const uint8_t *from, size_t stride, uint8_t flip,
                       uint32_t *panel, int32_t *sums);
    /* Rounds `pairs` pairs of rows of packed f32 panels. */
    void (*pack_bf16)(size_t pairs, const float *from, uint32_t *to);
    void (*quantize)(size_t count, const float *x, const quantization *q, uint8_t *to);
    int32_t (*sum_bytes)(size_t count, const uint8_t *x);
    /* Turns signed bytes into unsigned ones 128 higher. */
    void (*flip_signs)(size_t count, uint8_t *x);
} word_dot_kernels;

KERNEL_DOT_TABLE_DECLARE(word_dot_kernels)
