#include "passes/compressed_weights.h"

#include "graph/step.h"
#include "kernels/gemm_kernels.h"
#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/pack_dense.h"

enum { MOST_STEPS = 6, MOST_INPUTS = 5 };

static void set_sides(compressed_weights *w, const shape *matrix) {
    w->depth = (size_t)shape_dim(matrix, w->transposed ? -1 : -2);
    w->columns = (size_t)shape_dim(matrix, w->transposed ? -2 : -1);
    w->groups = 1;
}

bool match_halves(const node *n, compressed_weights *out) {
    *out = (compressed_weights){0};
    out->stored = pack_dense_weights(n, &out->transposed);
    if (!out->stored || out->stored->type != F16) return false;
    set_sides(out, &out->stored->shape);
    return true;
}

/* Conversions to these types keep every byte's value, and are otherwise computed in f32. */
static const value *before_conversions(const value *v) {
    while (value_is_from(v, &op_convert) &&
           type_in(v->type, TYPE_BIT(F32) | TYPE_BIT(F16) | TYPE_BIT(BF16)))
        v = v->producer->in[0];
    return v;
}

/* Whether `v` comes from constants in a few steps, with at most `most` elements at each. */
static bool can_evaluate(const value *v, size_t most, int steps) {
    const node *n = v->producer;
    if (!shape_is_static(&v->shape) || !value_count(v) || value_count(v) > most) return false;
    if (value_is_constant(v) || v->data) return true;
    if (!steps || !n->in_count || n->in_count > MOST_INPUTS || n->out_count != 1 ||
        !(n->op == &op_convert || n->op == &op_slice || (n->op->flags & OP_VIEW)))
        return false;
    for (size_t i = 1; i < n->in_count; i++)
        if (!n->in[i]->data) return false;
    return can_evaluate(n->in[0], most, steps - 1);
}

static ov_status_e evaluate(const value *v, arena *memory, const void **data) {
    const node *n = v->producer;
    if (value_is_constant(v) || v->data) return value_fetch(v, data);
    if (n->op->flags & OP_VIEW) return evaluate(n->in[0], memory, data);
    const void *in[MOST_INPUTS];
    for (size_t i = 0; i < n->in_count; i++) TRY(evaluate(n->in[i], memory, &in[i]));
    void *out = arena_alloc(memory, value_bytes(v), 1);
    *data = out;
    return out ? node_evaluate(n, in, &out, 1) : fail_no_memory();
}

/* Axes of the stored weights, counted from the end. Without groups there is no such axis. */
static int column_axis(const compressed_weights *w) {
    return w->transposed ? -w->stored->shape.rank : -1;
}
static int group_axis(const compressed_weights *w) { return w->transposed ? -2 : -3; }
static int row_axis(const compressed_weights *w) { return w->transposed ? -1 : -2; }

static size_t length_along(const value *v, int axis) {
    return v->shape.rank < -axis ? 1 : (size_t)shape_dim(&v->shape, axis);
}

static bool is_shared_by_rows(const compressed_weights *w, const value *v) {
    return !v || (v->type == F32 && can_evaluate(v, value_count(w->stored), MOST_STEPS) &&
                  keeps_shape(w->stored, v) && length_along(v, row_axis(w)) == 1);
}

bool match_scaled_integers(const node *n, compressed_weights *out) {
    if (n->op != &op_matmul || n->in[1]->type != F32 || attr_bool(n, "transpose_a") ||
        n->in[1]->shape.rank != 2 || !shape_is_static(&n->in[1]->shape))
        return false;
    *out = (compressed_weights){.transposed = attr_bool(n, "transpose_b")};
    set_sides(out, &n->in[1]->shape);
    const value *w = before_conversions(n->in[1]);
    int order[MAX_RANK];
    if (value_is_from(w, &op_transpose) && transpose_order(w->producer, order)) {
        out->transposed ^= order[0] == 1;
        w = before_conversions(w->producer->in[0]);
    }
    if (value_is_from(w, &op_reshape)) w = before_conversions(w->producer->in[0]);
    if (!value_is_from(w, &op_multiply)) return false;
    out->scale = w->producer->in[1];
    w = before_conversions(w->producer->in[0]);
    if (value_is_from(w, &op_subtract)) {
        out->zero = w->producer->in[1];
        w = before_conversions(w->producer->in[0]);
    }
    out->stored = w;
    if (!value_is_constant(w) || w->shape.rank < 2 || w->shape.rank > 3 || !value_count(w) ||
        !type_in(w->type, TYPE_BIT(U8) | TYPE_BIT(I8) | TYPE_BIT(U4) | TYPE_BIT(I4)))
        return false;
    if (w->shape.rank == 3) out->groups = length_along(w, group_axis(out));
    return length_along(w, column_axis(out)) == out->columns &&
           is_shared_by_rows(out, out->scale) && is_shared_by_rows(out, out->zero);
}

ov_status_e compressed_weights_spread(const compressed_weights *w, const value *v, float *to) {
    arena memory = {0};
    const void *data;
    const ov_status_e status = evaluate(v, &memory, &data);
    const size_t columns = length_along(v, column_axis(w)), groups = value_count(v) / columns;
    const size_t column_step = columns == 1    ? 0
                               : w->transposed ? groups
                                               : 1,
                 group_step = groups == 1     ? 0
                              : w->transposed ? 1
                                              : columns;
    for (size_t j = 0; status == OK && j < w->columns; j++)
        for (size_t i = 0; i < w->groups; i++)
            to[(j / GEMM_PANEL * w->groups + i) * 2 * GEMM_PANEL + j % GEMM_PANEL] =
                ((const float *)data)[j * column_step + i * group_step];
    arena_clear(&memory);
    return status;
}
