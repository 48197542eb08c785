/* Turns a product of two dequantised operands, as QDQ models have it, into an
 * integer product and one scale. */
#include <math.h>

#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/window.h"
#include "passes/match.h"
#include "passes/pack_integers.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

enum { MOST_STEPS = 8, LEVELS = 256, MOST_DEPTH = 1 << 15 /* so that no sum leaves 32 bits */ };

static bool follows_from_constants(const value *v, int steps) {
    const node *n = v->producer;
    if (value_is_constant(v) || v->data) return true;
    for (size_t i = 0; i < n->in_count; i++)
        if (!steps || n->in_count > 2 || !follows_from_constants(n->in[i], steps - 1)) return false;
    return n->in_count && !(n->op->flags & (OP_RANDOM | OP_DYNAMIC | OP_SHAPE_ONLY));
}

/* (bytes - zero) * scale */
typedef struct dequantized {
    centered_bytes centered;
    const value *scale;
} dequantized;

static bool converts_bytes(const value *v) {
    return value_is_from(v, &op_convert) && type_is_byte(v->producer->in[0]->type);
}

static bool is_whole(const value *zero) {
    double x;
    if (converts_bytes(zero)) return true;
    return value_as_real(zero, &x) && x == nearbyint(x) && fabs(x) < LEVELS;
}

static bool match_dequantized(const value *v, dequantized *d) {
    const node *n = v->producer;
    if (n->op != &op_multiply || v->type != F32 || !match_centered_bytes(n->in[0], &d->centered))
        return false;
    d->scale = n->in[1];
    return shape_is_static(&d->scale->shape) && keeps_shape(n->in[0], d->scale) &&
           (!d->centered.zero || is_whole(d->centered.zero));
}

typedef struct match {
    dequantized x, weights;
    bool transposed;
} match;

/* Whether `v` has one element, or one for each index along `axis` of the weights. */
static bool varies_along(const value *v, const shape *weights, int axis) {
    return !v || value_count(v) == 1 ||
           (int64_t)value_count(v) == shape_dim(&v->shape, axis - weights->rank);
}

/* A depthwise convolution keeps its channels apart, so each may have a scale of its own. */
static bool can_follow_the_sum(const node *n, const value *x_scale) {
    const shape *x = &n->in[0]->shape;
    return value_count(x_scale) == 1 ||
           (n->op == &op_group_convolution && x->rank != UNKNOWN && varies_along(x_scale, x, 1));
}

static bool match_product_of(const node *n, match *m) {
    const bool is_matmul = n->op == &op_matmul;
    const value *w = n->op == &op_convolution || (is_matmul && !attr_bool(n, "transpose_a"))
                         ? n->in[1]
                         : depthwise_weights(n);
    if (!w || w->data) return false; /* so few weights are folded before they could be packed */
    int order[MAX_RANK];
    m->transposed = is_matmul && attr_bool(n, "transpose_b");
    if (is_matmul && value_is_from(w, &op_transpose) && w->shape.rank == 2 &&
        transpose_order(w->producer, order)) {
        m->transposed ^= order[0] == 1;
        w = w->producer->in[0];
    }
    if (!match_dequantized(w, &m->weights) || !follows_from_constants(w, MOST_STEPS + 2) ||
        !shape_is_static(&w->shape))
        return false;
    const int columns = is_matmul && !m->transposed;
    if ((is_matmul && w->shape.rank != 2) || w->shape.rank < 2 ||
        (int64_t)value_count(w) > MOST_DEPTH * w->shape.dims[columns])
        return false;
    if (!varies_along(m->weights.scale, &w->shape, columns) ||
        !varies_along(m->weights.centered.zero, &w->shape, columns))
        return false;
    return match_dequantized(n->in[0], &m->x) && can_follow_the_sum(n, m->x.scale) &&
           (!m->x.centered.zero || value_count(m->x.centered.zero) == 1) &&
           (is_matmul || zero_is_byte(&m->x.centered));
}

static value *centered_integers(rewrite *r, const centered_bytes *c) {
    value *wide = converted(r->to, rewrite_get(r, c->bytes), I32);
    if (!c->zero) return wide;
    const value *zero = converts_bytes(c->zero) ? c->zero->producer->in[0] : c->zero;
    return OP(r->to, &op_subtract, wide, converted(r->to, rewrite_get(r, zero), I32));
}

static bool visit(rewrite *r, const node *n) {
    graph *g = r->to;
    match m;
    if (!match_product_of(n, &m)) return false;
    const bool grouped = n->op == &op_group_convolution;
    value *x = centered_integers(r, &m.x.centered);
    value *weights = centered_integers(r, &m.weights.centered);
    if (grouped) weights = pass_reshape(g, weights, &n->in[1]->shape);
    value *sums =
        graph_add_named(g, n->op, n->name, VALUES(x, weights),
                        n->op == &op_matmul ? ATTRS(A_BOOL("transpose_b", m.transposed)) : n->attrs)
            ->out[0];
    const shape along = {.rank = n->op == &op_matmul ? 1 : n->in[1]->shape.rank - 1 - grouped,
                         .dims = {UNKNOWN, 1, 1, 1}};
    value *scale = OP(g, &op_multiply, pass_reshape(g, rewrite_get(r, m.x.scale), &along),
                      pass_reshape(g, rewrite_get(r, m.weights.scale), &along));
    return rewrite_set(r, n->out[0], OP(g, &op_multiply, converted(g, sums, F32), scale));
}

static bool wants(const node *n) {
    match m;
    return match_product_of(n, &m);
}

const pass_def pass_dequantized_products = {.wants = wants, .visit = visit};
