/* What stands behind the handles of pyov/graph.h, and helpers that the pyov_ calls share. */
#pragma once

#include "api/composite.h"
#include "api/handles.h"
#include "pyov/graph.h"
#include "pyov/tensor.h"

/* A graph's handle is one reference to it. Nodes and values are borrowed. */
static inline graph *graph_of(const pyov_graph_t *handle) { return (graph *)handle; }
static inline node *node_of(const pyov_node_t *handle) { return (node *)handle; }
static inline value *value_of(const pyov_value_t *handle) { return (value *)handle; }

static inline pyov_tensor_info_t tensor_describe(const tensor *t) {
    return (pyov_tensor_info_t){t->type, t->shape.rank,   t->shape.dims,
                                t->data, tensor_bytes(t), !t->storage};
}

/* The op called `name`, unless it is internal. A composite's definition is put in `room`. */
MUST_USE ov_status_e op_find_public(const char *name, op_def *room, const op_def **op);
/* What pyov_builder_add_node does, on any graph. */
MUST_USE ov_status_e add_public_node(graph *g, const char *op, const pyov_value_t *const *inputs,
                                     size_t input_count, const pyov_attr_t *attrs,
                                     size_t attr_count, const pyov_node_t **added);
