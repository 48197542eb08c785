/* A loom's signature: its ops, named tensors and batch inputs, and the kinds of value they use. It
 * is counted, and immutable once finished. */
#pragma once

#include "base/tensor.h"
#include "runtime/compiled_model.h"

enum { IDLE_RUNNERS = 16 };

typedef struct type_shape {
    element_type type;
    shape shape;
    const char *tag; /* never NULL */
    size_t bytes;
} type_shape;

typedef struct loom_op {
    const char *name;
    compiled_model *model;
    compiled_model *serial; /* the same on one thread, or NULL if it has only one */
    uint32_t *input_kinds, *output_kinds;
    size_t input_count, output_count; /* at least 1 each */
    size_t min_rows, max_rows;        /* that the model takes at once */
    size_t row_bytes;                 /* of all inputs and outputs */
    size_t weight_bytes;              /* that every run reads */
} loom_op;

/* A named tensor, or a batch input. */
typedef struct loom_leaf {
    const char *name;
    uint32_t kind;
    const void *data; /* of a named tensor */
} loom_leaf;

typedef struct loom {
    loom_op *ops;
    loom_leaf *tensors, *inputs;
    type_shape *kinds;
    size_t op_count, tensor_count, input_count, kind_count;
    size_t op_capacity, tensor_capacity, input_capacity, kind_capacity;
    size_t max_depth;
    int threads;
    uint64_t fingerprint;
    struct runner *_Atomic idle[IDLE_RUNNERS]; /* see runner.h */
    struct schedule *_Atomic spare;            /* the memory of the last one to be closed */
    arena memory;
    atomic_size_t references;
} loom;

/* A `max_depth` of 0 means no limit. */
MUST_USE ov_status_e loom_create(size_t max_depth, loom **out);
/* The order of these calls decides the numbering, and so the fingerprint. Tags may be NULL, and a
 * list of them empty. */
MUST_USE ov_status_e loom_add_op(loom *l, const char *name, compiled_model *model,
                                 name_list input_tags, name_list output_tags);
MUST_USE ov_status_e loom_add_tensor(loom *l, const char *name, const tensor *t, const char *tag);
MUST_USE ov_status_e loom_add_input(loom *l, const char *name, element_type type, const shape *row,
                                    const char *tag);
void loom_finish(loom *l);

/* Refuses a model with variables, which would carry one batch's values into the next. */
MUST_USE ov_status_e model_check_stateless(const compiled_model *model);

loom *loom_retain(loom *l);
void loom_release(loom *l);

MUST_USE ov_status_e loom_find_op(const loom *l, const char *name, size_t *index);
MUST_USE ov_status_e loom_find_tensor(const loom *l, const char *name, size_t *index);
MUST_USE ov_status_e loom_find_input(const loom *l, const char *name, size_t *index);

/* The shape of `rows` values on top of each other. */
shape kind_stacked(const type_shape *k, size_t rows);
/* Whether `t` is any number of such values. */
MUST_USE ov_status_e kind_check_stack(const type_shape *k, const tensor *t);

/* "f32[64]" or "f32[64] tagged 'state'", for messages. */
enum { KIND_TEXT_CAPACITY = 200 };
const char *kind_format(const type_shape *k, char *text);
#define KIND_TEXT(k) kind_format(k, (char[KIND_TEXT_CAPACITY]){0})
