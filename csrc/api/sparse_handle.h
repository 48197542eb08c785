/* A sparse tensor's handle is one reference to the tensor itself. */
#pragma once

#include "base/sparse.h"

static inline sparse *sparse_of(const pyov_sparse_t *handle) { return (sparse *)handle; }

/* Hands over what a call that gave `status` has put in `*made`, which is NULL if it failed. */
static inline ov_status_e sparse_hand_over(ov_status_e status, sparse *const *made,
                                           pyov_sparse_t **handle) {
    *handle = (pyov_sparse_t *)*made;
    return status;
}
