/* In a model with 8-bit weights, spells a FakeQuantize onto 256 levels, one of which is zero, as a
 * quantisation and a dequantisation. Later passes then treat it as they do ONNX's pair. */
#include <math.h>

#include "ops/math.h"
#include "ops/quantized.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

enum { LEVELS = 256 };

/* Levels with a step for each channel or one in all, and one zero point. */
typedef struct levels {
    value *steps;
    double zero;
} levels;

/* The range in inputs `first` and `first` + 1. With `inverted`, it gives the steps in one unit. */
static bool read_range(graph *g, const node *n, size_t first, bool inverted, levels *out) {
    const value *low = n->in[first], *high = n->in[first + 1];
    if (!(low->data || value_is_constant(low)) || !(high->data || value_is_constant(high)) ||
        !shape_equal(&low->shape, &high->shape) || !value_count(low) || !keeps_shape(n->in[0], low))
        return false;
    const void *lows = NULL, *highs = NULL;
    void *steps;
    graph_fail(g, value_fetch(low, &lows));
    graph_fail(g, value_fetch(high, &highs));
    out->steps = graph_add_blank(g, F32, &low->shape, &steps);
    for (size_t i = 0; steps && i < value_count(low); i++) {
        const double start = ((const float *)lows)[i];
        const double step = (((const float *)highs)[i] - start) / (LEVELS - 1);
        if (!levels_are_ordinary(U8, step, 0)) return false;
        if (i == 0) out->zero = fabs(nearbyint(start / step));
        if (out->zero >= LEVELS || fabs(out->zero + start / step) > 1e-4) return false;
        ((float *)steps)[i] = (float)(inverted ? 1 / step : step);
    }
    return g->status == OK;
}

static bool visit(rewrite *r, const node *n) {
    graph *g = r->to;
    if (n->op != &op_fake_quantize || n->in[0]->type != F32 || attr_int(n, "levels") != LEVELS ||
        !shape_is_static(&n->in[1]->shape))
        return false;
    const bool by_channel = value_count(n->in[1]) > 1; /* which an epilogue takes as factors */
    levels in, out;
    if (!read_range(g, n, 1, by_channel, &in) || !read_range(g, n, 3, false, &out)) return false;
    value *x = OP(g, by_channel ? &op_multiply : &op_divide, rewrite_get(r, n->in[0]), in.steps);
    x = OP(g, &op_add, OP(g, &op_round, x), graph_add_scalar(g, F32, in.zero));
    x = OP_WITH(g, &op_clamp, ATTRS(A_REAL("min", 0), A_REAL("max", LEVELS - 1)), x);
    x = OP(g, &op_subtract, converted(g, converted(g, x, U8), F32),
           graph_add_scalar(g, F32, out.zero));
    return rewrite_set(r, n->out[0], OP(g, &op_multiply, x, out.steps));
}

static bool widens_weights(const node *n) {
    return n->op == &op_convert && type_is_byte(n->in[0]->type) && value_is_constant(n->in[0]) &&
           n->in[0]->shape.rank >= 2;
}

const pass_def pass_split_fake_quantize = {.wants = widens_weights, .visit = visit};
