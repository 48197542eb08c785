#include "passes/pass.h"

#include "passes/weight_memo.h"

/* The linker marks both ends of the section that PASS_DEFINE fills. */
extern const pass_def *const passes_begin[] __asm__("__start_pyov_passes")
    __attribute__((visibility("hidden")));
extern const pass_def *const passes_end[] __asm__("__stop_pyov_passes")
    __attribute__((visibility("hidden")));

enum { MOST_PASSES = 128 };

static size_t list_passes(pass_time time, bool optimize, const pass_def *sorted[MOST_PASSES]) {
    const size_t defined = ((uintptr_t)passes_end - (uintptr_t)passes_begin) / sizeof(void *);
    size_t count = 0;
    for (size_t i = 0; i < defined && count < MOST_PASSES; i++) {
        const pass_def *pass = passes_begin[i];
        if (pass->time != time || !(optimize || pass->required)) continue;
        size_t at = count++;
        for (; at && sorted[at - 1]->order > pass->order; at--) sorted[at] = sorted[at - 1];
        sorted[at] = pass;
    }
    return count;
}

static bool has_work(const pass_def *pass, const graph *g) {
    for (size_t i = 0; pass->wants && i < g->node_count; i++)
        if (g->nodes[i]->live && pass->wants(g->nodes[i])) return true;
    return !pass->wants;
}

static ov_status_e run_in_order(graph **g, pass_time time, pass_context *context) {
    const pass_def *passes[MOST_PASSES];
    const size_t count = list_passes(time, context->optimize, passes);
    for (size_t i = 0; i < count && !context->unsettled; i++) {
        const pass_def *pass = passes[i];
        if (has_work(pass, *g))
            TRY(pass->run ? pass->run(g, context) : graph_apply(g, pass->visit, context));
    }
    return OK;
}

ov_status_e passes_run(graph **g, pass_time time, pass_context *context) {
    context->depth++;
    const ov_status_e status = run_in_order(g, time, context);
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
