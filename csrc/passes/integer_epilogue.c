/* Takes what follows an integer product into its store, a node at a time: offsets, conversion,
 * scales, bias, rounding to levels, residual, activation, factors and quantisation, in that order.
 */
#include "graph/attr_set.h"
#include "ops/activation.h"
#include "ops/math.h"
#include "ops/quantized.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

static bool is_integer_product(const node *n) {
    return n->op == &op_integer_dense || n->op == &op_integer_convolution;
}

typedef struct product {
    const node *node;
    value *in[INTEGER_INPUTS];
    attr_set attrs;
} product;

static bool lacks(const product *p, size_t input) {
    return shape_equal(&p->in[input]->shape, &SHAPE(0));
}

static bool is_by_column(const product *p, const value *v, bool may_be_single) {
    const int64_t columns = attr_int(p->node, "columns");
    if (!shape_is_static(&v->shape) ||
        v->shape.rank > (p->node->out[0]->shape.rank == UNKNOWN ? 1 : p->node->out[0]->shape.rank))
        return false;
    return (may_be_single && value_count(v) == 1) ||
           ((int64_t)value_count(v) == columns && shape_dim(&v->shape, -1) == columns);
}

static bool take(graph *g, product *p, size_t input, value *v) {
    p->in[input] = pass_reshape(g, v, &SHAPE((int64_t)value_count(v)));
    return true;
}

static bool take_residual(product *p, value *v) {
    const shape *y = &p->node->out[0]->shape;
    if (value_is_constant(v) || !shape_is_static(y) || !shape_equal(y, &v->shape)) return false;
    byte_levels levels;
    const bool is_bytes = match_levels(v, &levels) && !value_is_constant(levels.bytes);
    p->in[INTEGER_RESIDUAL] = is_bytes ? levels.bytes : v;
    if (is_bytes)
        attr_set_put(&p->attrs, ATTRS(A_REAL("residual_scale", levels.scale),
                                      A_REAL("residual_zero", levels.zero)));
    return true;
}

static bool take_addend(graph *g, product *p, value *v) {
    const value *y = p->node->out[0];
    if (y->type == I32)
        return lacks(p, INTEGER_OFFSETS) && is_by_column(p, v, false) &&
               take(g, p, INTEGER_OFFSETS, v);
    if (!lacks(p, INTEGER_RESIDUAL)) return false;
    if (value_is_constant(v))
        return lacks(p, INTEGER_BIAS) && is_by_column(p, v, false) && take(g, p, INTEGER_BIAS, v);
    return take_residual(p, v);
}

static bool take_factors(rewrite *r, const node *n, size_t side, product *p) {
    return n->op == &op_multiply && is_by_column(p, n->in[!side], false) &&
           has_ordinary_scales(r->to, n->in[!side]) &&
           take(r->to, p, INTEGER_FACTORS, rewrite_get(r, n->in[!side]));
}

/* Whether `n`, whose input `side` is the product, could be taken in. */
static bool absorb(rewrite *r, const node *n, size_t side, product *p) {
    graph *g = r->to;
    const element_type type = p->node->out[0]->type;
    double number, zero;
    activation f;
    if (type_is_byte(type)) return false;
    if (n->op == &op_quantize && side == 0 && value_as_real(n->in[1], &number) &&
        value_as_real(n->in[2], &zero) && levels_are_ordinary(n->out[0]->type, number, zero)) {
        attr_set_put(&p->attrs,
                     ATTRS(A_TYPE("output_type", n->out[0]->type), A_REAL("output_divisor", number),
                           A_REAL("output_zero", zero)));
        return true;
    }
    if (!lacks(p, INTEGER_FACTORS)) return false;
    if (attr_activation(p->node).kind != ACTIVATION_NONE) return take_factors(r, n, side, p);
    if (n->op == &op_add) return take_addend(g, p, rewrite_get(r, n->in[!side]));
    if (type == I32) {
        attr_set_put(&p->attrs, ATTRS(A_TYPE("output_type", F32)));
        return n->op == &op_convert && n->out[0]->type == F32 &&
               take(g, p, INTEGER_SCALES, graph_add_data(g, F32, &SHAPE(1), &(float){1}));
    }
    if (side == 0 && activation_of_node(n, &f)) {
        attr_set_put(&p->attrs, ATTRS(A_ACTIVATION(f.kind, f.alpha, f.beta)));
        return true;
    }
    const bool unscaled = value_as_real(p->in[INTEGER_SCALES], &number) && number == 1 &&
                          lacks(p, INTEGER_BIAS) && lacks(p, INTEGER_RESIDUAL);
    if (!unscaled) return take_factors(r, n, side, p);
    return n->op == &op_multiply && is_by_column(p, n->in[!side], true) &&
           take(g, p, INTEGER_SCALES, rewrite_get(r, n->in[!side]));
}

/* Whether `levels` are the quantised result of the product, and their sum with `other` could be
 * taken in. */
static bool absorb_sum(product *p, const byte_levels *levels, value *other) {
    if (attr_activation(p->node).kind != ACTIVATION_NONE || !lacks(p, INTEGER_RESIDUAL) ||
        !lacks(p, INTEGER_FACTORS) || attr_real(p->node, "output_zero") != levels->zero)
        return false;
    attr_set_put(&p->attrs,
                 ATTRS(A_TYPE("output_type", F32), A_REAL("level_step", levels->scale),
                       A_REAL("level_divisor", attr_real(p->node, "output_divisor")),
                       A_REAL("level_zero", levels->zero + unsigning_flip(levels->bytes->type))));
    return take_residual(p, other);
}

/* Whether `v` and each value before it, back to `source`, have one reader. */
static bool is_read_once(const value *v, const value *source) {
    while (v != source && v->uses == 1) v = v->producer->in[0];
    return v->uses == 1;
}

static bool visit(rewrite *r, const node *n) {
    for (size_t side = min_size(n->in_count, 2); side--;) {
        byte_levels levels;
        const bool adds_levels = n->op == &op_add && match_levels(n->in[side], &levels);
        const value *source = adds_levels ? levels.bytes : n->in[side];
        if (!is_read_once(n->in[side], source) || value_is_constant(source)) continue;
        product p = {.node = rewrite_get(r, source)->producer};
        if (!is_integer_product(p.node)) continue;
        for (size_t i = 0; i < INTEGER_INPUTS; i++) p.in[i] = p.node->in[i];
        p.attrs = attr_set_of(p.node);
        if (adds_levels ? absorb_sum(&p, &levels, rewrite_get(r, n->in[!side]))
                        : absorb(r, n, side, &p))
            return rewrite_set(r, n->out[0],
                               graph_add_named(r->to, p.node->op, p.node->name, p.in,
                                               INTEGER_INPUTS, p.attrs.items)
                                   ->out[0]);
    }
    return false;
}

const pass_def pass_integer_epilogue = {.wants = is_integer_product, .visit = visit};
