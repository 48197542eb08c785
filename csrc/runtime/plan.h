/* One stage, specialised for the shapes of its inputs: a list of steps over one arena. */
#pragma once

#include "runtime/program.h"
#include "runtime/request.h"

/* A pointer that a step reads, to be set when its arena, input or output has an address. */
typedef struct binding {
    void **pointer;
    size_t port, offset;
} binding;

typedef struct binding_list {
    binding *items;
    size_t count;
} binding_list;

/* An output that no step computes in place. */
typedef struct late_output {
    size_t port;
    void *from;
    tensor *dynamic; /* instead of `from` */
} late_output;

typedef struct plan {
    const stage *stage;
    graph *graph;
    const void **pinned_data; /* by input: the contents that the plan was made for, or NULL */
    /* An inlined branch or a pass may bring shapes that depend on data. The graph is then cut into
     * stages in its turn, and runs here instead of in steps. */
    struct executor *nested;
    step *steps;
    int64_t *nanoseconds;
    size_t step_count, arena_size;
    binding_list in_arena, in_inputs, in_outputs;
    const void *bound_arena;
    late_output *late_outputs;
    size_t late_output_count;
    arena memory;
} plan;

MUST_USE ov_status_e plan_create(const stage *s, request *owner, tensor *const *inputs, plan **out);
void plan_free(plan *p);

/* Whether the plan was made for these inputs. */
bool plan_fits(const plan *p, tensor *const *inputs);
/* See executor_rest. */
void plan_rest(plan *p);
/* For a plan that is not nested. `arena` has at least arena_size bytes. */
MUST_USE ov_status_e plan_run(plan *p, request *owner, void *arena, tensor *const *inputs,
                              tensor *const *outputs);

/* Reads from their files the constants that a graph and its bodies will need in memory. */
MUST_USE ov_status_e plan_fetch_constants(const graph *g);
