/* What is known of values before a graph runs. Small nodes are evaluated as they are added, so that
 * `infer` can read shapes that other nodes compute.
 *
 * A partly known i32 or i64 value holds its type's lowest number where it is not known. Ops that
 * only move elements then need no rule of their own: they are simply run on it. */
#include "graph/step.h"

enum { MOST_ELEMENTS = 64, MOST_INPUT_ELEMENTS = 256, MOST_PORTS = MAX_RANK };

static bool may_be_partial(const value *v) { return v->type == I32 || v->type == I64; }
static int64_t unknown_mark(const value *v) { return v->type == I32 ? INT32_MIN : NOT_KNOWN; }

static bool is_small(const value *v, size_t most) {
    return shape_is_static(&v->shape) && value_count(v) <= most && v->type != STRING;
}

ov_status_e value_fetch(const value *v, const void **data) {
    *data = v->data;
    if (v->data) return OK;
    if (!v->storage) return fail(PARAMETER_MISMATCH, "expected a constant, got a computed value");
    TRY(buffer_fetch(v->storage, 0, v->storage->size));
    *data = v->storage->data;
    return OK;
}

bool value_int_at(const value *v, size_t index, int64_t *out) {
    const void *elements = v->data ? v->data : v->partial;
    if (!elements || index >= value_count(v)) return false;
    const int64_t x = v->type == I64 ? ((const int64_t *)elements)[index]
                                     : element_get_int(v->type, elements, index);
    if (!v->data && x == unknown_mark(v)) return false;
    *out = x;
    return true;
}

bool value_as_real(const value *v, double *out) {
    if (!v->data || value_count(v) != 1 || v->type == STRING) return false;
    *out = element_get_real(v->type, v->data, 0);
    return true;
}

static void set_marked(value *v, const void *elements) {
    size_t unknown = 0;
    for (size_t i = 0, count = value_count(v); i < count; i++)
        unknown += element_get_int(v->type, elements, i) == unknown_mark(v);
    if (unknown)
        v->partial = elements;
    else
        v->data = elements;
}

/* `ints` may be NULL for a value of which nothing is known. */
static void *mark_unknown(graph *g, const value *v, const int64_t *ints) {
    const size_t count = value_count(v);
    void *elements = arena_alloc(&g->memory, count, type_size(v->type));
    for (size_t i = 0; elements && i < count; i++)
        element_set_int(v->type, elements, i,
                        ints && ints[i] != NOT_KNOWN ? ints[i] : unknown_mark(v));
    return elements;
}

ov_status_e value_set_ints(value *v, const int64_t *ints) {
    if (!may_be_partial(v) || !shape_is_static(&v->shape)) return OK;
    const void *elements = mark_unknown(v->producer->graph, v, ints);
    if (!elements) return fail_no_memory();
    set_marked(v, elements);
    return OK;
}

typedef enum { NOTHING_KNOWN, PARTLY_KNOWN, ALL_KNOWN } knowledge;

static knowledge input_knowledge(const node *n) {
    size_t open = 0, informative = 0;
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = n->in[i];
        const bool moved = input_in(i, n->op->moved_inputs) || (i == 0 && (n->op->flags & OP_VIEW));
        if (!v->data && !(moved && may_be_partial(v))) return NOTHING_KNOWN;
        if (!is_small(v, MOST_INPUT_ELEMENTS)) return NOTHING_KNOWN;
        open += !v->data;
        informative += moved && (v->data || v->partial);
    }
    return !open ? ALL_KNOWN : informative ? PARTLY_KNOWN : NOTHING_KNOWN;
}

ov_status_e node_propagate(node *n) {
    if (n->in_count > MOST_PORTS || n->out_count > MOST_PORTS) return OK;
    if (!n->out_count || n->out[0]->data || n->out[0]->partial) return OK;
    const knowledge known = input_knowledge(n);
    if (known == NOTHING_KNOWN || !node_is_foldable(n) || node_is_costly(n)) return OK;
    for (size_t i = 0; i < n->out_count; i++)
        if (!is_small(n->out[i], MOST_ELEMENTS)) return OK;

    const void *in[MOST_PORTS];
    void *out[MOST_PORTS];
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = n->in[i];
        in[i] = v->data ? v->data : v->partial ? v->partial : mark_unknown(n->graph, v, NULL);
        if (!in[i]) return fail_no_memory();
    }
    for (size_t i = 0; i < n->out_count; i++) {
        out[i] = arena_alloc(&n->graph->memory, value_bytes(n->out[i]), 1);
        if (!out[i]) return fail_no_memory();
    }
    /* A node that fails may be in a branch that is never taken: leave that to the run. */
    const ov_status_e status = node_evaluate(n, in, out, 1);
    if (status != OK) return status == NOT_ALLOCATED ? status : OK;
    for (size_t i = 0; i < n->out_count; i++) {
        if (known == ALL_KNOWN)
            n->out[i]->data = out[i];
        else if (may_be_partial(n->out[i]))
            set_marked(n->out[i], out[i]);
    }
    return OK;
}
