/* The one form in which convolution weights are kept. Each part is a packed GEMM operand:
 *
 *   convolution    for each group,                a matrix of [tap][input] x [output]
 *   deconvolution  for each group and row of taps, a matrix of [input] x [tap in the row][output]
 *   depthwise      in either direction,           one matrix of [tap] x [channel]
 *
 * Kernels that want another form derive it from this one while they run. */
#pragma once

#include "graph/graph.h"

typedef struct filter_shape {
    size_t groups;
    size_t inputs, outputs; /* in one group */
    size_t taps, row_taps;  /* in all, and along the last axis */
    bool transposed;
} filter_shape;

static inline bool filters_are_depthwise(const filter_shape *f) {
    return f->groups > 1 && f->inputs == 1 && f->outputs == 1;
}

/* The floats of the packed form, or SIZE_MAX if that is more than a tensor can hold. */
size_t filters_packed_count(const filter_shape *f);

/* Does the work of a PackFilters node whose inputs are constants. Weights that are still in their
 * file are read a piece at a time and do not stay in memory. */
MUST_USE ov_status_e filters_pack_constants(const node *n, float *packed);
