/* Arrow's IPC Tensor and SparseTensor messages. A stream is messages one after another.
 *
 * Each reader takes the message at the start of `bytes`. It gives NOT_FOUND at the end of a stream,
 * and NETWORK_NOT_READ, with the name of the field, for a message that is damaged or cut short. */
#pragma once

#include "pyov/sparse.h"

typedef struct {
    size_t header_size, size; /* the latter is the whole message's: the next one starts there */
    pyov_format_e format;
    ov_element_type_e type;
    int64_t rank;
    int64_t dims[PYOV_MAX_RANK];
    const char *dim_names[PYOV_MAX_RANK]; /* these point into the message, or are "" */
    size_t nnz;                           /* of a dense tensor, its number of elements */
    /* Of a dense tensor, in bytes: where in the message it starts, and the step along each axis. */
    size_t data_offset;
    int64_t strides[PYOV_MAX_RANK];
} pyov_ipc_info_t;

/* Reads the header alone, and needs no more of the message. If even that is not all there, it gives
 * RESULT_NOT_READY, with only `header_size` set: try again with that many bytes. */
OPENVINO_C_API(ov_status_e)
pyov_ipc_read_info(const void *bytes, size_t size, pyov_ipc_info_t *info);

/* Without `copy`, the result borrows from `bytes` whatever is aligned, and if dense, row-major. */
OPENVINO_C_API(ov_status_e)
pyov_ipc_read_tensor(const void *bytes, size_t size, bool copy, ov_tensor_t **result);
OPENVINO_C_API(ov_status_e)
pyov_ipc_read_sparse(const void *bytes, size_t size, bool copy, pyov_sparse_t **result);

/* These give a message as a u8 tensor. `dim_names` has a name for each axis, or is NULL. Arrow has
 * no boolean tensors, so those are written as u8. */
OPENVINO_C_API(ov_status_e)
pyov_ipc_write_tensor(const ov_tensor_t *source, const char *const *dim_names,
                      ov_tensor_t **message);
OPENVINO_C_API(ov_status_e)
pyov_ipc_write_sparse(const pyov_sparse_t *source, ov_tensor_t **message);

/* The same to a file, which is replaced only once it is whole. */
OPENVINO_C_API(ov_status_e)
pyov_ipc_save_tensor(const ov_tensor_t *source, const char *const *dim_names, const char *path);
OPENVINO_C_API(ov_status_e) pyov_ipc_save_sparse(const pyov_sparse_t *source, const char *path);
