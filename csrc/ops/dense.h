/* Matrix products.
 *
 * Dense (internal): activation(x W + bias + residual) over the last axis of x. W is packed as
 * [panels, depth, GEMM_PANEL], and is balanced unless its pairing table is empty. In bf16, each
 * two rows of a panel are interleaved. The bias has an element for each column. The residual is
 * optional, and has the output's shape. */
#pragma once

#include "graph/graph.h"

extern const op_def op_matmul, op_dense;

enum { DENSE_X, DENSE_WEIGHTS, DENSE_PAIRING, DENSE_BIAS, DENSE_RESIDUAL };

/* What Dense shares with its sparse and compressed forms, which each check their own weights and
 * table: the other inputs, and the output's shape for an input of the shape `x`. */
MUST_USE ov_status_e dense_infer_shape(node *n, const shape *x);
