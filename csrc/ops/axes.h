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
