/* A model as it was read, before compilation. Threads may share one while none of them changes it.
 */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_node.h"
#include "openvino/c/ov_partial_shape.h"

typedef struct ov_model ov_model_t;

OPENVINO_C_API(void) ov_model_free(ov_model_t *model);

OPENVINO_C_API(ov_status_e) ov_model_inputs_size(const ov_model_t *model, size_t *input_size);
OPENVINO_C_API(ov_status_e) ov_model_outputs_size(const ov_model_t *model, size_t *output_size);

/* Each of these gives a port to free. With no name or index, the model must have just one. */
OPENVINO_C_API(ov_status_e)
ov_model_const_input(const ov_model_t *model, ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_const_input_by_name(const ov_model_t *model, const char *tensor_name,
                             ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_const_input_by_index(const ov_model_t *model, size_t index, ov_output_const_port_t **port);

OPENVINO_C_API(ov_status_e) ov_model_input(const ov_model_t *model, ov_output_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_input_by_name(const ov_model_t *model, const char *tensor_name, ov_output_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_input_by_index(const ov_model_t *model, size_t index, ov_output_port_t **port);

OPENVINO_C_API(ov_status_e)
ov_model_const_output(const ov_model_t *model, ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_const_output_by_name(const ov_model_t *model, const char *tensor_name,
                              ov_output_const_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_const_output_by_index(const ov_model_t *model, size_t index,
                               ov_output_const_port_t **port);

OPENVINO_C_API(ov_status_e) ov_model_output(const ov_model_t *model, ov_output_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_output_by_name(const ov_model_t *model, const char *tensor_name, ov_output_port_t **port);
OPENVINO_C_API(ov_status_e)
ov_model_output_by_index(const ov_model_t *model, size_t index, ov_output_port_t **port);

/* Whether any shape in the model is open. */
OPENVINO_C_API(bool) ov_model_is_dynamic(const ov_model_t *model);

/* These give inputs new shapes and derive all others anew. On failure the model is unchanged.
 * Models compiled earlier are not affected. */
OPENVINO_C_API(ov_status_e)
ov_model_reshape(const ov_model_t *model, const char **tensor_names,
                 const ov_partial_shape_t *partial_shapes, size_t size);
OPENVINO_C_API(ov_status_e)
ov_model_reshape_input_by_name(const ov_model_t *model, const char *tensor_name,
                               ov_partial_shape_t partial_shape);
OPENVINO_C_API(ov_status_e)
ov_model_reshape_single_input(const ov_model_t *model, ov_partial_shape_t partial_shape);
OPENVINO_C_API(ov_status_e)
ov_model_reshape_by_port_indexes(const ov_model_t *model, const size_t *port_indexes,
                                 const ov_partial_shape_t *partial_shapes, size_t size);
OPENVINO_C_API(ov_status_e)
ov_model_reshape_by_ports(const ov_model_t *model, const ov_output_port_t **ports,
                          const ov_partial_shape_t *partial_shapes, size_t size);

/* Free the name with ov_free. */
OPENVINO_C_API(ov_status_e)
ov_model_get_friendly_name(const ov_model_t *model, char **friendly_name);
