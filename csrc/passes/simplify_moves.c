/* Drops the data movement that changes nothing, and shortens chains of reshapes. None of these
 * would cost time when it runs, but each would hide a pattern from later passes. */
#include "ops/int_list.h"
#include "ops/movement.h"
#include "passes/pass.h"

/* Whether every element of a short list of integers is known to lie in least..most. */
static bool all_within(const value *v, int64_t least, int64_t most) {
    if (!v->data) return false;
    for (size_t i = 0, count = value_count(v); i < count; i++) {
        int64_t x;
        if (!value_int_at(v, i, &x) || x < least || x > most) return false;
    }
    return true;
}

static bool keeps_static_shape(const node *n) {
    return shape_is_static(&n->in[0]->shape) && shape_equal(&n->in[0]->shape, &n->out[0]->shape);
}

static bool is_reshape(const node *n) {
    return n->op == &op_reshape || n->op == &op_squeeze || n->op == &op_unsqueeze;
}

static bool changes_nothing(const node *n) {
    const op_def *op = n->op;
    if (op == &op_identity || (op == &op_concat && n->in_count == 1)) return true;
    if (op == &op_split) return n->out_count == 1;
    if (op == &op_pad) return all_within(n->in[1], 0, 0) && all_within(n->in[2], 0, 0);
    if (op == &op_slice)
        return all_within(n->in[3], 1, 1) &&
               (keeps_static_shape(n) ||
                (all_within(n->in[1], 0, 0) && all_within(n->in[2], MAX_ELEMENTS, INT64_MAX)));
    if (op == &op_tile && all_within(n->in[1], 1, 1))
        return (int64_t)value_count(n->in[1]) <= n->in[0]->shape.rank;
    return (is_reshape(n) || broadcast_aligns_last_axes(n)) && keeps_static_shape(n);
}

/* Whether a reshape of a reshape can name its result without the shape between them. */
static bool skips_reshape(const node *n) {
    if (!is_reshape(n) || !is_reshape(n->in[0]->producer)) return false;
    if (shape_is_static(&n->out[0]->shape)) return true;
    if (n->op != &op_reshape) return false;
    int_list dims;
    if (!attr_bool(n, "special_zero")) return true;
    if (int_list_read(n->in[1], "shape", &dims) != OK || !int_list_is_known(&dims)) return false;
    for (int i = 0; i < dims.count; i++)
        if (dims.at[i] == 0) return false;
    return true;
}

static bool is_empty_part(const node *n, size_t index) {
    const int64_t axis = attr_int(n, "axis");
    return axis >= -MAX_RANK && axis < MAX_RANK && shape_dim(&n->in[index]->shape, (int)axis) == 0;
}

static size_t count_empty_parts(const node *n) {
    size_t count = 0;
    for (size_t i = 0; n->op == &op_concat && i < n->in_count; i++) count += is_empty_part(n, i);
    return count < n->in_count ? count : 0;
}

static bool wants(const node *n) {
    return changes_nothing(n) || skips_reshape(n) || count_empty_parts(n);
}

static value *reshape_directly(rewrite *r, const node *n) {
    value *x = rewrite_get(r, n->in[0]);
    if (is_reshape(x->producer)) x = x->producer->in[0];
    const shape *y = &n->out[0]->shape;
    if (!shape_is_static(y)) return OP(r->to, &op_reshape, x, rewrite_get(r, n->in[1]));
    return pass_reshape(r->to, x, y);
}

static value *concat_filled_parts(rewrite *r, const node *n) {
    value **parts = (value **)graph_alloc(r->to, n->in_count, sizeof(void *));
    if (!parts) return graph_fail(r->to, OK);
    size_t count = 0;
    for (size_t i = 0; i < n->in_count; i++)
        if (!is_empty_part(n, i)) parts[count++] = rewrite_get(r, n->in[i]);
    return count == 1 ? parts[0] : repeated_on(r->to, n, parts, count);
}

static bool simplify(rewrite *r, const node *n) {
    if (changes_nothing(n)) return rewrite_set(r, n->out[0], rewrite_get(r, n->in[0]));
    if (skips_reshape(n)) return rewrite_set(r, n->out[0], reshape_directly(r, n));
    return count_empty_parts(n) && rewrite_set(r, n->out[0], concat_filled_parts(r, n));
}

const pass_def pass_simplify_moves = {.wants = wants, .visit = simplify};
