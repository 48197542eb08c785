/* The part of attention between its two matrix products. */
#pragma once

#include <stddef.h>

#include "kernels/cpu.h"

/* A key whose mask is at or below MASK_CLOSED gets a weight of exactly 0, provided that some key's
 * mask is above MASK_OPEN: no score that f32 can resolve makes up the difference. */
#define MASK_CLOSED (-1e9f)
#define MASK_OPEN (-1e8f)
/* A mask this low replaces the score, even one that is NaN, as a Select would. */
#define MASK_FILL (-1e30f)

typedef struct attention_kernels {
    /* Turns each row of scores into exp(s - max s), where s = score * scale + mask, and gives the
     * inverse of its sum. Rows may be written up to a multiple of 16. `masks` may be NULL. */
    void (*weigh)(size_t rows, size_t keys, float *scores, size_t stride, float scale,
                  const float *const *masks, float *inverses);
    /* to[i][j] = from[i][j] * factors[i] */
    void (*scale_rows)(size_t rows, size_t columns, const float *from, size_t from_stride,
                       const float *factors, float *to, size_t to_stride);
    /* How many leading keys can have any weight under this row of a mask. */
    size_t (*open_length)(size_t keys, const float *mask);
    /* Sets `seen` to 1 at each key that can have weight under this row of a mask. */
    void (*mark_open)(size_t keys, const float *mask, float *seen);
} attention_kernels;

KERNEL_TABLE_DECLARE(attention_kernels)
