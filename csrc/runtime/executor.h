/* Runs a program for one request, keeping its recent plans and their working memory. */
#pragma once

#include "runtime/program.h"
#include "runtime/request.h"

typedef struct executor executor;

/* `p` must outlive the executor. */
MUST_USE ov_status_e executor_create(const program *p, request *owner, executor **out);
/* An executor with a program of its own for `g`, both of which die with `memory`. */
MUST_USE ov_status_e executor_create_within(graph *g, request *owner, arena *memory,
                                            executor **out);
void executor_free(executor *e);

/* The tensors have the ports' types, and no output overlaps an input. Outputs are resized. */
MUST_USE ov_status_e executor_run(executor *e, tensor *const *inputs, tensor *const *outputs);

/* For an executor that may not run for a while: gives back the large results that it holds. */
void executor_rest(executor *e);

static inline void rest_tensor(tensor *t) {
    t->shape = SHAPE(0);
    tensor_trim(t);
}

/* Counts the steps of the last run, and describes them unless `steps` is NULL. */
size_t executor_profile(const executor *e, step_profile *steps);

/* Gives INFER_CANCELLED if the run is to stop. */
static inline ov_status_e request_may_go_on(request *r) {
    if (r->poll) r->poll(r);
    if (atomic_load_explicit(&r->cancelled, memory_order_relaxed))
        return fail(INFER_CANCELLED, "the inference was cancelled");
    return OK;
}
