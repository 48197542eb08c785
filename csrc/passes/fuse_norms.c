/* Finds layer norms over any axes, RMS norms and softmaxes that an exporter spelled out. Where the
 * statistics are reshaped on their way, only static shapes can show that they line up again, so the
 * pass runs for each plan too. */
#include "ops/axes.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/layer_norm.h"
#include "passes/match.h"
#include "passes/pass.h"

enum { MOST_STEPS = 8 };

/* What the reductions of one pattern have in common. */
typedef struct statistics {
    const value *x;
    const value *axes_value; /* NULL before the first */
    axis_set axes;
    bool reshaped; /* a statistic has left the shape that keep_dims gives */
} statistics;

static bool keeps_order(const node *n) {
    if (n->op->flags & OP_VIEW) return true;
    return n->op == &op_broadcast && shape_is_static(&n->in[0]->shape) &&
           shape_is_static(&n->out[0]->shape) && value_count(n->in[0]) == value_count(n->out[0]);
}

/* match_affine, also looking through changes of shape. */
static affine_form peel(statistics *s, const value *v) {
    affine_form f = match_affine(v, s->x);
    for (int i = 0; i < MOST_STEPS && f.base != s->x && keeps_order(f.base->producer); i++) {
        const affine_form inner = match_affine(f.base->producer->in[0], s->x);
        f = (affine_form){inner.base, f.scale * inner.scale, f.scale * inner.shift + f.shift};
        s->reshaped = true;
    }
    return f;
}

/* The node that `v` comes from, if nothing but shapes changes on the way. */
static const node *source_of(statistics *s, const value *v, const op_def *op) {
    const affine_form f = peel(s, v);
    return f.scale == 1 && f.shift == 0 && value_is_from(f.base, op) ? f.base->producer : NULL;
}

static bool reduces_same_axes(statistics *s, const node *n) {
    axis_set axes;
    bool known;
    if (!n || !n->in[1]->data || axes_read(n->in[1], n->in[0]->shape.rank, &axes, &known) != OK ||
        !known || !axes || (s->axes_value && axes != s->axes))
        return false;
    s->axes_value = n->in[1];
    s->axes = axes;
    s->reshaped |= !attr_bool(n, "keep_dims");
    return true;
}

/* What `f` is the mean of, its shift aside; or NULL. */
static const value *averaged(statistics *s, affine_form f) {
    const node *n = f.base->producer;
    if ((n->op != &op_reduce_mean && n->op != &op_reduce_sum) || !reduces_same_axes(s, n))
        return NULL;
    const shape *of = &n->in[0]->shape;
    for (int axis = 0; n->op == &op_reduce_sum && axis < of->rank; axis++) {
        if (!axis_in(axis, s->axes)) continue;
        if (of->dims[axis] == UNKNOWN) return NULL;
        f.scale *= (double)of->dims[axis];
    }
    return nearly_equal(f.scale, 1) ? n->in[0] : NULL;
}

static bool is_mean(statistics *s, const value *v) {
    const affine_form f = peel(s, v);
    return f.shift == 0 && averaged(s, f) == s->x;
}

/* Whether a statistic that has been matched broadcasts back onto the elements that it came from. */
static bool lines_up(const statistics *s, const value *v) {
    if (!s->reshaped) return true;
    const shape *x = &s->x->shape;
    if (!shape_is_static(x) || v->shape.rank == UNKNOWN || v->shape.rank > x->rank) return false;
    for (int axis = 0; axis < x->rank; axis++) {
        const int own = axis - (x->rank - v->shape.rank);
        if ((own < 0 ? 1 : v->shape.dims[own]) != (axis_in(axis, s->axes) ? 1 : x->dims[axis]))
            return false;
    }
    return true;
}

/* A statistic from before it was spread over the whole shape of x. */
static const value *unspread(const statistics *s, const value *v) {
    const node *n = v->producer;
    const bool spread = n->op == &op_broadcast && n->in_count == 2 && attr_choice(n, "mode") != 3 &&
                        shape_is_static(&v->shape) && shape_equal(&v->shape, &s->x->shape);
    return spread ? n->in[0] : v;
}

static bool is_aligned_mean(statistics *s, const value *v) {
    v = unspread(s, v);
    return is_mean(s, v) && lines_up(s, v);
}

/* Whether `n` is `op` on x and its mean. */
static bool centers(statistics *s, const node *n, const op_def *op) {
    return n->op == op && n->in[0] == s->x && is_aligned_mean(s, n->in[1]);
}

static const value *square_root_of(const value *v) {
    const node *n = v ? v->producer : NULL;
    return n && n->op == &op_multiply && n->in[0] == n->in[1] ? n->in[0] : NULL;
}

/* E[(x - E[x])^2], or E[x^2] - E[x]^2, which may be held above zero. */
static bool is_variance(statistics *s, affine_form f) {
    if (f.scale == 1 && value_is_from(f.base, &op_relu)) {
        f = peel(s, f.base->producer->in[0]);
        if (f.shift != 0) return false;
    }
    const node *n = f.base->producer;
    if (f.scale == 1 && n->op == &op_subtract) {
        const affine_form squares = peel(s, n->in[0]);
        const node *square = source_of(s, n->in[1], &op_multiply);
        const value *mean = square ? square_root_of(square->out[0]) : NULL;
        return squares.shift == 0 && square_root_of(averaged(s, squares)) == s->x && mean &&
               is_mean(s, mean) && shape_equal(&n->in[0]->shape, &n->in[1]->shape);
    }
    const value *squares = averaged(s, f), *deviation = square_root_of(squares);
    if (deviation) return centers(s, deviation->producer, &op_subtract);
    return squares && centers(s, squares->producer, &op_squared_difference);
}

/* Whether a factor divides by sqrt(variance + epsilon), or by the root of the mean square. */
static bool is_deviation(statistics *s, struct factor f, bool centered, double *epsilon) {
    const value *statistic = unspread(s, f.value), *v = statistic;
    if (!f.divides) {
        const node *inverse = source_of(s, v, &op_divide);
        double one;
        if (!inverse || !scalar_operand(inverse, 0, &one) || one != 1) return false;
        v = inverse->in[1];
    }
    const node *root = source_of(s, v, &op_sqrt);
    if (!root) return false;
    const affine_form spread = peel(s, root->in[0]);
    *epsilon = spread.shift;
    return (centered ? is_variance(s, spread) : square_root_of(averaged(s, spread)) == s->x) &&
           lines_up(s, statistic);
}

/* `y` times the factors of `p` but two. */
static value *times_the_rest(rewrite *r, value *y, const product_form *p, size_t one,
                             size_t other) {
    for (size_t i = 0; i < p->count; i++)
        if (i != one && i != other)
            y = OP(r->to, p->factors[i].divides ? &op_divide : &op_multiply, y,
                   rewrite_get(r, p->factors[i].value));
    return scaled_by(r->to, y, p->coefficient);
}

static value *standardized(rewrite *r, const statistics *s, double epsilon) {
    return OP_WITH(r->to, &op_mvn, ATTRS(A_REAL("eps", epsilon)), rewrite_get(r, s->x),
                   rewrite_get(r, s->axes_value));
}

static value *fuse_softmax(rewrite *r, const value *powers, struct factor sum) {
    if (!sum.divides || !value_is_from(powers, &op_exp)) return NULL;
    const node *shifted = powers->producer->in[0]->producer;
    if (shifted->op != &op_subtract) return NULL;
    statistics s = {.x = shifted->in[0]};
    const value *peak = unspread(&s, shifted->in[1]), *total = unspread(&s, sum.value);
    const node *largest = source_of(&s, peak, &op_reduce_max);
    const node *summed = source_of(&s, total, &op_reduce_sum);
    if (!reduces_same_axes(&s, largest) || !reduces_same_axes(&s, summed) ||
        largest->in[0] != s.x || summed->in[0] != powers || __builtin_popcount(s.axes) != 1 ||
        !lines_up(&s, peak) || !lines_up(&s, total))
        return NULL;
    return OP_WITH(r->to, &op_softmax, ATTRS(A_INT("axis", __builtin_ctz(s.axes))),
                   rewrite_get(r, s.x));
}

/* What a value and one more factor of a product make together, or NULL. */
static value *fuse_pair(rewrite *r, const value *v, struct factor other) {
    double epsilon;
    if (value_is_from(v, &op_subtract)) {
        statistics s = {.x = v->producer->in[0]};
        if (centers(&s, v->producer, &op_subtract) && is_deviation(&s, other, true, &epsilon))
            return standardized(r, &s, epsilon);
    }
    statistics s = {.x = v};
    if (is_deviation(&s, other, false, &epsilon) && layer_norm_fits(v, s.axes))
        return layer_norm_plain(r->to, rewrite_get(r, v), epsilon, false);
    return fuse_softmax(r, v, other);
}

static value *fuse_product(rewrite *r, const node *n) {
    product_form p;
    if (!match_product(n, &p)) return NULL;
    for (size_t i = 0; i < p.count; i++)
        for (size_t j = 0; !p.factors[i].divides && j < p.count; j++) {
            value *y = i == j ? NULL : fuse_pair(r, p.factors[i].value, p.factors[j]);
            if (y) return times_the_rest(r, y, &p, i, j);
        }
    return NULL;
}

/* x * gain + (shift - mean * gain), as TensorFlow writes it. */
static value *fuse_distributed(rewrite *r, const node *scaled, const node *offset) {
    if (scaled->op != &op_multiply || offset->op != &op_subtract ||
        !value_is_from(offset->in[1], &op_multiply))
        return NULL;
    const node *scaled_mean = offset->in[1]->producer;
    for (size_t way = 0; way < 4; way++) {
        const value *gain = scaled->in[way % 2];
        statistics s = {.x = scaled->in[!(way % 2)]};
        product_form p;
        if (scaled_mean->in[way / 2] != gain || !is_aligned_mean(&s, scaled_mean->in[!(way / 2)]) ||
            !match_product(gain->producer, &p))
            continue;
        for (size_t i = 0; i < p.count; i++) {
            double epsilon;
            statistics tried = s;
            if (!is_deviation(&tried, p.factors[i], true, &epsilon)) continue;
            value *y = times_the_rest(r, standardized(r, &s, epsilon), &p, i, i);
            return OP(r->to, &op_add, y, rewrite_get(r, offset->in[0]));
        }
    }
    return NULL;
}

static bool fuse_norm(rewrite *r, const node *n) {
    value *y = fuse_product(r, n);
    for (size_t i = 0; !y && n->op == &op_add && n->out[0]->type == F32 && i < 2; i++)
        y = fuse_distributed(r, n->in[i]->producer, n->in[!i]->producer);
    return y && rewrite_set(r, n->out[0], y);
}

static bool sums_squares_or_powers(const node *n) {
    if (n->op != &op_reduce_mean && n->op != &op_reduce_sum) return false;
    const value *x = n->in[0];
    return square_root_of(x) || value_is_from(x, &op_squared_difference) ||
           value_is_from(x, &op_exp);
}

const pass_def pass_fuse_norms = {.wants = sums_squares_or_powers, .visit = fuse_norm};
