/* Tensors to and from DLPack 1.x, without a copy. The structs are those of its own dlpack.h. */
#pragma once

#include "openvino/c/ov_tensor.h"

struct DLManagedTensorVersioned;

/* The result keeps the memory alive until its deleter is called, unless `source` only borrows it.
 */
OPENVINO_C_API(ov_status_e)
pyov_tensor_to_dlpack(const ov_tensor_t *source, struct DLManagedTensorVersioned **managed);

/* Takes over `managed`, and calls its deleter, even on failure. It must be on the CPU. Memory that
 * is read-only, not aligned or not row-major is copied. */
OPENVINO_C_API(ov_status_e)
pyov_tensor_from_dlpack(struct DLManagedTensorVersioned *managed, ov_tensor_t **result);

/* For bindings whose own arrays lack some types: reads the type of a DLManagedTensorVersioned, or
 * of a DLManagedTensor, and exchanges it for another of the same size. */
OPENVINO_C_API(ov_status_e)
pyov_dlpack_get_type(const void *managed, bool versioned, ov_element_type_e *type);
OPENVINO_C_API(ov_status_e)
pyov_dlpack_set_type(void *managed, bool versioned, ov_element_type_e type);
