/* Algebra on single nodes and short chains: identities, small powers, bounds, conversions, and
 * constant scales and shifts. Rules that move a last digit are held back where that digit could
 * tip a rounding, a comparison or a size. */
#include <math.h>

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/math.h"
#include "ops/window.h"
#include "passes/match.h"
#include "passes/pass.h"

/* Whether all the elements of a constant in memory are one number. */
static bool is_uniform(const value *v, double x) {
    if (!v->data || !value_count(v)) return false;
    for (size_t i = 0, count = value_count(v); i < count; i++)
        if (element_get_real(v->type, v->data, i) != x) return false;
    return true;
}

static value *without_identity(const op_def *op, value *a, value *b) {
    const bool sum = op == &op_add || op == &op_subtract;
    if (!sum && op != &op_multiply && op != &op_divide && op != &op_power) return NULL;
    return is_uniform(b, sum ? 0 : 1) && keeps_shape(a, b) ? a : NULL;
}

static value *small_power(graph *g, value *x, double exponent) {
    if (exponent == 2) return OP(g, &op_multiply, x, x);
    if (exponent == 3) return OP(g, &op_multiply, OP(g, &op_multiply, x, x), x);
    if (!type_is_real(x->type) || (fabs(exponent) != 0.5 && exponent != -1)) return NULL;
    if (exponent != -1) x = OP(g, &op_sqrt, x);
    return exponent > 0 ? x : OP(g, &op_divide, graph_add_scalar(g, x->type, 1), x);
}

/* Merges with a Clamp or Relu before it, if `merge`. */
static value *clamped(graph *g, value *x, double low, double high, bool merge) {
    map_kernel k;
    if (merge && elementwise_kernel(x->producer, &k) && k.function == MAP_CLAMP &&
        k.alpha <= high && k.beta >= low && k.alpha <= k.beta && low <= high) {
        low = fmax(low, k.alpha);
        high = fmin(high, k.beta);
        x = x->producer->in[0];
    }
    if (low == -INFINITY && high == INFINITY) return x;
    if (low == 0 && high == INFINITY) return OP(g, &op_relu, x);
    return OP_WITH(g, &op_clamp, ATTRS(A_REAL("min", low), A_REAL("max", high)), x);
}

/* Whether `wide` holds every value of `narrow`. */
static bool holds_all_of(element_type wide, element_type narrow) {
    const size_t bits = type_bits(narrow), room = type_bits(wide);
    if (narrow == BOOLEAN) return room >= 8 && wide != F8E8M0;
    if (wide == F32 || wide == F64) return bits <= room / 2;
    if (!type_is_integer(wide) || !type_is_integer(narrow)) return false;
    return bits < room && (type_in(wide, TYPES_SIGNED) || type_in(narrow, TYPES_UNSIGNED));
}

static value *simpler_conversion(graph *g, value *x, element_type to) {
    value *source = x;
    if (value_is_from(x, &op_convert) && holds_all_of(x->type, x->producer->in[0]->type))
        source = x->producer->in[0];
    if (source->type == to) return source;
    return source == x ? NULL : converted(g, source, to);
}

/* The other operand, if `v` is the result of `op` on a small constant. */
static value *applied_to(const value *v, const op_def *op, value **constant) {
    const node *n = v->producer;
    if (n->op != op) return NULL;
    const bool first = is_small_constant(n->in[0]);
    *constant = n->in[!first];
    return is_small_constant(*constant) ? n->in[first] : NULL;
}

/* `op` on two constants, unless the result is larger than both, overflows, underflows or cancels.
 */
static value *combined(graph *g, const op_def *op, value *a, value *b) {
    if (!keeps_shape(a, b) && !keeps_shape(b, a)) return NULL;
    value *c = as_constant(OP(g, op, a, b));
    if (!c->data || !value_is_constant(c)) return NULL;
    value *wide = value_count(a) == value_count(c) ? a : b;
    const void *before;
    graph_fail(g, value_fetch(wide, &before));
    for (size_t i = 0; g->status == OK && i < value_count(c); i++) {
        const double was = fabs(element_get_real(c->type, before, i));
        const double now = fabs(element_get_real(c->type, c->data, i));
        const bool cancels = op == &op_add && was > 16 && now < was / 16;
        if (!(now < 1e30) || cancels || (op != &op_add && was != 0 && now < 1e-30)) return NULL;
    }
    return c;
}

/* (x + a) + c, (x * a) * c and (x * a + b) * c. `depth` of the nodes before have no other reader.
 */
static value *shorter_chain(graph *g, const op_def *op, value *x, value *c, int depth) {
    value *a, *b, *inner = applied_to(x, op, &a);
    if (inner) return (c = combined(g, op, a, c)) ? OP(g, op, inner, c) : NULL;
    if (op != &op_multiply || depth < 2 || !(inner = applied_to(x, &op_add, &b)) ||
        !(inner = applied_to(inner, op, &a)))
        return NULL;
    a = combined(g, op, a, c);
    b = a ? combined(g, op, b, c) : NULL;
    return b ? OP(g, &op_add, OP(g, op, inner, a), b) : NULL;
}

static int sole_reader_depth(const value *v) {
    if (v->uses != 1) return 0;
    const node *n = v->producer;
    return n->in_count == 2 && n->in[value_is_constant(n->in[0])]->uses == 1 ? 2 : 1;
}

static value *simpler_binary(rewrite *r, const node *n) {
    graph *g = r->to;
    const op_def *op = n->op;
    const bool swap = (op->flags & OP_COMMUTATIVE) && value_is_constant(n->in[0]);
    if (!value_is_constant(n->in[!swap])) return NULL;
    value *x = rewrite_get(r, n->in[swap]), *c = rewrite_get(r, n->in[!swap]);
    if (without_identity(op, x, c)) return x;
    double number;
    const bool scalar = scalar_operand(n, !swap, &number) && !isnan(number);
    if (op == &op_power) return scalar ? small_power(g, x, number) : NULL;
    if (!type_is_real(x->type)) return NULL;
    const int depth = sole_reader_depth(n->in[swap]);
    if (op == &op_maximum) return scalar ? clamped(g, x, number, INFINITY, depth) : NULL;
    if (op == &op_minimum) return scalar ? clamped(g, x, -INFINITY, number, depth) : NULL;
    if (!is_small_constant(c) || x->type != F32) return NULL;

    const bool delicate = ((const bool *)r->context)[n->out[0]->id];
    const bool exact_inverse = scalar && fabs(frexp(number, &(int){0})) == 0.5;
    if (op == &op_divide) {
        if (delicate && !exact_inverse) return NULL;
        if (!(c = combined(g, op, graph_add_scalar(g, F32, 1), c))) return NULL;
        op = &op_multiply;
    } else if (op == &op_subtract) {
        c = as_constant(OP(g, &op_negative, c));
        op = &op_add;
    }
    value *shorter = depth && !delicate ? shorter_chain(g, op, x, c, depth) : NULL;
    return shorter || n->op != &op_divide ? shorter : OP(g, op, x, c);
}

static bool is_arithmetic(const op_def *op) {
    return op == &op_add || op == &op_subtract || op == &op_multiply || op == &op_divide ||
           op == &op_power || op == &op_minimum || op == &op_maximum;
}

static bool simplify_node(rewrite *r, const node *n) {
    value *y = NULL;
    if (n->op == &op_convert)
        y = simpler_conversion(r->to, rewrite_get(r, n->in[0]), n->out[0]->type);
    else if (is_arithmetic(n->op))
        y = simpler_binary(r, n);
    return y && rewrite_set(r, n->out[0], y);
}

static bool may_simplify(const node *n) {
    if (is_arithmetic(n->op)) return value_is_constant(n->in[0]) || value_is_constant(n->in[1]);
    return n->op == &op_convert;
}

/* Whether the least change in an input can change the result by a whole step. It may in a body. */
static bool has_steps(const node *n) {
    const op_def *op = n->op;
    return op == &op_floor || op == &op_ceiling || op == &op_round || op == &op_sign ||
           op == &op_mod || op == &op_floor_mod || op == &op_fake_quantize ||
           op == &op_fake_convert || op == &op_if || op == &op_loop ||
           !type_is_real(n->out[0]->type);
}

/* Whether exact inputs tend to give an exact result, as they do not in a layer with weights. */
static bool keeps_exactness(const node *n) {
    const op_def *op = n->op;
    return op->flags & (OP_ELEMENTWISE | OP_VIEW) || op->moved_inputs ||
           node_attr(n, "keep_dims") || op == &op_cum_sum || op == &op_top_k || op == &op_max_pool;
}

/* What reads the outputs of a body is not known here. */
static void mark_delicate(const graph *g, bool is_body, bool *delicate) {
    for (size_t i = 0; i < g->output_count; i++) delicate[g->outputs[i].value->id] = is_body;
    for (size_t id = g->node_count; id--;) {
        const node *n = g->nodes[id];
        if (!n->live || (n->op->flags & OP_SHAPE_ONLY)) continue;
        const bool passes = keeps_exactness(n);
        bool all = has_steps(n) || (n->op->flags & OP_DYNAMIC);
        for (size_t i = 0; passes && i < n->out_count; i++) all |= delicate[n->out[i]->id];
        for (size_t i = 0; i < n->in_count; i++)
            delicate[n->in[i]->id] |= all || input_in(i, n->op->shape_inputs);
    }
}

static ov_status_e simplify(graph **g, pass_context *context) {
    bool *delicate = mem_zalloc((*g)->value_count, sizeof *delicate);
    if (!delicate) return fail_no_memory();
    mark_delicate(*g, context->depth > 1, delicate);
    const ov_status_e status = graph_apply(g, simplify_node, delicate);
    mem_free(delicate);
    return status;
}

const pass_def pass_simplify = {.wants = may_simplify, .run = simplify};
