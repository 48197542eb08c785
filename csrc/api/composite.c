#include "api/composite.h"

#include <strings.h>

#include "formats/ir/network.h"

enum { MAX_COMPOSITE_OUTPUTS = 2 };

static ov_status_e infer_nothing(node *n) {
    (void)n;
    return OK;
}

bool op_is_composite(const op_def *op) { return op->infer == infer_nothing; }

bool composite_get(size_t index, op_def *out) {
    const lowering *row = ir_composites;
    for (; row->type && index; index--) row++;
    if (!row->type) return false;
    *out = (op_def){.name = row->type,
                    .opset = row->first_opset,
                    .min_inputs = row->min_inputs,
                    .max_inputs = row->max_inputs,
                    .attrs = row->attrs,
                    .flags = OP_RANDOM, /* so that it is not evaluated */
                    .data = row,
                    .infer = infer_nothing};
    return true;
}

bool composite_find(const char *name, op_def *out) {
    for (size_t i = 0; composite_get(i, out); i++)
        if (strcasecmp(out->name, name) == 0) return true;
    return false;
}

/* A node with checked attributes and no inputs, in a graph of its own that lives as long as `g`. */
static ov_status_e add_aside(graph *g, const op_def *op, const attr *attrs, node **out) {
    graph *aside;
    TRY(graph_create(&aside));
    TRY(arena_defer(&g->memory, graph_cleanup, aside));
    op_def *own = arena_copy(&aside->memory, op, 1, sizeof *op);
    if (!own) return fail_no_memory();
    own->min_inputs = 0;
    *out = graph_add(aside, own, NULL, 0, attrs);
    own->min_inputs = op->min_inputs;
    return graph_take_status(aside);
}

ov_status_e composite_add(graph *g, const op_def *op, value *const *in, size_t in_count,
                          const attr *attrs, node **out) {
    if (in_count < op->min_inputs || in_count > op->max_inputs)
        return fail(PARAMETER_MISMATCH, "%s: expected %zu to %zu inputs, got %zu", op->name,
                    op->min_inputs, op->max_inputs, in_count);
    for (size_t i = 0; i < in_count; i++)
        if (!graph_owns(g, in[i]))
            return fail(PARAMETER_MISMATCH, "%s: input %zu is of another graph", op->name, i);
    node *n;
    TRY(add_aside(g, op, attrs, &n));
    layer l = {.type = op->name,
               .in = arena_copy(&g->memory, (const void *)in, in_count, sizeof(value *)),
               .in_count = in_count,
               .out = arena_alloc(&g->memory, MAX_COMPOSITE_OUTPUTS, sizeof(value *)),
               .out_count = MAX_COMPOSITE_OUTPUTS,
               .attrs = n->attrs};
    if (!l.in || !l.out) return fail_no_memory();
    ((const lowering *)op->data)->lower(g, &l);
    const ov_status_e status = graph_take_status(g);
    if (status != OK) return fail_within(status, "%s", op->name);
    n->graph = g;
    n->in = l.in;
    n->in_count = in_count;
    n->out = l.out;
    n->out_count = l.out[1] ? 2 : 1;
    *out = n;
    return OK;
}
