/* Loops and sequences, for the lowerings that are built from them. */
#pragma once

#include "formats/onnx/lowering.h"

/* What a loop's body is built from, all in the body's own graph. */
typedef struct loop_body {
    scope *scope; /* with the node's captures bound */
    value *iteration, *condition;
    const item *carried, *given;
    /* To fill: the next condition, which starts as `condition`; the next carried items; and then
     * the tensors to collect. */
    item *results;
} loop_body;

typedef struct loop_spec {
    value *trips, *condition; /* either may be NULL */
    const item *carried, *given;
    size_t carried_count, given_count, collected_count;
    /* May be called several times, for ever less exact shapes. */
    void (*fill)(const loop_body *body, const void *context);
    const void *context;
} loop_spec;

/* Fills `results` with the last carried items and then the collected tensors, stacked on axis 0.
 * After a failure they are placeholders. */
void emit_loop(call *c, const loop_spec *spec, item *results);

/* The result of the node's graph attribute `name` on `x`, or `x` itself if there is none. */
value *apply_body(call *c, const char *name, value *x);

enum { PACKED_PARTS = 4 };

/* A copy in packed form, which bodies can take and give; NULL after a failure. */
sequence *sequence_pack(scope *s, const sequence *from);
/* A copy with `part_count` parts for the caller to fill; NULL after a failure. */
sequence *sequence_like(scope *s, const sequence *model, size_t part_count);
