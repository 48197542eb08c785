/* For the internal ops that a compiled graph holds. Passes make their packed operands right, but
 * an exported model brings them from a file, so `infer` checks all that `run` relies on. */
#pragma once

#include "graph/graph.h"

/* Whether `v` has that type, and a static shape of `count` elements. */
bool operand_holds(const value *v, element_type type, size_t count);

/* Whether `v` has the size of the pairing table of a matrix that is deep enough for one. */
bool operand_is_pairing(const value *v, size_t depth, size_t columns);

/* An error unless `fit`. */
MUST_USE ov_status_e operands_check(bool fit);

/* Checks that input `index`, a residual, has the shape of output 0. */
MUST_USE ov_status_e operand_check_residual(const node *n, size_t index);

/* Gives output 0 the shape `x` with `columns` in place of its last dimension, which is `depth`. */
MUST_USE ov_status_e product_infer_shape(node *n, const shape *x, int64_t depth, int64_t columns);
