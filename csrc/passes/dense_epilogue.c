/* Adds a residual, and then applies an activation, as Dense stores its result. Only static shapes
 * show that the residual is not broadcast. */
#include "graph/attr_set.h"
#include "ops/activation.h"
#include "ops/compressed_dense.h"
#include "ops/dense.h"
#include "ops/math.h"
#include "passes/pass.h"

/* The Dense that gives `v` to no one else, perhaps through a view, and has no activation yet. */
static const node *open_dense(const value *v) {
    if (v->uses == 1 && (v->producer->op->flags & OP_VIEW)) v = v->producer->in[0];
    const node *n = v->producer;
    const bool open = v->uses == 1 && (n->op == &op_dense || n->op == &op_compressed_dense) &&
                      n->in_count == DENSE_RESIDUAL;
    return open && attr_activation(n).kind == ACTIVATION_NONE ? n : NULL;
}

/* Which input of an Add is such a Dense, the later one if both are; or -1. */
static int dense_side(const node *n) {
    if (n->op != &op_add || !shape_equal(&n->in[0]->shape, &n->in[1]->shape)) return -1;
    if (value_is_constant(n->in[0]) || value_is_constant(n->in[1])) return -1; /* see OP_ROW_WISE */
    const int later = n->in[1]->id > n->in[0]->id;
    return open_dense(n->in[later]) ? later : open_dense(n->in[!later]) ? !later : -1;
}

static bool adds_to_dense(const node *n) { return dense_side(n) >= 0; }

static bool visit(rewrite *r, const node *n) {
    if (r->map[n->out[0]->id]) return true;
    const int side = dense_side(n);
    if (side < 0) return false;
    const node *dense = open_dense(n->in[side]),
               *next = n->out[0]->uses == 1 ? n->out[0]->consumer : NULL;
    activation f = {0};
    const bool activates = next && next->in[0] == n->out[0] && activation_of_node(next, &f);
    value *in[DENSE_RESIDUAL + 1];
    for (size_t i = 0; i < DENSE_RESIDUAL; i++) in[i] = rewrite_get(r, dense->in[i]);
    in[DENSE_RESIDUAL] = pass_reshape(r->to, rewrite_get(r, n->in[!side]), &dense->out[0]->shape);
    attr_set attrs = attr_set_of(dense);
    attr_set_put(&attrs, ATTRS(A_ACTIVATION(f.kind, f.alpha, f.beta)));
    value *y =
        graph_add_named(r->to, dense->op, dense->name, in, COUNT_OF(in), attrs.items)->out[0];
    y = pass_reshape(r->to, y, &n->out[0]->shape);
    if (activates) rewrite_set(r, next->out[0], y);
    return rewrite_set(r, n->out[0], y);
}

const pass_def pass_dense_epilogue = {.wants = adds_to_dense, .visit = visit};
