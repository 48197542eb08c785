/* Arrow's IPC Tensor and SparseTensor messages. pyov/ipc.h has the contracts. */
#pragma once

#include "base/sink.h"
#include "base/sparse.h"
#include "pyov/ipc.h"

MUST_USE ov_status_e arrow_read_info(const void *bytes, size_t size, pyov_ipc_info_t *info);
MUST_USE ov_status_e arrow_read_tensor(const void *bytes, size_t size, bool copy, tensor **out);
MUST_USE ov_status_e arrow_read_sparse(const void *bytes, size_t size, bool copy, sparse **out);

/* Failures are recorded in the sink, whose size must be a multiple of 8. */
void arrow_write_tensor(sink *to, const tensor *t, const char *const *dim_names);
void arrow_write_sparse(sink *to, const sparse *s);
