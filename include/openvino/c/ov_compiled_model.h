/* A model that is ready to run. It never changes, so threads may share it. */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_infer_request.h"
#include "openvino/c/ov_model.h"
#include "openvino/c/ov_node.h"
#include "openvino/c/ov_property.h"
#include "openvino/c/ov_remote_context.h"

typedef struct ov_compiled_model ov_compiled_model_t;

OPENVINO_C_API(ov_status_e)
ov_compiled_model_inputs_size(const ov_compiled_model_t *compiled_model, size_t *size);
OPENVINO_C_API(ov_status_e)
ov_compiled_model_outputs_size(const ov_compiled_model_t *compiled_model, size_t *size);

/* Each of these gives a port to free. With no name or index, the model must have just one. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_input(const ov_compiled_model_t *compiled_model, ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_compiled_model_input_by_name(const ov_compiled_model_t *compiled_model, const char *tensor_name,
                                ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_compiled_model_input_by_index(const ov_compiled_model_t *compiled_model, size_t index,
                                 ov_output_const_port_t **port);

OPENVINO_C_API(ov_status_e)
ov_compiled_model_output(const ov_compiled_model_t *compiled_model, ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_compiled_model_output_by_name(const ov_compiled_model_t *compiled_model, const char *tensor_name,
                                 ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_compiled_model_output_by_index(const ov_compiled_model_t *compiled_model, size_t index,
                                  ov_output_const_port_t **port);

/* The graph after optimisation, for inspection. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_get_runtime_model(const ov_compiled_model_t *compiled_model, ov_model_t **model);

/* Requests share the weights, and may outlive the compiled model. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_create_infer_request(const ov_compiled_model_t *compiled_model,
                                       ov_infer_request_t **infer_request);

/* Settings are fixed at compilation, so these two fail. The first takes one key and its value. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_set_property(const ov_compiled_model_t *compiled_model, ...);
OPENVINO_C_API(ov_status_e)
ov_compiled_model_set_properties(const ov_compiled_model_t *compiled_model, size_t num_properties,
                                 const ov_property_t *properties);

/* Free the value with ov_free. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_get_property(const ov_compiled_model_t *compiled_model, const char *property_key,
                               char **property_value);

/* Writes a file for ov_core_import_model. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_export_model(const ov_compiled_model_t *compiled_model,
                               const char *export_model_path);

/* Fails with NOT_IMPLEMENTED. */
OPENVINO_C_API(ov_status_e)
ov_compiled_model_get_context(const ov_compiled_model_t *compiled_model,
                              ov_remote_context_t **context);

OPENVINO_C_API(void) ov_compiled_model_free(ov_compiled_model_t *compiled_model);
