/* Replaces the arithmetic ops that have no code of their own. It runs before constant folding,
 * which leaves a batch norm as one constant scale and one constant shift. */
#include "ops/elementwise.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/pass.h"

static bool is_lowered(const node *n) {
    return n->op == &op_convert_like || n->op == &op_batch_norm_inference || n->op == &op_prelu;
}

/* A vector, shaped to run along axis 1 of x. */
static value *along_channels(graph *g, value *vector, value *x) {
    if (x->shape.rank >= 2) {
        int64_t dims[MAX_RANK];
        for (int axis = 0; axis < x->shape.rank; axis++) dims[axis] = axis == 1 ? -1 : 1;
        return OP(g, &op_reshape, vector, graph_add_ints(g, dims, (size_t)x->shape.rank));
    }
    value *rank = OP(g, &op_shape_of, OP(g, &op_shape_of, x));
    value *ones = OP(g, &op_broadcast, graph_add_int(g, 1), OP(g, &op_subtract, rank, INTS(g, 2)));
    value *dims = OP_WITH(g, &op_concat, ATTRS(A_INT("axis", 0)), INTS(g, -1), ones);
    return OP(g, &op_reshape, vector, dims);
}

static value *lower_batch_norm(rewrite *r, const node *n) {
    graph *g = r->to;
    value *x = rewrite_get(r, n->in[0]), *mean = rewrite_get(r, n->in[3]);
    value *epsilon = graph_add_scalar(g, x->type, attr_real(n, "epsilon"));
    value *deviation = OP(g, &op_sqrt, OP(g, &op_add, rewrite_get(r, n->in[4]), epsilon));
    value *scale = OP(g, &op_divide, rewrite_get(r, n->in[1]), deviation);
    value *shift = OP(g, &op_subtract, rewrite_get(r, n->in[2]), OP(g, &op_multiply, mean, scale));
    value *scaled = OP(g, &op_multiply, x, along_channels(g, scale, x));
    return OP(g, &op_add, scaled, along_channels(g, shift, x));
}

/* PRelu can run as it is, but other passes can do more with an op that broadcasts plainly. */
static value *lower_prelu(rewrite *r, const node *n) {
    const shape *x = &n->in[0]->shape, *given = &n->in[1]->shape;
    const bool open = x->rank == UNKNOWN || (x->rank > 2 && x->dims[1] == UNKNOWN);
    if (!shape_is_static(given) || (open && given->rank == 1 && given->dims[0] != 1)) return NULL;
    const shape aligned = prelu_slope_shape(n);
    value *slope = pass_reshape(r->to, rewrite_get(r, n->in[1]), &aligned);
    return OP(r->to, &op_rectify, rewrite_get(r, n->in[0]), slope);
}

static bool lower_node(rewrite *r, const node *n) {
    value *y = NULL;
    if (n->op == &op_convert_like) y = converted(r->to, rewrite_get(r, n->in[0]), n->out[0]->type);
    if (n->op == &op_batch_norm_inference) y = lower_batch_norm(r, n);
    if (n->op == &op_prelu) y = lower_prelu(r, n);
    return y && rewrite_set(r, n->out[0], y);
}

const pass_def pass_lower_math = {.required = true, .wants = is_lowered, .visit = lower_node};
