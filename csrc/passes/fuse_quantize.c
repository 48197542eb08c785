/* Makes one node of Convert(Clamp(Round(x / divisor) + zero)) to bytes, for a single divisor. */
#include <math.h>

#include "ops/math.h"
#include "ops/quantized.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"

static bool ends_quantization(const node *n) {
    rounded_reals q;
    return n->op == &op_convert && match_rounded_reals(n->out[0], &q);
}

/* An earlier pass has made a product of any division by a power of two. */
static value *take_divisor(rewrite *r, rounded_reals *q) {
    if (q->divisor) return rewrite_get(r, q->divisor);
    const node *n = q->x->producer;
    double factor;
    if (n->op != &op_multiply || !scalar_operand(n, 1, &factor) ||
        !levels_are_ordinary(U8, factor, 0) || frexp(factor, &(int){0}) != 0.5)
        return graph_add_scalar(r->to, F32, 1);
    q->x = n->in[0];
    return graph_add_scalar(r->to, F32, 1 / factor);
}

static bool visit(rewrite *r, const node *n) {
    rounded_reals q;
    if (!match_rounded_reals(n->out[0], &q)) return false;
    value *zero = q.zero ? rewrite_get(r, q.zero) : graph_add_scalar(r->to, F32, 0);
    value *divisor = take_divisor(r, &q);
    return rewrite_set(r, n->out[0],
                       OP_WITH(r->to, &op_quantize, ATTRS(A_TYPE("output_type", n->out[0]->type)),
                               rewrite_get(r, q.x), divisor, zero));
}

const pass_def pass_fuse_quantize = {.wants = ends_quantization, .visit = visit};
