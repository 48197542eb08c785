/* Matrix products.
 *
 * Dense (internal): activation(x W + bias + residual) over the last axis of x. Its inputs are x, W
 * packed as [panels, depth, GEMM_PANEL], a bias for each column, and optionally a residual of the
 * output's shape. */
#pragma once

#include "graph/graph.h"

extern const op_def op_matmul, op_dense;

enum { DENSE_X, DENSE_WEIGHTS, DENSE_BIAS, DENSE_RESIDUAL };
