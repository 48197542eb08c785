/* Turns an MVN over the last axis into a LayerNorm, and takes the constant scales and shifts after
 * a LayerNorm into it. */
#include "passes/layer_norm.h"

#include "ops/math.h"
#include "passes/match.h"
#include "passes/pass.h"

bool layer_norm_fits(const value *x, axis_set axes) {
    const int64_t length = shape_dim(&x->shape, -1);
    return x->type == F32 && length > 0 && length <= MOST_FOLDED &&
           axes == (axis_set)1 << (x->shape.rank - 1);
}

value *layer_norm_plain(graph *g, value *x, double epsilon, bool centered) {
    const shape row = SHAPE(shape_dim(&x->shape, -1));
    void *ones, *zeros;
    value *scale = graph_add_blank(g, F32, &row, &ones),
          *shift = graph_add_blank(g, F32, &row, &zeros);
    for (int64_t i = 0; ones && i < row.dims[0]; i++) ((float *)ones)[i] = 1;
    return OP_WITH(g, &op_layer_norm,
                   ATTRS(A_REAL("epsilon", epsilon), A_BOOL("centered", centered)), x, scale,
                   shift);
}

static bool is_plain_mvn(const node *n) {
    axis_set axes;
    bool known;
    return n->op == &op_mvn && attr_bool(n, "normalize_variance") &&
           attr_choice(n, "eps_mode") == 0 &&
           axes_read(n->in[1], n->in[0]->shape.rank, &axes, &known) == OK &&
           layer_norm_fits(n->in[0], axes);
}

static bool absorb_operand(rewrite *r, const node *n, size_t side) {
    graph *g = r->to;
    const value *old = n->in[!side];
    if (n->in[side]->uses != 1 || !is_small_constant(old) || !keeps_shape(n->in[side], old) ||
        (old->shape.rank && (int64_t)value_count(old) != shape_dim(&old->shape, -1)))
        return false;
    const node *norm = rewrite_get(r, n->in[side])->producer;
    if (norm->op != &op_layer_norm) return false;
    value *row = graph_add_constant(g, F32, &SHAPE((int64_t)value_count(old)), old->storage);
    value *scale =
        n->op == &op_multiply ? as_constant(OP(g, n->op, norm->in[1], row)) : norm->in[1];
    value *shift = as_constant(OP(g, n->op, norm->in[2], row));
    return rewrite_set(r, n->out[0],
                       OP_WITH(g, &op_layer_norm, norm->attrs, norm->in[0], scale, shift));
}

static bool visit(rewrite *r, const node *n) {
    if (is_plain_mvn(n))
        return rewrite_set(
            r, n->out[0],
            layer_norm_plain(r->to, rewrite_get(r, n->in[0]), attr_real(n, "eps"), true));
    if (n->op != &op_add && n->op != &op_multiply && n->op != &op_subtract) return false;
    return absorb_operand(r, n, 0) || (n->op != &op_subtract && absorb_operand(r, n, 1));
}

static bool wants(const node *n) {
    if (n->op != &op_layer_norm) return is_plain_mvn(n);
    const node *next = n->out[0]->consumer;
    return n->out[0]->uses == 1 && next && (next->op == &op_multiply || next->op == &op_add) &&
           (value_is_constant(next->in[0]) || value_is_constant(next->in[1]));
}

const pass_def pass_layer_norm = {.wants = wants, .visit = visit};
