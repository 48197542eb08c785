/* More ways to look at a tensor. */
#pragma once

#include "openvino/c/ov_tensor.h"

typedef struct {
    ov_element_type_e type;
    int64_t rank;
    const int64_t *dims;
    void *data;
    size_t byte_size;
    bool borrowed; /* `data` is the caller's memory */
} pyov_tensor_info_t;

/* Everything about a tensor, valid until it is resized or freed. */
OPENVINO_C_API(ov_status_e)
pyov_tensor_get_info(const ov_tensor_t *source, pyov_tensor_info_t *info);

/* A tensor on the same memory, which keeps it valid even if `source` outgrows it or is freed.
 * Memory that `source` borrows from the caller is still the caller's to keep. */
OPENVINO_C_API(ov_status_e) pyov_tensor_pin(const ov_tensor_t *source, ov_tensor_t **pinned);

/* A copy with elements of another numeric type. Reals round to the nearest real, and toward zero
 * to an integer; integers wrap. */
OPENVINO_C_API(ov_status_e)
pyov_tensor_convert(const ov_tensor_t *source, ov_element_type_e type, ov_tensor_t **converted);

/* One element of a STRING tensor, which may hold zeros. It is valid until the tensor changes. */
OPENVINO_C_API(ov_status_e)
pyov_tensor_get_string(const ov_tensor_t *source, size_t index, size_t *length, const char **text);
OPENVINO_C_API(ov_status_e)
pyov_tensor_set_string(ov_tensor_t *target, size_t index, const char *text, size_t length);
