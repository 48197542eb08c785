/* Whether a row's target is among its k best scores. */
#pragma once

#include "base/types.h"
#include "kernels/cpu.h"

/* Targets are below `classes`. A row with a NaN is a miss. */
typedef void (*in_top_k_fn)(size_t rows, size_t classes, const void *scores, const int64_t *targets,
                            size_t k, uint8_t *hits);

typedef struct rank_kernels {
    struct {
        const char *name;
        in_top_k_fn run;
    } in_top_k[TYPE_COUNT];
} rank_kernels;

KERNEL_TABLE_DECLARE(rank_kernels)
