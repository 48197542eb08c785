/* Ranks within rows, found by counting the scores that are greater. */
#pragma once

#include "base/types.h"
#include "kernels/cpu.h"

/* Targets are below `classes`. A row with a NaN is a miss. */
typedef void (*in_top_k_fn)(size_t rows, size_t classes, const void *scores, const int64_t *targets,
                            size_t k, uint8_t *hits);

enum { LONGEST_RANKED_ROW = 64 };

typedef struct rank_kernels {
    /* Lists the positions in a row of at most `longest_row` floats, best first. Of equal values the
     * first wins, and NaN is the largest. */
    void (*order_row)(size_t length, const float *row, bool largest, uint8_t *order);
    size_t longest_row;
    struct {
        const char *name;
        in_top_k_fn run;
    } in_top_k[TYPE_COUNT];
} rank_kernels;

KERNEL_TABLE_DECLARE(rank_kernels)
