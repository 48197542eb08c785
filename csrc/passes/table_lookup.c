/* One-hot rows times a constant matrix are a lookup in that matrix. What then happens to each
 * element of a small table's rows is done once, to the table. */
#include <math.h>

#include "ops/dense.h"
#include "ops/elementwise.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/pass.h"

/* Integers, each of which stands for a row with a 1 at that place, or else for a row of zeros. */
typedef struct one_hot {
    const value *indices;
    bool has_row_axis;    /* the indices end in an axis of length 1 */
    bool counts_from_end; /* a negative index does */
} one_hot;

static bool is_range(const value *v, int64_t depth) {
    if (!is_small_constant(v) || shape_dim(&v->shape, -1) != depth ||
        (int64_t)value_count(v) != depth)
        return false;
    const void *data;
    if (value_fetch(v, &data) != OK) return false;
    for (int64_t i = 0; i < depth; i++)
        if (element_get_int(v->type, data, (size_t)i) != i) return false;
    return true;
}

static bool match_one_hot(const value *v, int64_t depth, one_hot *out) {
    const node *n = v->producer->op == &op_convert ? v->producer->in[0]->producer : v->producer;
    if (shape_dim(&v->shape, -1) != depth) return false;
    if (n->op == &op_one_hot) {
        const int64_t axis = attr_int(n, "axis");
        double on, off;
        *out = (one_hot){n->in[0], false, attr_choice(n, "negative_indices_mode") == 1};
        return (axis == -1 || axis == v->shape.rank - 1) && value_as_real(n->in[2], &on) &&
               value_as_real(n->in[3], &off) && on == 1 && off == 0;
    }
    for (size_t side = 0; n->op == &op_equal && side < 2; side++) {
        const value *indices = n->in[side];
        *out = (one_hot){indices, true, false};
        if (shape_dim(&indices->shape, -1) == 1 && indices->shape.rank == v->shape.rank &&
            type_is_integer(indices->type) && is_range(n->in[!side], depth))
            return true;
    }
    return false;
}

static bool match_lookup(const node *n, one_hot *out) {
    if (n->op != &op_matmul || attr_bool(n, "transpose_a")) return false;
    const value *matrix = n->in[1];
    return value_is_constant(matrix) && matrix->type == F32 && matrix->shape.rank == 2 &&
           value_count(matrix) &&
           match_one_hot(n->in[0], matrix->shape.dims[attr_bool(n, "transpose_b")], out) &&
           (out->indices->type == I32 || out->indices->type == I64);
}

/* The matrix between two rows of zeros. NULL if it is not finite, since 0 times infinity is NaN. */
static value *padded_table(graph *g, const value *matrix, bool transposed) {
    const size_t depth = (size_t)matrix->shape.dims[transposed],
                 width = value_count(matrix) / depth;
    const void *data;
    void *blank;
    graph_fail(g, value_fetch(matrix, &data));
    value *table = graph_add_blank(g, F32, &SHAPE((int64_t)depth + 2, (int64_t)width), &blank);
    for (size_t i = 0; blank && i < depth; i++)
        for (size_t j = 0; j < width; j++) {
            const float x = ((const float *)data)[transposed ? j * depth + i : i * width + j];
            if (!isfinite(x)) return NULL;
            ((float *)blank)[(i + 1) * width + j] = x;
        }
    return table;
}

static value *lookup(rewrite *r, const node *n, const one_hot *rows) {
    graph *g = r->to;
    value *table = padded_table(g, n->in[1], attr_bool(n, "transpose_b"));
    if (!table) return NULL;
    value *at = rewrite_get(r, rows->indices);
    const element_type type = at->type;
    value *depth = graph_add_scalar(g, type, (double)shape_dim(&n->in[0]->shape, -1));
    if (rows->has_row_axis) at = OP(g, &op_squeeze, at, INTS(g, -1));
    if (rows->counts_from_end)
        at = OP(g, &op_select, OP(g, &op_less, at, graph_add_scalar(g, type, 0)),
                OP(g, &op_add, at, depth), at);
    at = OP(g, &op_minimum, OP(g, &op_maximum, at, graph_add_scalar(g, type, -1)), depth);
    at = OP(g, &op_add, at, graph_add_scalar(g, type, 1));
    return OP(g, &op_gather, table, at, graph_add_int(g, 0));
}

static bool gathers_small_rows(const node *n) {
    int64_t axis;
    return n->op == &op_gather && is_small_constant(n->in[0]) && n->in[0]->shape.rank == 2 &&
           n->in[0]->type == F32 && value_int_at(n->in[2], 0, &axis) && axis == 0 &&
           attr_int(n, "batch_dims") == 0 && !attr_bool(n, "zero_outside");
}

static value *apply_to_table(rewrite *r, const node *n) {
    graph *g = r->to;
    map_kernel k;
    if (!elementwise_kernel(n, &k) || k.to != F32) return NULL;
    const size_t side = n->in_count > 1 && value_is_constant(n->in[0]);
    const node *gather = rewrite_get(r, n->in[side])->producer;
    if (n->in[side]->uses != 1 || !gathers_small_rows(gather)) return NULL;
    value *in[MAP_INPUTS];
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = n->in[i];
        in[i] = gather->in[0];
        if (i == side) continue;
        if (!is_small_constant(v) || !keeps_shape(n->in[side], v) ||
            (v->shape.rank && (int64_t)value_count(v) != shape_dim(&v->shape, -1)))
            return NULL;
        in[i] = graph_add_constant(g, v->type, &SHAPE((int64_t)value_count(v)), v->storage);
    }
    if (node_attr(n, "auto_broadcast") && attr_choice(n, "auto_broadcast") != 0) return NULL;
    value *table = as_constant(graph_add(g, n->op, in, n->in_count, n->attrs)->out[0]);
    return OP(g, &op_gather, table, gather->in[1], gather->in[2]);
}

static bool visit(rewrite *r, const node *n) {
    one_hot rows;
    value *y = match_lookup(n, &rows) ? lookup(r, n, &rows) : apply_to_table(r, n);
    return y && rewrite_set(r, n->out[0], y);
}

static bool wants(const node *n) { return match_lookup(n, &(one_hot){0}); }

const pass_def pass_table_lookup = {.wants = wants, .visit = visit};
