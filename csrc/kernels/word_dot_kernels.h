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
    /* Optional. If the rows have so many zeros that `columns` columns gain by skipping them, fills
     * their `compacted` memory for multiply_bytes. Otherwise that must be given none. */
    bool (*compact_rows)(const gemm *g, const byte_rows *a, size_t columns);
    /* Column j takes byte first + j of each run, and runs are read in whole panels. B has a word
     * for each run, which holds a number of 16 bits at most. */
    void (*multiply_depthwise)(const gemm *g, const byte_rows *a, size_t first,
                               const byte_epilogue *e);
    void (*multiply_bf16)(const gemm *g);
    /* Rounds the f32 rows of A into adjacent rows of k words. Subnormals may become zero. */
    void (*round_rows)(const gemm *g, float *to);
    /* Rounds `pairs` pairs of rows of packed f32 panels. */
    void (*pack_bf16)(size_t pairs, const float *from, uint32_t *to);
} word_dot_kernels;

KERNEL_DOT_TABLE_DECLARE(word_dot_kernels)

/* The words in one of a compacted tile's lists, and the bytes for a strip of B and `rows` rows. */
static inline size_t compacted_list(size_t words) { return (words / 4 + 2) * GEMM_PANEL; }
static inline size_t compacted_size(size_t rows, size_t words) {
    return (words * STRIP_COLUMNS + (rows + 5) / 6 * (GEMM_PANEL + 2 * compacted_list(words))) *
           sizeof(uint32_t);
}
