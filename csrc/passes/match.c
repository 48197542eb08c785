#include "passes/match.h"

#include <math.h>

#include "graph/step.h"
#include "ops/math.h"

enum { MOST_DEPTH = 6 };

bool nearly_equal(double a, double b) { return fabs(a - b) <= 2e-6 * fabs(b); }

bool keeps_shape(const value *x, const value *operand) {
    const shape *s = &operand->shape;
    if (s->rank == UNKNOWN || (s->rank && s->rank > x->shape.rank)) return false;
    for (int axis = 1; axis <= s->rank; axis++) {
        const int64_t dim = shape_dim(s, -axis);
        if (dim != 1 && (dim == UNKNOWN || dim != shape_dim(&x->shape, -axis))) return false;
    }
    return true;
}

bool scalar_operand(const node *n, size_t index, double *out) {
    return value_as_real(n->in[index], out) && keeps_shape(n->in[!index], n->in[index]);
}

/* Takes the last operation off the base. */
static bool peel_affine(affine_form *f) {
    const node *n = f->base->producer;
    if (n->op == &op_negative) {
        *f = (affine_form){n->in[0], -f->scale, f->shift};
        return true;
    }
    const bool sum = n->op == &op_add || n->op == &op_subtract;
    if (!sum && n->op != &op_multiply && n->op != &op_divide) return false;
    double c;
    const bool first = !scalar_operand(n, 1, &c);
    if (first && (n->op == &op_divide || !scalar_operand(n, 0, &c))) return false;
    if (sum)
        f->shift += f->scale * (n->op == &op_subtract && !first ? -c : c);
    else
        f->scale *= n->op == &op_divide ? 1 / c : c;
    if (n->op == &op_subtract && first) f->scale = -f->scale;
    f->base = n->in[first];
    return true;
}

affine_form match_affine(const value *v, const value *stop) {
    affine_form f = {v, 1, 0};
    for (int depth = 0; depth < MOST_DEPTH && f.base != stop && peel_affine(&f);) depth++;
    return f;
}

static bool is_product(const node *n) {
    return (n->op == &op_multiply || n->op == &op_divide) && n->out[0]->type == F32;
}

static bool add_factors(const node *n, bool inverted, int depth, product_form *p) {
    for (size_t i = 0; i < 2; i++) {
        const value *v = n->in[i];
        const bool divides = inverted != (i == 1 && n->op == &op_divide);
        double c;
        if (scalar_operand(n, i, &c)) {
            p->coefficient *= divides ? 1 / c : c;
        } else if (v->uses == 1 && depth < MOST_DEPTH && is_product(v->producer)) {
            if (!add_factors(v->producer, divides, depth + 1, p)) return false;
        } else {
            if (p->count == MOST_FACTORS) return false;
            p->factors[p->count++] = (struct factor){v, divides};
        }
    }
    return true;
}

bool match_product(const node *n, product_form *out) {
    *out = (product_form){.coefficient = 1};
    return is_product(n) && add_factors(n, false, 0, out) && isnormal((float)out->coefficient);
}

value *scaled_by(graph *g, value *x, double factor) {
    if (nearly_equal(factor, 1)) return x;
    return OP(g, &op_multiply, x, graph_add_scalar(g, x->type, factor));
}

value *as_constant(value *v) {
    const node *n = v->producer;
    graph *g = n->graph;
    const void *in[MAX_RANK];
    if (g->status != OK || value_is_constant(v) || n->in_count > COUNT_OF(in) ||
        n->out_count != 1 || !node_is_foldable(n) || value_count(v) > MOST_FOLDED)
        return v;
    for (size_t i = 0; i < n->in_count; i++) {
        if (!is_small_constant(n->in[i])) return v;
        const ov_status_e status = value_fetch(n->in[i], &in[i]);
        if (status != OK) return graph_fail(g, status);
    }
    void *out;
    value *constant = graph_add_blank(g, v->type, &v->shape, &out);
    if (out) graph_fail(g, node_evaluate(n, in, &out, 1));
    return constant;
}
