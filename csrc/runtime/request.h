/* One inference at a time on a compiled model: its tensors, plans and working memory. Only
 * `cancelled` may be touched while another thread uses the request. */
#pragma once

#include "base/sparse.h"
#include "runtime/compiled_model.h"

typedef struct request {
    compiled_model *model;
    /* Allocated up front; a dimension that is not known starts as 0. */
    tensor **inputs, **outputs;
    struct executor *executor, *last_run; /* they differ after a run on sparse inputs */
    struct sparse_binding *sparse;        /* NULL until one is bound */
    struct request_state *state;          /* NULL unless the model has variables */
    bool has_strings;
    /* Stops a run before its next step, with INFER_CANCELLED. Whoever starts a run clears it. */
    atomic_bool cancelled;
    /* Optional: called on the running thread before each step, and may set `cancelled`. */
    void (*poll)(struct request *r);
    void *poll_context;
    struct series_entry *series;
    arena memory;
} request;

MUST_USE ov_status_e request_create(compiled_model *model, request **out);
void request_free(request *r);

/* Check the tensor against the port, and retain it. On failure the old one stays. */
MUST_USE ov_status_e request_set_input(request *r, size_t index, tensor *t);
MUST_USE ov_status_e request_set_output(request *r, size_t index, tensor *t);
/* The input is then sparse in every run, until it is given a tensor or `s` is NULL. */
MUST_USE ov_status_e request_set_sparse_input(request *r, size_t index, const sparse *s);
void request_drop_sparse_input(request *r, size_t index);
/* What a run on the request's own inputs would see: of a sparse one, only its type and shape. */
const tensor *request_input(const request *r, size_t index);
static inline bool request_input_is_sparse(const request *r, size_t index) {
    return r->sparse && request_input(r, index) != r->inputs[index];
}
/* Whether the inputs still fit their ports: a bound tensor may have been resized. */
MUST_USE ov_status_e request_check_inputs(const request *r);

/* Runs on the request's own tensors. */
MUST_USE ov_status_e request_infer(request *r);
/* Runs on the caller's, which need not be counted (they may be on the stack). Inputs are checked
 * and never written. Each output must have its port's type, and is resized. */
MUST_USE ov_status_e request_infer_with(request *r, tensor *const *inputs, tensor *const *outputs);

/* The series of a random node, which its name and seeds identify from one plan to the next. */
MUST_USE ov_status_e request_find_series(request *r, const node *n, random_series **out);

typedef struct step_profile {
    const node *node;    /* with static shapes; valid until the next inference */
    const char *kernel;  /* may be NULL */
    int64_t nanoseconds; /* 0 unless the model was compiled with `profile` */
} step_profile;

/* The steps of the last inference, in order. Free `*steps` with mem_free. */
MUST_USE ov_status_e request_profile(const request *r, step_profile **steps, size_t *count);
