/* Einsum, as transposes, sums and matrix products. */
#pragma once

#include "graph/graph.h"

/* NumPy's equations, with ellipses, diagonals and implicit outputs. Operands are taken from left to
 * right. Those with an ellipsis need a known rank. */
value *einsum_lower(graph *g, const char *equation, value *const *in, size_t count);
