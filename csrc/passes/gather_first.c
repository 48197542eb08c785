/* Gathers rows of a compressed table before they are widened and scaled, so that the table stays
 * small and in its file. */
#include "ops/elementwise.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/pass.h"

enum { MOST_STEPS = 4 };

static bool has_rows(const value *v, const shape *table) {
    return v->shape.rank == table->rank && v->shape.dims[0] == table->dims[0];
}

/* Whether `v` is elementwise arithmetic on constants, none of them packed, starting from a Convert.
 */
static bool is_expansion(const value *v, const shape *table, int steps, bool *converts) {
    const node *n = v->producer;
    if (value_is_constant(v) || v->data) return !has_rows(v, table) || type_size(v->type);
    if (!steps || !(n->op->flags & OP_ELEMENTWISE) || n->in_count > 2) return false;
    *converts |= n->op == &op_convert && has_rows(v, table);
    for (size_t i = 0; i < n->in_count; i++)
        if (!is_expansion(n->in[i], table, steps - 1, converts)) return false;
    return true;
}

static bool gathers_expansion(const node *n) {
    int64_t axis;
    bool converts = false;
    if (n->op != &op_gather || attr_int(n, "batch_dims") != 0 ||
        !value_int_at(n->in[2], 0, &axis) || axis != 0)
        return false;
    const shape *table = &n->in[0]->shape;
    return n->in[1]->shape.rank >= 1 && table->rank >= 2 && table->dims[0] > 1 &&
           is_expansion(n->in[0], table, MOST_STEPS, &converts) && converts;
}

static value *gathered(rewrite *r, const node *gather, const value *v) {
    const node *n = v->producer;
    if (!has_rows(v, &gather->in[0]->shape)) return rewrite_get(r, v);
    if (value_is_constant(v) || v->data)
        return OP_WITH(r->to, &op_gather, gather->attrs, rewrite_get(r, v),
                       rewrite_get(r, gather->in[1]), rewrite_get(r, gather->in[2]));
    value *in[2];
    for (size_t i = 0; i < n->in_count; i++) in[i] = gathered(r, gather, n->in[i]);
    return repeated_on(r->to, n, in, n->in_count);
}

/* The arithmetic may have turned the zeros for an index out of range into something else. */
static value *clear_outside(rewrite *r, const node *gather, value *rows) {
    graph *g = r->to;
    shape column = gather->in[0]->shape;
    for (int i = 1; i < column.rank; i++) column.dims[i] = 1;
    value *all = OP(g, &op_broadcast, graph_add_scalar(g, BOOLEAN, 1),
                    graph_add_ints(g, column.dims, (size_t)column.rank));
    value *inside = OP_WITH(g, &op_gather, gather->attrs, all, rewrite_get(r, gather->in[1]),
                            rewrite_get(r, gather->in[2]));
    return OP(g, &op_select, inside, rows, graph_add_scalar(g, rows->type, 0));
}

static bool visit(rewrite *r, const node *n) {
    if (!gathers_expansion(n)) return false;
    value *rows = gathered(r, n, n->in[0]);
    return rewrite_set(r, n->out[0],
                       attr_bool(n, "zero_outside") ? clear_outside(r, n, rows) : rows);
}

const pass_def pass_gather_first = {.wants = gathers_expansion, .visit = visit};
