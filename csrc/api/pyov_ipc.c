/* The calls of pyov/ipc.h. */
#include "api/handles.h"
#include "api/sparse_handle.h"
#include "formats/arrow/arrow.h"

ov_status_e pyov_ipc_read_info(const void *bytes, size_t size, pyov_ipc_info_t *info) {
    NEED(info);
    if (size) NEED(bytes);
    return arrow_read_info(bytes, size, info);
}

ov_status_e pyov_ipc_read_tensor(const void *bytes, size_t size, bool copy, ov_tensor_t **result) {
    NEED(result);
    if (size) NEED(bytes);
    tensor *t;
    const ov_status_e status = arrow_read_tensor(bytes, size, copy, &t);
    *result = tensor_handle(t);
    return status;
}

ov_status_e pyov_ipc_read_sparse(const void *bytes, size_t size, bool copy,
                                 pyov_sparse_t **result) {
    NEED(result);
    if (size) NEED(bytes);
    sparse *s;
    return sparse_hand_over(arrow_read_sparse(bytes, size, copy, &s), &s, result);
}

static ov_status_e take_message(sink *from, ov_tensor_t **message) {
    buffer *bytes;
    tensor *t = NULL;
    ov_status_e status = sink_take(from, &bytes);
    sink_close(from);
    if (status == OK)
        status = tensor_wrap(U8, &SHAPE((int64_t)bytes->size), bytes->data, bytes, &t);
    buffer_release(bytes);
    *message = tensor_handle(t);
    return status;
}

ov_status_e pyov_ipc_write_tensor(const ov_tensor_t *source, const char *const *dim_names,
                                  ov_tensor_t **message) {
    NEED(source, message);
    enum { USUAL_HEADER = 4 << 10 };
    sink to = {0};
    sink_expect(&to, USUAL_HEADER + tensor_bytes(tensor_of(source)));
    arrow_write_tensor(&to, tensor_of(source), dim_names);
    return take_message(&to, message);
}

ov_status_e pyov_ipc_write_sparse(const pyov_sparse_t *source, ov_tensor_t **message) {
    NEED(source, message);
    sink to = {0};
    arrow_write_sparse(&to, sparse_of(source));
    return take_message(&to, message);
}

static ov_status_e commit(sink *to) {
    const ov_status_e status = sink_commit(to, true);
    sink_close(to);
    return status;
}

ov_status_e pyov_ipc_save_tensor(const ov_tensor_t *source, const char *const *dim_names,
                                 const char *path) {
    NEED(source, path);
    sink to = {0};
    sink_open(&to, path);
    arrow_write_tensor(&to, tensor_of(source), dim_names);
    return commit(&to);
}

ov_status_e pyov_ipc_save_sparse(const pyov_sparse_t *source, const char *path) {
    NEED(source, path);
    sink to = {0};
    sink_open(&to, path);
    arrow_write_sparse(&to, sparse_of(source));
    return commit(&to);
}
