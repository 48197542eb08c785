/* Finds activations that an exporter spelled out as x times a gate of x: Gelu in both forms, Swish,
 * HSwish and Mish. The gate's argument is read as a polynomial, so its grouping does not matter. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/math.h"
#include "passes/match.h"
#include "passes/pass.h"

enum { TERMS = 4, MOST_DEPTH = 5 };

typedef struct polynomial {
    double of[TERMS]; /* from the constant up */
} polynomial;

static bool multiply_polynomials(const polynomial *a, const polynomial *b, polynomial *out) {
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS; j++) {
            const double term = a->of[i] * b->of[j];
            if (i + j < TERMS)
                out->of[i + j] += term;
            else if (term != 0)
                return false;
        }
    return true;
}

static bool match_polynomial(const value *v, const value *x, int depth, polynomial *out) {
    const affine_form outer = match_affine(v, x);
    const node *n = outer.base->producer;
    *out = (polynomial){{0, outer.base == x}};
    if (outer.base != x) {
        polynomial a, b;
        if (depth == MOST_DEPTH || (n->op != &op_add && n->op != &op_multiply) ||
            !match_polynomial(n->in[0], x, depth + 1, &a) ||
            !match_polynomial(n->in[1], x, depth + 1, &b))
            return false;
        if (n->op == &op_multiply && !multiply_polynomials(&a, &b, out)) return false;
        for (int i = 0; n->op == &op_add && i < TERMS; i++) out->of[i] = a.of[i] + b.of[i];
    }
    for (int i = 0; i < TERMS; i++) out->of[i] *= outer.scale;
    out->of[0] += outer.shift;
    return true;
}

static bool has_terms(const polynomial *p, double constant, double linear, double cubic) {
    return nearly_equal(p->of[0], constant) && nearly_equal(p->of[1], linear) && p->of[2] == 0 &&
           nearly_equal(p->of[3], cubic);
}

/* Whether `p` is `factor` times the argument of the tanh in Gelu. */
static bool is_gelu_cubic(const polynomial *p, double factor) {
    const double linear = factor * M_2_SQRTPI * M_SQRT1_2;
    return has_terms(p, 0, linear, linear * 0.044715);
}

static value *gelu(graph *g, value *x, const char *mode) {
    return OP_WITH(g, &op_gelu, ATTRS(A_TEXT("approximation_mode", mode)), x);
}

/* The height of a gate that rises from 0 at x = -3 to its top at x = 3, or else 0. */
static double ramp_height(const node *gate, const map_kernel *k, const polynomial *p) {
    double slope, middle;
    if (k->function == MAP_HSIGMOID) return has_terms(p, 0, 1, 0);
    if (k->function == MAP_HARD_SIGMOID)
        return has_terms(p, 0, 1, 0) && value_as_real(gate->in[1], &slope) &&
               value_as_real(gate->in[2], &middle) && nearly_equal(slope, 1.0 / 6) && middle == 0.5;
    const bool ramp =
        k->function == MAP_CLAMP && k->alpha == 0 && k->beta > 0 && k->beta < INFINITY;
    return ramp && has_terms(p, k->beta / 2, k->beta / 6, 0) ? k->beta : 0;
}

/* x * gate as `*factor` times an activation of x, or NULL. */
static value *fuse_gate(rewrite *r, const value *old_x, const value *gate_value, double *factor) {
    graph *g = r->to;
    const affine_form gate = match_affine(gate_value, old_x);
    const node *n = gate.base->producer;
    map_kernel k;
    polynomial p;
    if (gate.base == old_x || !elementwise_kernel(n, &k) || k.from != old_x->type) return NULL;
    value *x = rewrite_get(r, old_x);
    *factor = gate.scale;
    const node *inner = n->in[0]->producer;
    if (k.function == MAP_TANH && gate.shift == 0 && inner->op == &op_soft_plus &&
        inner->in[0] == old_x)
        return OP(g, &op_mish, x);
    if (!match_polynomial(n->in[0], old_x, 0, &p)) return NULL;
    if (gate.shift != 0) {
        /* Both functions are odd, so 1 - f(-u) is 1 + f(u). */
        const double sign = gate.scale / gate.shift;
        *factor = 2 * gate.shift;
        if (!nearly_equal(fabs(sign), 1)) return NULL;
        if (k.function == MAP_ERF && has_terms(&p, 0, sign * M_SQRT1_2, 0))
            return gelu(g, x, "ERF");
        return k.function == MAP_TANH && is_gelu_cubic(&p, sign) ? gelu(g, x, "TANH") : NULL;
    }
    if (k.function == MAP_SIGMOID) {
        if (is_gelu_cubic(&p, 2)) return gelu(g, x, "TANH");
        if (!has_terms(&p, 0, p.of[1], 0)) return NULL;
        if (p.of[1] == 1) return OP(g, &op_swish, x);
        return OP(g, &op_swish, x, graph_add_scalar(g, x->type, p.of[1]));
    }
    *factor *= ramp_height(n, &k, &p);
    return *factor != 0 ? OP(g, &op_hswish, x) : NULL;
}

static bool fuse_activation(rewrite *r, const node *n) {
    product_form p;
    if (!match_product(n, &p) || p.count != 2 || p.factors[0].divides || p.factors[1].divides)
        return false;
    for (size_t i = 0; i < 2; i++) {
        double factor;
        value *y = fuse_gate(r, p.factors[i].value, p.factors[!i].value, &factor);
        if (y) return rewrite_set(r, n->out[0], scaled_by(r->to, y, factor * p.coefficient));
    }
    return false;
}

static bool may_be_gate(const node *n) {
    const op_def *op = n->op;
    if (op != &op_erf && op != &op_tanh && op != &op_sigmoid && op != &op_clamp &&
        op != &op_hard_sigmoid && op != &op_hsigmoid)
        return false;
    const node *next = n->out[0]->consumer;
    return next && (next->op->flags & OP_ELEMENTWISE);
}

const pass_def pass_fuse_activations = {.wants = may_be_gate, .visit = fuse_activation};
