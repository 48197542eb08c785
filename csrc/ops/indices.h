/* Index tensors, checked as they are read. A negative index counts from the end. */
#pragma once

#include "graph/graph.h"

/* Indices first..first+count-1, each brought into 0..limit-1. One that is outside fails with
 * OUT_OF_BOUNDS, and the message names `axis`. */
MUST_USE ov_status_e indices_load(const value *v, const void *data, size_t first, size_t count,
                                  int axis, int64_t limit, int64_t *out);
/* Each tuple along the last axis of `v` indexes the axes of `x` from `axis` on. This gives their
 * row-major numbers within those axes. */
MUST_USE ov_status_e indices_load_tuples(const value *v, const void *data, const shape *x, int axis,
                                         int64_t *out);
/* Refuses indices for GatherElements or ScatterElementsUpdate that have another rank than the data,
 * or are longer on any axis but `axis`. */
MUST_USE ov_status_e indices_check_elementwise(const shape *x, const shape *indices, int axis);
/* Sets the params of such a step, whose inputs 0 and 1 are the data and the indices. */
MUST_USE ov_status_e indices_prepare_elementwise(step *s, int axis);
/* The offsets in the data of its indices first..first+count-1. */
MUST_USE ov_status_e indices_load_elementwise(const step *s, size_t first, size_t count,
                                              int64_t *out);

/* How many indices to load at a time, so that they stay in the nearest cache. */
enum { INDEX_CHUNK = 512 };
