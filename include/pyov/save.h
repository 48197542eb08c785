/* Saving models. */
#pragma once

#include "openvino/c/ov_model.h"
#include "openvino/c/ov_tensor.h"

/* Writes OpenVINO IR. A NULL or empty `bin_path` means the .bin file beside the XML file, and
 * `compress` stores real constants as f16. A failure leaves both old files as they were. */
OPENVINO_C_API(ov_status_e)
pyov_model_save(const ov_model_t *model, const char *xml_path, const char *bin_path, bool compress);

/* A model in this library's own format, exactly and with its weights, as a U8 tensor to free. */
OPENVINO_C_API(ov_status_e) pyov_model_serialize(const ov_model_t *model, ov_tensor_t **bytes);
/* `bytes` may be freed afterwards. */
OPENVINO_C_API(ov_status_e)
pyov_model_deserialize(const void *bytes, size_t size, ov_model_t **model);
