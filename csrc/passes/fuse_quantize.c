/* Makes one node of Convert(Clamp(Round(x / divisor) + zero)) to bytes, for a single divisor. */
#include "ops/math.h"
#include "ops/quantized.h"
#include "passes/match.h"
#include "passes/pass.h"

static bool is_single(const value *x, const value *v) {
    return shape_is_static(&v->shape) && value_count(v) == 1 && keeps_shape(x, v);
}

/* The Clamp to the range of the bytes that `n` converts to, or NULL. */
static const node *find_clamp(const node *n) {
    if (n->op != &op_convert || n->in[0]->type != F32 || !type_is_byte(n->out[0]->type) ||
        !value_is_from(n->in[0], &op_clamp))
        return NULL;
    const node *clamp = n->in[0]->producer;
    const quantization range = quantization_to(n->out[0]->type, 1, 0);
    return attr_real(clamp, "min") == range.low && attr_real(clamp, "max") == range.high ? clamp
                                                                                         : NULL;
}

static bool ends_quantization(const node *n) { return find_clamp(n) != NULL; }

/* Steps back over `op` with a single second operand, and returns that or else `neutral`. */
static value *take_operand(rewrite *r, const value **x, const op_def *op, double neutral) {
    const node *n = (*x)->producer;
    if (n->op != op || !is_single(n->in[0], n->in[1])) return graph_add_scalar(r->to, F32, neutral);
    *x = n->in[0];
    return rewrite_get(r, n->in[1]);
}

static bool visit(rewrite *r, const node *n) {
    const node *clamp = find_clamp(n);
    if (!clamp) return false;
    const value *x = clamp->in[0];
    value *zero = take_operand(r, &x, &op_add, 0);
    if (!value_is_from(x, &op_round) || attr_choice(x->producer, "mode") != 0) return false;
    x = x->producer->in[0];
    value *divisor = take_operand(r, &x, &op_divide, 1);
    return rewrite_set(r, n->out[0],
                       OP_WITH(r->to, &op_quantize, ATTRS(A_TYPE("output_type", n->out[0]->type)),
                               rewrite_get(r, x), divisor, zero));
}

PASS_DEFINE(quantize_fusion) = {"fuse_quantize", AT_COMPILE, 192, .wants = ends_quantization,
                                .visit = visit};
