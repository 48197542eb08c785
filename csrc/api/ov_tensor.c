/* Tensor handles. */
#include <string.h>

#include "api/handles.h"

static ov_status_e check_strings(const shape *s, const char **strings, size_t count) {
    if (count > shape_count(s))
        return fail(INVALID_C_PARAM, "%zu strings do not fit the shape %s", count, SHAPE_TEXT(s));
    for (size_t i = 0; i < count; i++)
        if (!strings[i]) return fail(INVALID_C_PARAM, "string %zu is NULL", i);
    return OK;
}

static ov_status_e store_strings(tensor *t, const char **strings, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(string_tensor_set(t, i, strings[i], strlen(strings[i])));
    return OK;
}

static ov_status_e check_tensor_type(ov_element_type_e type) {
    TRY(check_element_type(type));
    if (type == DYNAMIC) return fail(PARAMETER_MISMATCH, "a tensor needs a known element type");
    return OK;
}

ov_status_e ov_tensor_create(ov_element_type_e type, ov_shape_t dims, ov_tensor_t **out) {
    NEED(out);
    shape s;
    tensor *t;
    TRY(check_tensor_type(type));
    TRY(shape_import(dims, &s));
    TRY(tensor_create(type, &s, &t));
    *out = tensor_handle(t);
    return OK;
}

ov_status_e ov_tensor_create_from_host_ptr(ov_element_type_e type, ov_shape_t dims, void *host_ptr,
                                           ov_tensor_t **out) {
    NEED(host_ptr, out);
    shape s;
    tensor *t;
    TRY(check_tensor_type(type));
    TRY(shape_import(dims, &s));
    TRY(tensor_wrap(type, &s, host_ptr, NULL, &t));
    *out = tensor_handle(t);
    return OK;
}

ov_status_e ov_tensor_create_from_string_array(const char **string_array, size_t array_size,
                                               ov_shape_t dims, ov_tensor_t **out) {
    NEED(string_array, out);
    shape s;
    tensor *t;
    TRY(shape_import(dims, &s));
    TRY(check_strings(&s, string_array, array_size));
    TRY(tensor_create(STRING, &s, &t));
    const ov_status_e status = store_strings(t, string_array, array_size);
    if (status == OK)
        *out = tensor_handle(t);
    else
        tensor_release(t);
    return status;
}

ov_status_e ov_tensor_set_string_data(ov_tensor_t *handle, const char **string_array,
                                      size_t array_size) {
    NEED(handle, string_array);
    tensor *t = tensor_of(handle);
    TRY(strings_check_writable(t));
    if (array_size != shape_count(&t->shape))
        return fail(INVALID_C_PARAM, "expected %zu strings, got %zu", shape_count(&t->shape),
                    array_size);
    TRY(check_strings(&t->shape, string_array, array_size));
    return store_strings(t, string_array, array_size);
}

ov_status_e ov_tensor_set_shape(ov_tensor_t *handle, ov_shape_t dims) {
    NEED(handle);
    shape s;
    TRY(shape_import(dims, &s));
    return tensor_resize(tensor_of(handle), &s);
}

ov_status_e ov_tensor_get_shape(const ov_tensor_t *handle, ov_shape_t *dims) {
    NEED(handle, dims);
    return shape_export(&tensor_of(handle)->shape, dims);
}

ov_status_e ov_tensor_get_element_type(const ov_tensor_t *handle, ov_element_type_e *type) {
    NEED(handle, type);
    *type = tensor_of(handle)->type;
    return OK;
}

ov_status_e ov_tensor_get_size(const ov_tensor_t *handle, size_t *elements_size) {
    NEED(handle, elements_size);
    *elements_size = shape_count(&tensor_of(handle)->shape);
    return OK;
}

ov_status_e ov_tensor_get_byte_size(const ov_tensor_t *handle, size_t *byte_size) {
    NEED(handle, byte_size);
    *byte_size = tensor_bytes(tensor_of(handle));
    return OK;
}

ov_status_e ov_tensor_data(const ov_tensor_t *handle, void **data) {
    NEED(handle, data);
    *data = tensor_of(handle)->data;
    return OK;
}

void ov_tensor_free(ov_tensor_t *handle) { tensor_release(tensor_of(handle)); }
