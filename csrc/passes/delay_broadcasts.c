/* An elementwise op reads a Broadcast's input instead of its output. If its result is then smaller
 * than it should be, the Broadcast comes after it, where the next such op finds it again. */
#include "ops/movement.h"
#include "passes/pass.h"

/* Below this many elements, rebuilding the graph for a new shape costs more than it saves. */
enum { WORTH_REPLANNING = 4096, MOST_OPERANDS = 4 };

static bool takes_broadcasts(const node *n) {
    return node_broadcasts_like_numpy(n) && n->in_count <= MOST_OPERANDS &&
           shape_is_static(&n->out[0]->shape);
}

static bool can_skip(const value *v) {
    return broadcast_aligns_last_axes(v->producer) && shape_is_static(&v->producer->in[0]->shape);
}

static bool wants(const node *n) {
    for (size_t i = 0; (n->op->flags & OP_ELEMENTWISE) && i < n->in_count; i++)
        if (can_skip(n->in[i])) return takes_broadcasts(n);
    return false;
}

static bool wants_when_planning(const node *n) {
    return wants(n) && value_count(n->out[0]) >= WORTH_REPLANNING;
}

static bool delay(rewrite *r, const node *n) {
    if (!takes_broadcasts(n) || value_count(n->out[0]) == 0) return false;
    value *in[MOST_OPERANDS];
    bool changed = false;
    for (size_t i = 0; i < n->in_count; i++) {
        in[i] = rewrite_get(r, n->in[i]);
        if (!can_skip(in[i])) continue;
        in[i] = in[i]->producer->in[0];
        changed = true;
    }
    if (!changed) return false;
    const shape *full = &n->out[0]->shape;
    value *y = repeated_on(r->to, n, in, n->in_count);
    if (!shape_equal(&y->shape, full))
        y = OP(r->to, &op_broadcast, y, graph_add_ints(r->to, full->dims, (size_t)full->rank));
    return rewrite_set(r, n->out[0], y);
}

const pass_def pass_delay_broadcasts = {.wants = wants, .visit = delay};
const pass_def pass_delay_planned_broadcasts = {.wants = wants_when_planning, .visit = delay};
