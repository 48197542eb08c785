#include "passes/channel_affine.h"

#include <math.h>

#include "ops/math.h"

static bool varies_only_along(const shape *s, const shape *x, int axis, size_t channels) {
    if (s->rank > x->rank) return false;
    const int own_axis = (axis < 0 ? axis + x->rank : axis) - (x->rank - s->rank);
    for (int i = 0; i < s->rank; i++)
        if (s->dims[i] != 1 && (i != own_axis || (size_t)s->dims[i] != channels)) return false;
    return true;
}

bool channel_affine_of(graph *g, const node *n, int axis, size_t channels, channel_affine *out) {
    const op_def *op = n->op;
    if ((op != &op_add && op != &op_subtract && op != &op_multiply && op != &op_divide) ||
        n->out[0]->type != F32)
        return false;
    const bool swapped = !n->in[1]->data && !value_is_constant(n->in[1]);
    const value *x = n->in[swapped], *constant = n->in[!swapped];
    if ((!constant->data && !value_is_constant(constant)) || (swapped && op == &op_divide) ||
        shape_dim(&x->shape, axis) != (int64_t)channels ||
        !varies_only_along(&constant->shape, &x->shape, axis, channels))
        return false;
    const void *data;
    graph_fail(g, value_fetch(constant, &data));
    if (g->status != OK) return false;
    *out = (channel_affine){x, data, value_count(constant), op, swapped};
    float largest = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (!isfinite(channel_scale(out, i)) || !isfinite(channel_shift(out, i))) return false;
        largest = fmaxf(largest, fabsf(channel_scale(out, i)));
    }
    return largest > 0x1p-40f && largest < 0x1p40f;
}

bool channel_affine_scales(const channel_affine *a) {
    return a->op != &op_add && (a->op != &op_subtract || a->swapped);
}

static float constant_at(const channel_affine *a, size_t channel) {
    return a->constant[a->count == 1 ? 0 : channel];
}

float channel_scale(const channel_affine *a, size_t channel) {
    if (a->op == &op_multiply) return constant_at(a, channel);
    if (a->op == &op_divide)
        return constant_at(a, channel) == 0 ? INFINITY : 1 / constant_at(a, channel);
    return channel_affine_scales(a) ? -1 : 1;
}

float channel_shift(const channel_affine *a, size_t channel) {
    if (a->op == &op_multiply || a->op == &op_divide) return 0;
    return a->op == &op_subtract && !a->swapped ? -constant_at(a, channel)
                                                : constant_at(a, channel);
}
