/* Constant folding, which the planner also uses to specialise a graph for its input shapes. */
#pragma once

#include "graph/rewrite.h"

typedef struct folding {
    size_t most_bytes; /* of one node's outputs, unless they are in proportion to its inputs */
    size_t budget;     /* bytes that may still be made in all */
    double work;       /* bytes that may still be read or written, a multiply-add counting as one */
    /* By node id of `source`: nodes to fold whatever their size, and whose failure is an error. */
    const bool *forced;
    const graph *source;
    /* Optional: nodes to leave for a later pass. */
    bool (*spares)(const node *n);
    int threads;
    bool inlined; /* set when an If was replaced by one of its branches */
} folding;

/* If `n` is an If whose condition is known, builds its branch through `visit` and gives true. */
bool inline_known_branch(rewrite *r, const node *n, rewrite_fn visit);

/* A visitor whose rewrite.context is a folding. */
bool fold_node(rewrite *r, const node *n);
