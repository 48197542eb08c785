/* A request's sparse inputs, and the variant of its model that reads them. */
#pragma once

#include "base/sparse.h"
#include "runtime/request.h"

typedef struct sparse_binding sparse_binding;

MUST_USE ov_status_e sparse_binding_create(size_t input_count, sparse_binding **out);
/* Both accept NULL for `b`. */
void sparse_binding_free(sparse_binding *b);
/* A tensor with the type and shape of a bound input, and no elements; or NULL. */
const tensor *sparse_binding_get(const sparse_binding *b, size_t index);

/* Retains `s`, or with NULL leaves the input dense again. */
void sparse_binding_set(sparse_binding *b, size_t index, const sparse *s);

/* If any input is bound, points `*inputs` at a list in which those stand in for the dense ones, and
 * `*runner` at the executor for that list. Both last until the next call. */
MUST_USE ov_status_e sparse_binding_prepare(sparse_binding *b, request *owner,
                                            tensor *const **inputs, struct executor **runner);
