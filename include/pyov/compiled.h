/* More ways to export and import a compiled model. The device may be NULL. */
#pragma once

#include "openvino/c/ov_core.h"

/* The bytes that ov_compiled_model_export_model would write, as a u8 vector. */
OPENVINO_C_API(ov_status_e)
pyov_compiled_model_export(const ov_compiled_model_t *compiled_model, ov_tensor_t **bytes);

/* ov_core_import_model with properties. */
OPENVINO_C_API(ov_status_e)
pyov_core_import_model(const ov_core_t *core, const void *content, size_t content_size,
                       const char *device_name, size_t num_properties,
                       const ov_property_t *properties, ov_compiled_model_t **compiled_model);

/* The same from a file, which saves a copy of the weights. */
OPENVINO_C_API(ov_status_e)
pyov_core_import_model_from_file(const ov_core_t *core, const char *path, const char *device_name,
                                 size_t num_properties, const ov_property_t *properties,
                                 ov_compiled_model_t **compiled_model);
