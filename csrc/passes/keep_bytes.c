/* Keeps quantised values as bytes between the products that make and read them: pools, pads and
 * moves them before they are dequantised, and drops a quantisation that only undoes that. */
#include <string.h>

#include "graph/attr_set.h"
#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/window.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

static bool pools_values(const node *n) {
    return n->op == &op_max_pool && !n->out[1]->uses && n->in[0]->shape.rank != UNKNOWN;
}

static value *pool_bytes(graph *g, const node *n, value *bytes) {
    attr_set attrs = {0};
    for (const attr *a = n->attrs; a->name; a++)
        if (attr_find(op_integer_max_pool.attrs, a->name)) attr_set_put(&attrs, ATTRS(*a));
    const int spatial = n->in[0]->shape.rank - 2;
    value *x = move_channels(g, bytes, spatial, true);
    const node *pool = graph_add_named(g, &op_integer_max_pool, n->name, VALUES(x), attrs.items);
    return move_channels(g, pool->out[0], spatial, false);
}

static int64_t setting(const node *n, const char *name, size_t axis, int64_t otherwise) {
    const attr *list = node_attr(n, name);
    return axis < list->count ? list->ints[axis] : otherwise;
}

/* The largest of no reals is not one of the levels. */
static bool may_have_empty_windows(const node *n) {
    const attr *kernel = node_attr(n, "kernel");
    const bool rounds_up = strcmp(attr_text(n, "rounding_type"), "ceil") == 0;
    for (size_t i = 0; i < kernel->count; i++) {
        const int64_t overhang = rounds_up ? setting(n, "strides", i, 1) - 1 : 0;
        if (setting(n, "dilations", i, 1) != 1 ||
            setting(n, "pads_begin", i, 0) >= kernel->ints[i] ||
            setting(n, "pads_end", i, 0) >= kernel->ints[i] - overhang)
            return true;
    }
    return false;
}

/* Attention reads reals through their moves at no cost, so other moves stay where they are. */
static bool moves_towards_bytes(const node *n) {
    const node *next = n->out[0]->consumer;
    return ((n->op->flags & OP_VIEW) || n->op == &op_transpose) && next &&
           (next->op == &op_divide || (next->op == &op_matmul && next->in[1]->shape.rank == 2));
}

/* `n` on the bytes of its first input, or NULL. */
static value *on_bytes(rewrite *r, const node *n, const byte_levels *x) {
    graph *g = r->to;
    if (pools_values(n)) return may_have_empty_windows(n) ? NULL : pool_bytes(g, n, x->bytes);
    value *in[4] = {x->bytes};
    size_t count = n->in_count;
    double fill = 0;
    if (n->op == &op_pad ? count > 3 && !(value_as_real(n->in[3], &fill) && fill == 0)
                         : !moves_towards_bytes(n) || count > COUNT_OF(in))
        return NULL;
    for (size_t i = 1; i < count; i++) in[i] = rewrite_get(r, n->in[i]);
    if (n->op == &op_pad) {
        in[3] = graph_add_scalar(g, x->bytes->type, x->zero);
        count = 4;
    }
    return repeated_on(g, n, in, count);
}

static bool drop_round_trip(rewrite *r, const node *n) {
    rounded_reals q;
    byte_levels x;
    double divisor, zero = 0;
    return match_rounded_reals(n->out[0], &q) && match_levels(rewrite_get(r, q.x), &x) &&
           q.divisor && value_as_real(q.divisor, &divisor) &&
           (!q.zero || value_as_real(q.zero, &zero)) && divisor == x.scale && zero == x.zero &&
           x.bytes->type == n->out[0]->type && rewrite_set(r, n->out[0], x.bytes);
}

/* The scale of `v`, if that has one for each channel of bytes that `n` pads along other axes. */
static value *scale_across_padding(graph *g, const node *n, const value *v, byte_levels *x) {
    value *scale = v->producer->in[1];
    const int rank = v->shape.rank;
    if (n->op != &op_pad || rank == UNKNOWN || !value_is_constant(scale) ||
        !keeps_shape(v->producer->in[0], scale) || !match_levels(v->producer->in[0], x))
        return NULL;
    for (int axis = rank - scale->shape.rank; axis < rank; axis++) {
        int64_t amount;
        for (size_t side = 1; shape_dim(&scale->shape, axis - rank) != 1 && side <= 2; side++)
            if (!value_int_at(n->in[side], (size_t)axis, &amount) || amount) return NULL;
    }
    return x->scale == 1 && has_ordinary_scales(g, scale) ? scale : NULL;
}

static bool visit(rewrite *r, const node *n) {
    if (!n->in_count || n->out[0]->data) return false;
    if (n->op == &op_convert) return drop_round_trip(r, n);
    value *input = rewrite_get(r, n->in[0]);
    if (pools_values(n) && type_is_byte(input->type))
        return rewrite_set(r, n->out[0], pool_bytes(r->to, n, input));
    byte_levels x;
    if (!value_is_from(input, &op_multiply)) return false;
    value *scale = scale_across_padding(r->to, n, input, &x);
    if ((!scale && !match_levels(input, &x)) || value_is_constant(x.bytes)) return false;
    value *bytes = on_bytes(r, n, &x);
    if (!bytes) return false;
    graph *g = r->to;
    value *centered =
        OP(g, &op_subtract, converted(g, bytes, F32), graph_add_scalar(g, F32, x.zero));
    return rewrite_set(
        r, n->out[0],
        OP(g, &op_multiply, centered, scale ? scale : graph_add_scalar(g, F32, x.scale)));
}

static bool reads_bytes(const node *n) {
    return (n->op == &op_convert || n->op == &op_max_pool) && type_is_byte(n->in[0]->type) &&
           !value_is_constant(n->in[0]);
}

const pass_def pass_keep_bytes = {.wants = reads_bytes, .visit = visit};
