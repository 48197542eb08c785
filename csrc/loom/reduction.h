/* Sums, means and maxima of values that lie anywhere. A zeroed reducer is ready. */
#pragma once

#include "kernels/map_kernels.h"
#include "loom/agenda.h"

typedef struct reducer {
    map_kernel widen, combine, divide, narrow; /* as the last reduction needed them */
    char *scratch;
    size_t scratch_capacity;
} reducer;

MUST_USE ov_status_e reducer_run(reducer *r, const loom *l, const record *reduction,
                                 const place *places, char *out);
void reducer_clear(reducer *r);
