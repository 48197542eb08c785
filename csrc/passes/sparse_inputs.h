#pragma once

#include "graph/graph.h"

/* Bits that say whether an input is sparse, and in which forms the graph reads it. */
enum { INPUT_IS_SPARSE = 1, INPUT_BY_ROWS = 2, INPUT_BY_COLUMNS = 4 };

/* A copy of a compiled graph in which the inputs marked in `uses` are as in ops/sparse_ops.h.
 * Products read them as they are, and other nodes get them dense. Fills in the rest of `uses`. */
MUST_USE ov_status_e graph_with_sparse_inputs(const graph *g, uint8_t *uses, graph **out);
