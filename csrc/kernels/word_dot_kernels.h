/* Matrix products on elements that share a 32-bit word: four bytes, or two bf16.
 *
 * They take a `gemm` whose k and packed B count words. Sums of bytes are exact on every instruction
 * set, and wrap at 32 bits. */
#pragma once

#include "kernels/byte_kernels.h"

typedef struct word_dot_kernels {
    size_t tile_columns;
    /* Each run of A is read from its byte `first` on, in whole words, and B has zeros for the
     * excess. */
    void (*multiply_bytes)(const gemm *g, const byte_rows *a, size_t first, const byte_epilogue *e);
    /* Column j takes byte first + j of each run, and runs are read in whole panels. B has a word
     * for each run, which holds a number of 16 bits at most. */
    void (*multiply_depthwise)(const gemm *g, const byte_rows *a, size_t first,
                               const byte_epilogue *e);
    void (*multiply_bf16)(const gemm *g);
    /* Rounds `pairs` pairs of rows of packed f32 panels. */
    void (*pack_bf16)(size_t pairs, const float *from, uint32_t *to);
} word_dot_kernels;

KERNEL_DOT_TABLE_DECLARE(word_dot_kernels)
