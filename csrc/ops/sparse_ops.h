/* The internal ops that take sparse operands. */
#pragma once

#include "base/sparse.h"
#include "graph/graph.h"

/* A sparse input keeps its dense type and shape in the graph, but its data is one of these. Only
 * the next three ops and those that read nothing but shapes may take it. */
typedef struct sparse_input {
    sparse *given;
    sparse *lines[2]; /* from sparse_as_matrix, by rows and by columns, if an op needs them */
} sparse_input;

extern const op_def op_densify; /* (sparse) */
/* Dense with a sparse x, which may be `transposed`, and no residual, on f32 weights that are
 * packed, or one panel of any width. */
extern const op_def op_sparse_dense;
/* MatMul with `on_left`, which says where the sparse operand is. Only that may be transposed. */
extern const op_def op_sparse_matmul;

/* Whether that node reads its sparse operand by columns. */
bool sparse_matmul_by_columns(const node *n);

/* (x, indptr, indices, values) depth: x W with W in CSC, and W x with W in CSR, on f32. W is
 * constant, with i32 indices. Unlike the others, it counts the zeros: an infinity or NaN in x that
 * meets one gives NaN. */
extern const op_def op_pruned_matmul, op_pruned_left_matmul;
enum { PRUNED_X, PRUNED_INDPTR, PRUNED_INDICES, PRUNED_VALUES, PRUNED_INPUTS };
/* W, checked, on the node's memory. */
MUST_USE ov_status_e pruned_matmul_weights(const node *n, sparse **out);
