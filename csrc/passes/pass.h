/* Graph-to-graph rewrites, one a file. */
#pragma once

#include "graph/rewrite.h"
#include "passes/building.h"

typedef struct pass_context {
    element_type precision; /* F32, or BF16 on request */
    bool optimize;          /* false runs the required passes alone */
    int threads;            /* must not change a result's bits */
    buffer *weights;        /* the block that pass_add_weights is filling */
    size_t weights_used, weights_total;
    struct weight_memo *memo; /* lasts until the outermost passes_run returns */
    int depth;                /* of passes_run, which bodies enter again */
    /* What AT_COMPILE folding may still make and do, in all bodies together: see `folding`. */
    size_t folding_budget;
    double folding_work;
    /* Set by an AT_PLAN pass that made shapes depend on data. The later passes then wait for the
     * stages that the graph is cut into. */
    bool unsettled;
} pass_context;

typedef enum {
    /* Once for a model and for each body in it. Ranks and dimensions may be unknown. Only these may
     * transform large weights, and what they make may not depend on the CPU's instruction set. */
    AT_COMPILE,
    /* For each new set of input shapes, after shape arithmetic is folded and If is inlined. Every
     * shape is static, but for the outputs of OP_DYNAMIC nodes, which no node reads. Be quick. */
    AT_PLAN,
} pass_time;

/* Define one as `const pass_def pass_NAME`, and give it a place in passes/order.c. */
typedef struct pass_def {
    bool required; /* the graph cannot run without it */
    /* Optional: whether a live node gives this pass anything to do. If none does, it is skipped. */
    bool (*wants)(const node *n);
    /* One of these two. The visitor's rewrite.context is the pass_context. */
    rewrite_fn visit;
    ov_status_e (*run)(graph **g, pass_context *context);
} pass_def;

/* Replaces `*g` with the result of every pass of that time. On failure it is still the caller's. */
MUST_USE ov_status_e passes_run(graph **g, pass_time time, pass_context *context);

/* A constant for repacked weights, not zeroed, aligned to 64 and placed after the previous one, on
 * huge pages once there are enough of them. Fill it through `*data`, which is NULL on failure. */
value *pass_add_weights(pass_context *context, graph *g, element_type type, const shape *s,
                        void **data);
