/* The calls of pyov/common.h and pyov/tensor.h. */
#include "api/pyov_handles.h"

const char *pyov_last_error(void) { return error_message(); }

const char *pyov_type_name(ov_element_type_e type) {
    return (unsigned)type < TYPE_COUNT ? type_name(type) : NULL;
}

size_t pyov_type_bits(ov_element_type_e type) {
    return (unsigned)type < TYPE_COUNT ? type_bits(type) : 0;
}

ov_status_e pyov_tensor_get_info(const ov_tensor_t *source, pyov_tensor_info_t *info) {
    NEED(source, info);
    *info = tensor_describe(tensor_of(source));
    return OK;
}

ov_status_e pyov_tensor_pin(const ov_tensor_t *source, ov_tensor_t **pinned) {
    NEED(source, pinned);
    const tensor *t = tensor_of(source);
    tensor *pin;
    TRY(tensor_wrap(t->type, &t->shape, t->data, t->storage, &pin));
    *pinned = tensor_handle(pin);
    return OK;
}

ov_status_e pyov_tensor_convert(const ov_tensor_t *source, ov_element_type_e type,
                                ov_tensor_t **converted) {
    NEED(source, converted);
    TRY(check_element_type(type));
    const tensor *from = tensor_of(source);
    if (type == DYNAMIC || type == STRING || from->type == STRING)
        return fail(PARAMETER_MISMATCH, "cannot convert %s to %s: expected numeric types",
                    type_name(from->type), type_name(type));
    tensor *to;
    TRY(tensor_create(type, &from->shape, &to));
    const bool whole = type_is_integer(from->type) && type_is_integer(type);
    for (size_t i = 0, count = shape_count(&from->shape); i < count; i++) {
        if (whole)
            element_set_int(type, to->data, i, element_get_int(from->type, from->data, i));
        else
            element_set_real(type, to->data, i, element_get_real(from->type, from->data, i));
    }
    *converted = tensor_handle(to);
    return OK;
}

static ov_status_e check_string(const tensor *t, size_t index) {
    if (t->type != STRING)
        return fail(PARAMETER_MISMATCH, "expected a tensor of strings, got %s", type_name(t->type));
    return check_index(index, shape_count(&t->shape), "string");
}

ov_status_e pyov_tensor_get_string(const ov_tensor_t *source, size_t index, size_t *length,
                                   const char **text) {
    NEED(source, length, text);
    TRY(check_string(tensor_of(source), index));
    *text = string_tensor_get(tensor_of(source), index, length);
    return OK;
}

ov_status_e pyov_tensor_set_string(ov_tensor_t *target, size_t index, const char *text,
                                   size_t length) {
    NEED(target, text);
    TRY(check_string(tensor_of(target), index));
    return string_tensor_set(tensor_of(target), index, text, length);
}
