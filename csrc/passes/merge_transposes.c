/* Merges successive transposes into one or none, and cancels those that undo each other around
 * elementwise ops. */
#include "ops/movement.h"
#include "passes/axis_order.h"
#include "passes/pass.h"

enum { MOST_DEPTH = 6, MOST_OPERANDS = 3 };

static bool is_single(const value *v, int rank) {
    return shape_is_static(&v->shape) && v->shape.rank <= rank && value_count(v) == 1;
}

/* Whether `v` in the order `o` can be had from earlier values with no transpose. */
static bool cancels(const value *v, order o, int depth) { /* NOLINT(misc-no-recursion) */
    const node *n = v->producer;
    if (is_single(v, o.rank)) return depth > 0;
    if (order_compose(v, &o)) return order_is_identity(&o);
    if (!node_broadcasts_like_numpy(n) || v->uses != 1 || v->shape.rank != o.rank ||
        n->in_count > MOST_OPERANDS || depth == MOST_DEPTH)
        return false;
    for (size_t i = 0; i < n->in_count; i++)
        if (!cancels(n->in[i], o, depth + 1)) return false;
    return true;
}

static value *build_cancelled(rewrite *r, const value *v,
                              int rank) { /* NOLINT(misc-no-recursion) */
    const node *n = v->producer;
    if (is_single(v, rank)) return rewrite_get(r, v);
    if (n->op == &op_transpose) return rewrite_get(r, n->in[0]);
    value *in[MOST_OPERANDS];
    for (size_t i = 0; i < n->in_count; i++) in[i] = build_cancelled(r, n->in[i], rank);
    return repeated_on(r->to, n, in, n->in_count);
}

static bool wants(const node *n) {
    order o;
    return read_transpose(n->out[0], &o) &&
           (order_is_identity(&o) || value_is_from(n->in[0], &op_transpose) ||
            cancels(n->in[0], o, 0));
}

static bool merge(rewrite *r, const node *n) {
    order o;
    if (!read_transpose(n->out[0], &o)) return false;
    if (cancels(n->in[0], o, 0))
        return rewrite_set(r, n->out[0], build_cancelled(r, n->in[0], o.rank));
    value *x = rewrite_get(r, n->in[0]);
    const bool merged = order_compose(x, &o);
    if (merged) x = x->producer->in[0];
    if (order_is_identity(&o)) return rewrite_set(r, n->out[0], x);
    if (!merged) return false;
    return rewrite_set(r, n->out[0], OP(r->to, &op_transpose, x, order_constant(r->to, &o)));
}

const pass_def pass_merge_transposes = {.wants = wants, .visit = merge};
