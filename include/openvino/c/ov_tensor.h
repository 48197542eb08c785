/* Dense row-major tensors. A tensor lives as long as any handle or request refers to it. */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_partial_shape.h"
#include "openvino/c/ov_shape.h"

typedef struct ov_tensor ov_tensor_t;

/* A tensor of zeros, or of empty strings. Types under 8 bits are packed. */
OPENVINO_C_API(ov_status_e)
ov_tensor_create(ov_element_type_e type, ov_shape_t shape, ov_tensor_t **tensor);

/* A tensor on your memory, which must outlive it. Nothing is copied. */
OPENVINO_C_API(ov_status_e)
ov_tensor_create_from_host_ptr(ov_element_type_e type, ov_shape_t shape, void *host_ptr,
                               ov_tensor_t **tensor);

/* Copies the strings into the first elements; any others stay empty. */
OPENVINO_C_API(ov_status_e)
ov_tensor_create_from_string_array(const char **string_array, size_t array_size, ov_shape_t shape,
                                   ov_tensor_t **tensor);

/* Replaces every element of a string tensor with a copy. */
OPENVINO_C_API(ov_status_e)
ov_tensor_set_string_data(ov_tensor_t *tensor, const char **string_array, size_t array_size);

/* Keeps the memory if it is large enough. Otherwise the contents are lost, and a tensor on your
 * memory fails unchanged. */
OPENVINO_C_API(ov_status_e) ov_tensor_set_shape(ov_tensor_t *tensor, ov_shape_t shape);

/* Free the result with ov_shape_free. */
OPENVINO_C_API(ov_status_e) ov_tensor_get_shape(const ov_tensor_t *tensor, ov_shape_t *shape);
OPENVINO_C_API(ov_status_e)
ov_tensor_get_element_type(const ov_tensor_t *tensor, ov_element_type_e *type);
OPENVINO_C_API(ov_status_e) ov_tensor_get_size(const ov_tensor_t *tensor, size_t *elements_size);
OPENVINO_C_API(ov_status_e) ov_tensor_get_byte_size(const ov_tensor_t *tensor, size_t *byte_size);

/* The address holds until the tensor grows or dies. An element of a string tensor takes 32 bytes,
 * and starts with a `const char *` and a `size_t` length. */
OPENVINO_C_API(ov_status_e) ov_tensor_data(const ov_tensor_t *tensor, void **data);

OPENVINO_C_API(void) ov_tensor_free(ov_tensor_t *tensor);
