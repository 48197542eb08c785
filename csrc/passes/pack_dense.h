#pragma once

#include "graph/graph.h"

/* Whether `n` only widens or transposes weights that packing will read as they are stored. Folding
 * it would make a second copy of them. */
bool pack_dense_reads(const node *n);

/* The constant behind a MatMul's weights, which may be stored transposed or in 16 bits; or NULL. */
const value *pack_dense_weights(const node *n, bool *transposed);
/* Reads `count` of its elements as f32. `narrow` has room for them as they are. */
MUST_USE ov_status_e pack_dense_read_floats(const value *v, size_t first, size_t count, float *to,
                                            void *narrow);
