/* Building a graph, node by node. Ops have OpenVINO's names, attributes and semantics.
 *
 * Each node is checked and gets its types and shapes as it is added. A call that fails adds
 * nothing, and building may go on. Names and attributes are copied. Nodes and values are valid for
 * as long as the builder lives, or the graph that it finished. */
#pragma once

#include "openvino/c/ov_partial_shape.h"
#include "pyov/graph.h"

typedef struct pyov_builder pyov_builder_t;

/* `name` may be NULL. */
OPENVINO_C_API(ov_status_e) pyov_builder_create(const char *name, pyov_builder_t **builder);
OPENVINO_C_API(void) pyov_builder_free(pyov_builder_t *builder);

/* Appends an input with the names, dimension names and layout of `port`, which may be NULL. */
OPENVINO_C_API(ov_status_e)
pyov_builder_add_input(pyov_builder_t *builder, ov_element_type_e type, ov_partial_shape_t dims,
                       const pyov_port_info_t *port, const pyov_node_t **added);
/* Appends `port->value` as an output, with the same three. */
OPENVINO_C_API(ov_status_e)
pyov_builder_add_output(pyov_builder_t *builder, const pyov_port_info_t *port);

/* The elements are copied. */
OPENVINO_C_API(ov_status_e)
pyov_builder_add_constant(pyov_builder_t *builder, const ov_tensor_t *elements,
                          const pyov_node_t **added);
/* Optional inputs may be left off the end, and attributes with defaults left out. A few
 * ops, such as Einsum, are built from others: the node stands for them, but is not in the graph. */
OPENVINO_C_API(ov_status_e)
pyov_builder_add_node(pyov_builder_t *builder, const char *op, const pyov_value_t *const *inputs,
                      size_t input_count, const pyov_attr_t *attrs, size_t attr_count,
                      const pyov_node_t **added);
/* Adds the op and attributes of a node from any graph, on new inputs. A constant is shared. */
OPENVINO_C_API(ov_status_e)
pyov_builder_copy_node(pyov_builder_t *builder, const pyov_node_t *original,
                       const pyov_value_t *const *inputs, size_t input_count,
                       const pyov_node_t **added);
/* Adds a constant or an input that has all that is known of a value from another graph, so that a
 * node can be tried out on it. */
OPENVINO_C_API(ov_status_e)
pyov_builder_add_stand_in(pyov_builder_t *builder, const pyov_value_t *original,
                          const pyov_value_t **added);

OPENVINO_C_API(ov_status_e)
pyov_builder_name_node(pyov_builder_t *builder, const pyov_node_t *named, const char *name);
/* A value may have several names. */
OPENVINO_C_API(ov_status_e)
pyov_builder_name_value(pyov_builder_t *builder, const pyov_value_t *named, const char *name);
OPENVINO_C_API(ov_status_e)
pyov_builder_set_rt_info(pyov_builder_t *builder, const pyov_rt_info_t *entry);

/* Gives the graph, for pyov_model_create or as a body. The builder can then only be freed. */
OPENVINO_C_API(ov_status_e) pyov_builder_finish(pyov_builder_t *builder, pyov_graph_t **result);
