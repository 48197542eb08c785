/* Looking inside a model, and at the ops that models are made of.
 *
 * A graph never changes: changing a model gives it a new one. Nodes, values and whatever the
 * structs below point at are borrowed from their graph, and are valid for as long as it lives. */
#pragma once

#include "openvino/c/ov_compiled_model.h"
#include "pyov/common.h"

typedef struct pyov_graph pyov_graph_t;
typedef struct pyov_node pyov_node_t;
typedef struct pyov_value pyov_value_t; /* one output of a node */

typedef enum {
    PYOV_ATTR_INT = 1, /* in `integer`, like the next two */
    PYOV_ATTR_BOOL,
    PYOV_ATTR_TYPE,
    PYOV_ATTR_REAL,
    PYOV_ATTR_TEXT,
    PYOV_ATTR_INTS,
    PYOV_ATTR_REALS,
    PYOV_ATTR_GRAPH,
} pyov_attr_kind_e;

/* An attribute. Only the field of its kind counts. */
typedef struct {
    const char *name;
    pyov_attr_kind_e kind;
    bool required; /* in an op's schema: there is no default */
    int64_t integer;
    double real;
    const char *text;
    const int64_t *ints;
    const double *reals;
    size_t count; /* of ints or reals */
    const pyov_graph_t *body;
} pyov_attr_t;

typedef struct {
    const char *name;
    int opset; /* the OpenVINO opset that defines this version of the op */
    size_t min_inputs, max_inputs, attr_count;
} pyov_op_info_t;

typedef struct {
    const char *name; /* may be NULL */
    size_t node_count, input_count, output_count, rt_info_count;
    size_t sink_count; /* of Assign nodes, which are live though no output depends on them */
} pyov_graph_info_t;

typedef struct {
    const char *name; /* may be NULL */
    pyov_op_info_t op;
    size_t index; /* in its graph */
    bool live;    /* some output of the graph depends on it */
    const pyov_value_t *const *inputs, *const *outputs;
    size_t input_count, output_count;
} pyov_node_info_t;

typedef struct {
    ov_element_type_e type;
    int64_t rank;        /* -1 if unknown */
    const int64_t *dims; /* likewise */
    pyov_names_t names;
    const pyov_node_t *producer;
    size_t producer_index, port; /* the producer's place in its graph, and which output this is */
} pyov_value_info_t;

/* An input or output of a graph. */
typedef struct {
    const pyov_value_t *value;
    pyov_names_t names;
    pyov_names_t dim_names; /* none, or one for each axis, where NULL is no name */
    const char *layout;     /* may be NULL */
    /* Of an input with bounded dimensions, one for each axis; else NULL. No maximum is -1. */
    const int64_t *min_dims, *max_dims;
} pyov_port_info_t;

typedef struct {
    pyov_names_t path;
    const char *text;
} pyov_rt_info_t;

/* The ops that a model may use, in no particular order. Names match in any case. */
OPENVINO_C_API(size_t) pyov_op_count(void);
OPENVINO_C_API(ov_status_e) pyov_op_get(size_t index, pyov_op_info_t *info);
OPENVINO_C_API(ov_status_e) pyov_op_find(const char *name, pyov_op_info_t *info);
/* An attribute of an op's schema, with its default. */
OPENVINO_C_API(ov_status_e) pyov_op_get_attr(const char *name, size_t index, pyov_attr_t *result);

/* A model's present graph, and the one that a compiled model was made from. Free them. */
OPENVINO_C_API(ov_status_e) pyov_model_get_graph(const ov_model_t *model, pyov_graph_t **result);
OPENVINO_C_API(ov_status_e)
pyov_compiled_model_get_graph(const ov_compiled_model_t *compiled, pyov_graph_t **result);
OPENVINO_C_API(void) pyov_graph_free(pyov_graph_t *handle);

/* These two share the graph, whose handle is still the caller's to free. */
OPENVINO_C_API(ov_status_e) pyov_model_create(const pyov_graph_t *handle, ov_model_t **model);
OPENVINO_C_API(ov_status_e) pyov_model_set_graph(ov_model_t *model, const pyov_graph_t *handle);

OPENVINO_C_API(ov_status_e)
pyov_graph_get_info(const pyov_graph_t *handle, pyov_graph_info_t *info);
/* Nodes are in an order in which they can run. */
OPENVINO_C_API(ov_status_e)
pyov_graph_get_node(const pyov_graph_t *handle, size_t index, const pyov_node_t **result);
OPENVINO_C_API(ov_status_e)
pyov_graph_get_input(const pyov_graph_t *handle, size_t index, pyov_port_info_t *info);
OPENVINO_C_API(ov_status_e)
pyov_graph_get_output(const pyov_graph_t *handle, size_t index, pyov_port_info_t *info);
OPENVINO_C_API(ov_status_e)
pyov_graph_get_rt_info(const pyov_graph_t *handle, size_t index, pyov_rt_info_t *info);

OPENVINO_C_API(ov_status_e) pyov_node_get_info(const pyov_node_t *handle, pyov_node_info_t *info);
OPENVINO_C_API(ov_status_e)
pyov_node_get_attr(const pyov_node_t *handle, size_t index, pyov_attr_t *result);

OPENVINO_C_API(ov_status_e)
pyov_value_get_info(const pyov_value_t *handle, pyov_value_info_t *info);
/* The elements of a constant, as a tensor to free. It shares their memory: do not write to it. */
OPENVINO_C_API(ov_status_e) pyov_value_get_tensor(const pyov_value_t *handle, ov_tensor_t **result);
