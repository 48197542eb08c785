#include "graph/step.h"

#include <string.h>

ov_status_e node_blame(const node *n, ov_status_e status) {
    if (status == OK || status == INFER_CANCELLED) return status;
    if (n->name) return fail_within(status, "%s '%.200s'", n->op->name, n->name);
    return fail_within(status, "%s", n->op->name);
}

ov_status_e step_view(step *s, size_t index, size_t offset) {
    if (!s->view_offsets) s->view_offsets = step_alloc(s, s->node->out_count, sizeof(size_t));
    if (!s->view_offsets) return fail_no_memory();
    s->view_offsets[index] = offset;
    return OK;
}

bool node_is_runnable(const node *n) {
    const op_def *op = n->op;
    if (op->native_types && n->in_count && !type_in(n->in[0]->type, op->native_types)) return false;
    return op->run || op->prepare || (op->flags & OP_VIEW);
}

bool node_is_foldable(const node *n) {
    if ((n->op->flags & (OP_DYNAMIC | OP_RANDOM)) || !node_is_runnable(n)) return false;
    for (size_t i = 0; i < n->out_count; i++)
        if (!shape_is_static(&n->out[i]->shape) || n->out[i]->type == STRING) return false;
    return true;
}

/* Passes make their own ops for the heavy layers. */
bool node_is_costly(const node *n) {
    const unsigned flags = n->op->flags;
    return (flags & OP_COSTLY) || ((flags & OP_INTERNAL) && !(flags & OP_ELEMENTWISE));
}

static bool gives_nothing(const node *n) {
    if (n->op->flags & OP_DYNAMIC) return false;
    for (size_t i = 0; i < n->out_count; i++)
        if (value_count(n->out[i])) return false;
    return true;
}

ov_status_e step_prepare(step *s, const node *n, int threads, arena *memory) {
    *s = (step){.node = n, .threads = threads, .memory = memory};
    if (gives_nothing(n)) return OK;
    if (n->op->flags & OP_VIEW) return step_view(s, 0, 0);
    if (!node_is_runnable(n))
        return fail(NOT_IMPLEMENTED, "cannot run on %s",
                    n->in_count ? type_name(n->in[0]->type) : "its own");
    s->run = n->op->run;
    if (n->op->prepare) TRY(n->op->prepare(s));
    if (s->view_offsets) s->run = NULL;
    return OK;
}

ov_status_e step_run_alone(const step *s) {
    const node *n = s->node;
    for (size_t i = 0; s->view_offsets && i < n->out_count; i++) {
        const size_t size = value_bytes(n->out[i]);
        if (size) memcpy(s->out[i], (const char *)s->in[0] + s->view_offsets[i], size);
    }
    return s->run ? s->run(s) : OK;
}

static ov_status_e run_alone(step *s, const void *const *in, void *const *out) {
    s->in = in;
    s->out = out;
    if (s->scratch_size) s->scratch = mem_alloc_aligned(s->scratch_size, PAGES_DENSE);
    if (s->scratch_size && !s->scratch) return fail_no_memory();
    const ov_status_e status = step_run_alone(s);
    mem_free_aligned(s->scratch, s->scratch_size);
    return status;
}

ov_status_e node_evaluate(const node *n, const void *const *in, void *const *out, int threads) {
    arena memory = {0};
    step s;
    ov_status_e status = step_prepare(&s, n, threads, &memory);
    if (status == OK) status = run_alone(&s, in, out);
    arena_clear(&memory);
    return status;
}
