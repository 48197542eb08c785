/* In a model with 8-bit weights, spells a FakeQuantize onto 256 levels, one of which is zero, as a
 * quantisation and a dequantisation. Later passes then treat it as they do ONNX's pair. */
#include <math.h>

#include "ops/math.h"
#include "ops/quantized.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

enum { LEVELS = 256 };

/* The range in inputs `first` and `first` + 1. */
static bool read_range(const node *n, size_t first, byte_levels *out) {
    double low, high;
    for (size_t i = first; i < first + 2; i++)
        if (!value_as_real(n->in[i], i == first ? &low : &high) || !keeps_shape(n->in[0], n->in[i]))
            return false;
    if (!(high > low)) return false;
    out->scale = (high - low) / (LEVELS - 1);
    out->zero = fabs(nearbyint(low / out->scale));
    return levels_are_ordinary(U8, out->scale, out->zero) &&
           fabs(out->zero + low / out->scale) < 1e-4;
}

static bool visit(rewrite *r, const node *n) {
    graph *g = r->to;
    byte_levels in, out;
    if (n->op != &op_fake_quantize || n->in[0]->type != F32 || attr_int(n, "levels") != LEVELS ||
        !read_range(n, 1, &in) || !read_range(n, 3, &out))
        return false;
    value *x = OP(g, &op_divide, rewrite_get(r, n->in[0]), graph_add_scalar(g, F32, in.scale));
    x = OP(g, &op_add, OP(g, &op_round, x), graph_add_scalar(g, F32, in.zero));
    x = OP_WITH(g, &op_clamp, ATTRS(A_REAL("min", 0), A_REAL("max", LEVELS - 1)), x);
    out.bytes = converted(g, x, U8);
    return rewrite_set(r, n->out[0], add_dequantization(g, &out));
}

static bool widens_weights(const node *n) {
    return n->op == &op_convert && type_is_byte(n->in[0]->type) && value_is_constant(n->in[0]) &&
           n->in[0]->shape.rank >= 2;
}

PASS_DEFINE(split_fake_quantize) = {"split_fake_quantize", AT_COMPILE, 18, .wants = widens_weights,
                                    .visit = visit};
