#pragma once

#include "graph/graph.h"

/* Balances a packed k x n matrix in place for kernels/paired_kernels.h, and returns its table; or
 * NULL, with the matrix as it was. */
value *pass_balance_weights(graph *g, size_t k, size_t n, float *packed);
