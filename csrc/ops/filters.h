/* The one form in which convolution weights are kept. Each part is a packed GEMM operand:
 *
 *   convolution    for each group,                a matrix of [tap][input] x [output]
 *   deconvolution  for each group and row of taps, a matrix of [input] x [tap in the row][output]
 *   depthwise      for all groups together,       a matrix of [tap][input] x [output]
 *
 * Kernels that want another form derive it from this one while they run. */
#pragma once

#include "graph/graph.h"
#include "kernels/gemm_kernels.h"

typedef struct filter_shape {
    size_t groups;
    size_t inputs, outputs; /* in one group */
    size_t taps, row_taps;  /* in all, and along the last axis */
    bool transposed;
} filter_shape;

/* Counts as such any groups that half a panel holds a whole number of, and that do not narrow. A
 * transposed convolution's must be of single channels. */
static inline bool filters_are_depthwise(const filter_shape *f) {
    const size_t most = f->transposed ? 1 : GEMM_PANEL / 2;
    return f->groups > 1 && f->inputs <= f->outputs && most % f->outputs == 0;
}

/* The floats of the packed form, or SIZE_MAX if that is more than a tensor can hold. */
size_t filters_packed_count(const filter_shape *f);

/* Does the work of a PackFilters node whose inputs are constants. Weights that are still in their
 * file are read a piece at a time and do not stay in memory. */
MUST_USE ov_status_e filters_pack_constants(const node *n, float *packed);
