/* The weights of a MatMul, where they are stored as f16, or as 4 or 8 bits with scales. */
#pragma once

#include "graph/graph.h"

typedef struct compressed_weights {
    const value *stored;
    const value *scale, *zero; /* f32, following from constants; or NULL */
    bool transposed;           /* stored column by column */
    size_t depth, columns, groups;
} compressed_weights;

bool match_halves(const node *n, compressed_weights *out);
bool match_scaled_integers(const node *n, compressed_weights *out);

/* Evaluates `w->scale` or `w->zero`, and writes its element for each group and column to
 * to[(column / GEMM_PANEL * groups + group) * 2 * GEMM_PANEL + column % GEMM_PANEL]. */
MUST_USE ov_status_e compressed_weights_spread(const compressed_weights *w, const value *v,
                                               float *to);
