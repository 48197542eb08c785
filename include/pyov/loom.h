/* Dynamic batching of trees and graphs.
 *
 * A loom is a fixed set of named ops, each a compiled model whose axis 0 is the batch. A weaver
 * records calls of them on single rows, and runs all calls of one op at one depth as a batch.
 *
 * Any number of threads may share a loom. A weaver serves one thread at a time, and gives any other
 * REQUEST_BUSY. A call that fails leaves its weaver as it was. */
#pragma once

#include "openvino/c/ov_compiled_model.h"
#include "pyov/call.h"
#include "pyov/common.h"

typedef struct pyov_loom pyov_loom_t;
typedef struct pyov_weaver pyov_weaver_t;

/* One value of one weaver. It is positive, needs no freeing, and is refused by other weavers. */
typedef int64_t pyov_result_t;

/* What a value is: a row, with no batch axis. Values whose tags differ cannot be exchanged. */
typedef struct {
    ov_element_type_e type;
    ov_shape_t shape;
    const char *tag; /* NULL means "" */
} pyov_type_shape_t;

/* ---- Looms ---- */

typedef struct {
    const char *name;
    const ov_compiled_model_t *model;
    pyov_names_t input_tags, output_tags; /* each empty, or one for each port */
} pyov_loom_op_t;

/* A leaf that every schedule shares. */
typedef struct {
    const char *name;
    const ov_tensor_t *value;
    const char *tag;
} pyov_loom_tensor_t;

/* A tensor that is given to each run, and whose rows are leaves. */
typedef struct {
    const char *name;
    pyov_type_shape_t row;
} pyov_loom_input_t;

/* The order within each list does not matter. */
typedef struct {
    const pyov_loom_op_t *ops;
    size_t op_count;
    const pyov_loom_tensor_t *tensors;
    size_t tensor_count;
    const pyov_loom_input_t *inputs;
    size_t input_count;
    size_t max_depth; /* 0 for no limit */
} pyov_loom_spec_t;

/* Keeps the models alive, and copies everything else. */
OPENVINO_C_API(ov_status_e) pyov_loom_create(const pyov_loom_spec_t *spec, pyov_loom_t **created);
/* Weavers and batchers keep their loom alive. */
OPENVINO_C_API(void) pyov_loom_free(pyov_loom_t *handle);

/* The distinct type-shapes of a loom are numbered from 0. Such a number is called a kind. */
typedef struct {
    uint64_t fingerprint; /* of all names and type-shapes, but not of weights or max_depth */
    size_t kind_count;
} pyov_loom_info_t;

typedef struct {
    size_t index; /* by which weavers call the op */
    size_t input_count, output_count;
    const uint32_t *input_kinds, *output_kinds;
} pyov_loom_op_info_t;

/* What these three point at lives as long as the loom. */
OPENVINO_C_API(ov_status_e) pyov_loom_get_info(const pyov_loom_t *handle, pyov_loom_info_t *info);
OPENVINO_C_API(ov_status_e)
pyov_loom_find_op(const pyov_loom_t *handle, const char *name, pyov_loom_op_info_t *info);
OPENVINO_C_API(ov_status_e)
pyov_loom_get_kind(const pyov_loom_t *handle, size_t kind, pyov_type_shape_t *described);

/* ---- Recording ---- */

OPENVINO_C_API(ov_status_e) pyov_weaver_create(const pyov_loom_t *handle, pyov_weaver_t **weaver);
OPENVINO_C_API(void) pyov_weaver_free(pyov_weaver_t *weaver);
/* Forgets all that was recorded, and keeps the memory. Earlier results are refused from now on. */
OPENVINO_C_API(ov_status_e) pyov_weaver_clear(pyov_weaver_t *weaver);

/* The three sorts of leaf. A constant's bytes are copied; a row's number is checked by the run. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_constant(pyov_weaver_t *weaver, size_t kind, const void *data, size_t byte_size,
                     pyov_result_t *result);
OPENVINO_C_API(ov_status_e)
pyov_weaver_named(pyov_weaver_t *weaver, const char *name, pyov_result_t *result);
OPENVINO_C_API(ov_status_e)
pyov_weaver_row(pyov_weaver_t *weaver, const char *input, int64_t row, pyov_result_t *result);

/* Output i of the call is `*first + i`. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_call(pyov_weaver_t *weaver, size_t op, const pyov_result_t *arguments, size_t count,
                 pyov_result_t *first);

/* The same for bindings in which every call into C has a cost. `arguments` has a pyov_result_t for
 * each of the op's inputs. If bit i of `numbers` is set, argument i is an integer instead, and
 * becomes a constant: the op must take one element there, of a type that holds it.
 *
 * Returns a negative status, or how far the first result is from the weaver's `origin`. */
OPENVINO_C_API(int64_t)
pyov_weaver_record(pyov_weaver_t *weaver, size_t op, const void *arguments, uint64_t numbers);

typedef enum {
    PYOV_REDUCE_NONE,
    PYOV_REDUCE_SUM,
    PYOV_REDUCE_MEAN,
    PYOV_REDUCE_MAX
} pyov_reduction_e;

/* Combines values of one kind, element by element. It adds nothing to the depth. No values give
 * zeros; otherwise `kind` may be -1, for that of the first. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_reduce(pyov_weaver_t *weaver, pyov_reduction_e how, int64_t kind,
                   const pyov_result_t *values, size_t count, pyov_result_t *result);

/* How the nodes of one op get their arguments: first a row of each column, and then the outputs of
 * their children, either child after child or reduced output by output. */
typedef struct {
    size_t op;
    /* Each has a row for every node of the forest, or for every node of this rule. */
    const ov_tensor_t *const *columns;
    size_t column_count;
    pyov_reduction_e children;
} pyov_forest_rule_t;

/* Nodes may come in any order, and may share children. A node's children are in edge order. */
typedef struct {
    const pyov_forest_rule_t *rules;
    size_t rule_count;
    const int64_t *node_rules; /* for each node, an index into `rules` */
    size_t node_count;
    const int64_t *edge_parents, *edge_children;
    size_t edge_count;
} pyov_forest_t;

/* Records a call for each node, and fills `firsts` with each one's first result. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_call_forest(pyov_weaver_t *weaver, const pyov_forest_t *forest, pyov_result_t *firsts);

/* Appends outputs. Any result can be one, any number of times. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_add_outputs(pyov_weaver_t *weaver, const pyov_result_t *results, size_t count);

typedef struct {
    size_t calls, outputs, depth;
    /* Of the last run: its batches, and the most memory that intermediate values took. */
    size_t batches, value_bytes;
    pyov_result_t origin; /* results count up from this, until the weaver is cleared */
} pyov_weaver_info_t;

OPENVINO_C_API(ov_status_e) pyov_weaver_get_info(pyov_weaver_t *weaver, pyov_weaver_info_t *info);
OPENVINO_C_API(ov_status_e)
pyov_weaver_get_kind(pyov_weaver_t *weaver, pyov_result_t result, size_t *kind);

/* ---- Schedules ---- */

/* All that was recorded, as a u8 vector. */
OPENVINO_C_API(ov_status_e) pyov_weaver_serialize(pyov_weaver_t *weaver, ov_tensor_t **bytes);
/* Appends a serialized schedule's leaves, calls and outputs. Damage gives NETWORK_NOT_READ, and
 * another loom's fingerprint PARAMETER_MISMATCH. To deserialize, merge into a new weaver. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_merge(pyov_weaver_t *weaver, const void *bytes, size_t byte_size);

/* ---- Running ---- */

typedef struct {
    const char *name;
    const ov_tensor_t *rows;
} pyov_batch_input_t;

typedef struct {
    uint32_t tensor, row;
} pyov_place_t;

/* A schedule's outputs are stacked in one tensor for each kind, and `places` says where each is. A
 * model's outputs are the tensors themselves, and `places` is NULL. */
typedef struct {
    size_t count;
    const pyov_place_t *places;
    ov_tensor_t *const *tensors;
    size_t tensor_count;
} pyov_outputs_t;

/* Runs the calls that some output depends on. The weaver may go on recording, and run again. `poll`
 * may be NULL. */
OPENVINO_C_API(ov_status_e)
pyov_weaver_run(pyov_weaver_t *weaver, const pyov_batch_input_t *inputs, size_t input_count,
                pyov_poll_fn poll, pyov_outputs_t **outputs);

/* Describes one output. It is valid until the outputs are freed. */
OPENVINO_C_API(ov_status_e)
pyov_outputs_get(const pyov_outputs_t *outputs, size_t index, pyov_tensor_info_t *info);
OPENVINO_C_API(void) pyov_outputs_free(pyov_outputs_t *outputs);
