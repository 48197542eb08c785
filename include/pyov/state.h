/* The variables of a stateful model (ReadValue and Assign). Each request has its own, which an
 * inference changes only if it succeeds. A request that is running gives REQUEST_BUSY. */
#pragma once

#include "openvino/c/ov_infer_request.h"

OPENVINO_C_API(ov_status_e)
pyov_state_count(const ov_infer_request_t *infer_request, size_t *count);
/* The name is valid for as long as the request lives. */
OPENVINO_C_API(ov_status_e)
pyov_state_get_name(const ov_infer_request_t *infer_request, size_t index, const char **name);

/* Both copy the elements. A variable that is still to take its initial value reads as zeros. */
OPENVINO_C_API(ov_status_e)
pyov_state_get(const ov_infer_request_t *infer_request, size_t index, ov_tensor_t **elements);
OPENVINO_C_API(ov_status_e)
pyov_state_set(ov_infer_request_t *infer_request, size_t index, const ov_tensor_t *elements);
/* The next inference starts from the variable's initial value. */
OPENVINO_C_API(ov_status_e) pyov_state_reset(ov_infer_request_t *infer_request, size_t index);
