/* Seeing a value as strides over an earlier one, through the nodes that only rearrange or scale
 * it. Shapes must be static. */
#pragma once

#include "graph/graph.h"

typedef struct strided_view {
    const value *base;
    int64_t offset, strides[MAX_RANK]; /* in elements, for each axis of the value */
    double scale;
} strided_view;

/* The value as it lies. */
strided_view strided_view_plain(const value *v);
/* The view from as far back as there is one. */
strided_view strided_view_trace(const value *v);

/* A value's elements, in order, are those of `base` reshaped to `factors` and transposed. */
typedef struct permutation {
    const value *base;
    shape factors;
    int64_t axes[MAX_RANK];
    int transposes; /* how many of the graph's it stands for */
} permutation;

/* From as far back as nothing else reads the steps between. `v` must not be empty. */
permutation permutation_trace(const value *v);

/* Whether `n` gives input 0 times a finite constant number, or input 1 times one. */
bool node_scales(const node *n, const value **x, double *factor);
/* Whether `v` is a box within its producer's input 0; and if so, where it starts along each of the
 * input's axes, and how long it is. */
bool value_is_box(const value *v, int64_t *starts, shape *lengths);
