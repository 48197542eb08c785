/* The inner loops of scatters with a reduction and of non-maximum suppression. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/cpu.h"

typedef enum {
    SCATTER_NONE,
    SCATTER_SUM,
    SCATTER_PROD,
    SCATTER_MIN,
    SCATTER_MAX,
    SCATTER_SUB,
    SCATTER_MEAN
} scatter_reduction;

/* A box as its low corner, its high corner and its area. */
enum { BOX_LOW_Y, BOX_LOW_X, BOX_HIGH_Y, BOX_HIGH_X, BOX_AREA, BOX_FIELDS };

typedef struct selection_kernels {
    /* Combines `count` blocks of `length` floats, in order, into the blocks that `indices` number.
     * The reduction is one of SUM to SUB; NaN wins a minimum or maximum. */
    void (*scatter)(scatter_reduction reduction, size_t count, size_t length,
                    const int64_t *indices, const float *from, float *to);
    /* Whether the box's intersection over union with any of `count` others, whose fields lie
     * `stride` floats apart, is above the threshold. */
    bool (*overlaps_any)(const float *box, size_t count, const float *others, size_t stride,
                         float threshold);
    /* The intersection over union with each of them. */
    void (*overlaps)(const float *box, size_t count, const float *others, size_t stride, float *to);
    /* Lists the positions of the floats above the threshold, and returns how many there are. */
    size_t (*find_above)(size_t count, const float *x, float threshold, uint32_t *positions);
} selection_kernels;

KERNEL_TABLE_DECLARE(selection_kernels)
