/* Ports: the inputs and outputs of a model. A port may outlive its model and follows a reshape of
 * it. The two port types may be cast to each other. */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_partial_shape.h"
#include "openvino/c/ov_shape.h"

typedef struct ov_output_const_port ov_output_const_port_t;
typedef struct ov_output_port ov_output_port_t;

/* These two need a static shape. Free the result with ov_shape_free. */
OPENVINO_C_API(ov_status_e)
ov_const_port_get_shape(const ov_output_const_port_t *port, ov_shape_t *tensor_shape);
OPENVINO_C_API(ov_status_e)
ov_port_get_shape(const ov_output_port_t *port, ov_shape_t *tensor_shape);

/* The name that sorts first, for ov_free. */
OPENVINO_C_API(ov_status_e)
ov_port_get_any_name(const ov_output_const_port_t *port, char **tensor_name);

/* An open rank or dimension is {0, -1}. Free the result with ov_partial_shape_free. */
OPENVINO_C_API(ov_status_e)
ov_port_get_partial_shape(const ov_output_const_port_t *port, ov_partial_shape_t *partial_shape);
OPENVINO_C_API(ov_status_e)
ov_port_get_element_type(const ov_output_const_port_t *port, ov_element_type_e *tensor_type);

OPENVINO_C_API(void) ov_output_port_free(ov_output_port_t *port);
OPENVINO_C_API(void) ov_output_const_port_free(ov_output_const_port_t *port);
