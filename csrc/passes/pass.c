#include "passes/pass.h"

#include "passes/order.h"
#include "passes/weight_memo.h"

static bool has_work(const pass_def *pass, const graph *g) {
    for (size_t i = 0; pass->wants && i < g->node_count; i++)
        if (g->nodes[i]->live && pass->wants(g->nodes[i])) return true;
    return !pass->wants;
}

ov_status_e pass_apply(const pass_def *pass, graph **g, pass_context *context) {
    if (context->unsettled || !(context->optimize || pass->required) || !has_work(pass, *g))
        return OK;
    return pass->run ? pass->run(g, context) : graph_apply(g, pass->visit, context);
}

ov_status_e passes_run(graph **g, pass_time time, pass_context *context) {
    context->depth++;
    const ov_status_e status =
        time == AT_COMPILE ? passes_at_compile(g, context) : passes_at_plan(g, context);
    if (--context->depth == 0) {
        weight_memo_free(context->memo);
        context->memo = NULL;
    }
    return status;
}

static ov_status_e take_weights(pass_context *context, size_t size, buffer **out) {
    /* The untouched end of a block costs nothing. */
    enum { LOOSE_WEIGHTS = 512 << 10, BLOCK = 64 << 20 };
    context->weights_total += size;
#ifdef PYOV_FAULT_INJECTION
    return buffer_create(size, out); /* so that sanitizers see its end */
#endif
    if (context->weights_total <= LOOSE_WEIGHTS) return buffer_create(size, out);
    if (!context->weights || size > context->weights->size - context->weights_used) {
        buffer_release(context->weights);
        context->weights_used = 0;
        TRY(buffer_create(max_size(round_up(size, MEM_ALIGNMENT), BLOCK), &context->weights));
    }
    const size_t offset = context->weights_used;
    context->weights_used += round_up(size, MEM_ALIGNMENT);
    return buffer_slice(context->weights, offset, size, MEM_ALIGNMENT, out);
}

value *pass_add_weights(pass_context *context, graph *g, element_type type, const shape *s,
                        void **data) {
    buffer *storage = NULL;
    if (g->status == OK) graph_fail(g, shape_check(s));
    if (g->status == OK)
        graph_fail(g, take_weights(context, type_bytes(type, shape_count(s)), &storage));
    value *v = storage ? graph_add_constant(g, type, s, storage) : graph_fail(g, OK);
    *data = v->storage ? v->storage->data : NULL;
    buffer_release(storage);
    return v;
}
