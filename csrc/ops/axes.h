/* Sets of axes, as reductions and normalisations take them. */
#pragma once

#include "graph/graph.h"

/* Bit i stands for axis i. */
typedef uint32_t axis_set;

static inline bool axis_in(int axis, axis_set axes) { return (axes >> axis) & 1; }

/* Checks a scalar or vector of axes, in which repeats are allowed. `*known` is false, and the set
 * empty, if its data or the rank is not known. */
MUST_USE ov_status_e axes_read(const value *list, int rank, axis_set *out, bool *known);

/* A static shape as `outer` blocks of `length` rows of `inner` elements. */
typedef struct axis_split {
    size_t outer, length, inner;
} axis_split;

/* Splits around a set of axes. Fails if an axis longer than 1 parts them. */
bool axes_split(const shape *s, axis_set axes, axis_split *out);

/* Rows too short for vectors are turned into columns, this many at a time. */
enum { SHORT_ROWS_BATCH = 128, LONGEST_SHORT_ROW = 12 };

static inline bool has_short_rows(const axis_split *s, size_t longest) {
    return s->inner == 1 && s->length > 1 && s->length <= longest && s->outer >= 32;
}

void transpose_floats(size_t rows, size_t columns, const float *from, float *to);
