/* Nodes that scale or shift each channel of their input by a constant. */
#pragma once

#include "graph/graph.h"

/* y = x * scale + shift, with each of those either 1, 0 or from `constant`. */
typedef struct channel_affine {
    const value *x;
    const float *constant;
    size_t count; /* 1, or that of the channels */
    const op_def *op;
    bool swapped; /* the constant is the first operand */
} channel_affine;

/* Whether f32 node `n` is such a node, for `channels` channels along `axis` (negative counts from
 * the end), with constants that are finite and would not push weights out of range. Failures to
 * read the constant are recorded in `g`. */
bool channel_affine_of(graph *g, const node *n, int axis, size_t channels, channel_affine *out);

bool channel_affine_scales(const channel_affine *a);
float channel_scale(const channel_affine *a, size_t channel);
float channel_shift(const channel_affine *a, size_t channel);
