/* Puts a group normalisation together from the parts that exporters write: Reshape to [N, G, rest],
 * normalise each group, Reshape back, then scale and shift each channel. Once it is channels-last,
 * it also takes the activation that follows. */
#include "ops/image.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/channel_affine.h"
#include "passes/match.h"
#include "passes/pass.h"

/* The new node that stands for `old`, if it is an `op` and only one node reads it. */
static const node *open_node(const rewrite *r, const value *old, const op_def *op) {
    const value *v = r->map[old->id];
    return old->uses == 1 && v && value_is_from(v, op) ? v->producer : NULL;
}

/* `count` floats from the constant `v`, each repeated equally, and then mapped by any `a`. */
static value *channel_vector(graph *g, const value *v, size_t count, const channel_affine *a,
                             bool shifted) {
    const void *from;
    void *data;
    graph_fail(g, value_fetch(v, &from));
    value *result = graph_add_blank(g, F32, &SHAPE((int64_t)count), &data);
    for (size_t i = 0; g->status == OK && i < count; i++) {
        const float x = ((const float *)from)[i / (count / value_count(v))];
        ((float *)data)[i] = a ? x * channel_scale(a, i) + (shifted ? channel_shift(a, i) : 0) : x;
    }
    return result;
}

static bool has_constant_vectors(const node *norm) {
    return norm->out[0]->type == F32 && is_small_constant(norm->in[1]) &&
           is_small_constant(norm->in[2]) && value_count(norm->in[1]) > 0 &&
           value_count(norm->in[1]) == value_count(norm->in[2]);
}

static bool replace(rewrite *r, const node *n, const node *norm, value *x,
                    const channel_affine *a) {
    const size_t channels = (size_t)shape_dim(&x->shape, 1);
    return rewrite_set(r, n->out[0],
                       OP_WITH(r->to, norm->op, norm->attrs, x,
                               channel_vector(r->to, norm->in[1], channels, a, false),
                               channel_vector(r->to, norm->in[2], channels, a, true)));
}

static bool keeps_batch(const node *reshape) {
    const int64_t batch = shape_dim(&reshape->in[0]->shape, 0);
    int64_t asked;
    return batch != UNKNOWN ? shape_dim(&reshape->out[0]->shape, 0) == batch
                            : value_int_at(reshape->in[1], 0, &asked) && asked == 0 &&
                                  attr_bool(reshape, "special_zero");
}

static bool restores_shape(const node *reshape, const value *x) {
    const value *asked = reshape->in[1];
    return (value_is_from(asked, &op_shape_of) && asked->producer->in[0] == x) ||
           (shape_is_static(&x->shape) && shape_equal(&x->shape, &reshape->out[0]->shape));
}

static bool absorb_reshapes(rewrite *r, const node *n) {
    const node *norm = n->in[0]->producer;
    if (norm->op != &op_group_normalization || n->in[0]->uses != 1 || !has_constant_vectors(norm) ||
        !value_is_from(norm->in[0], &op_reshape))
        return false;
    const node *split = norm->in[0]->producer;
    const value *x = split->in[0];
    const int64_t channels = x->shape.rank >= 2 ? x->shape.dims[1] : UNKNOWN;
    if (channels < 1 || channels > MOST_FOLDED || (size_t)channels % value_count(norm->in[1]) ||
        value_count(norm->in[1]) != (size_t)shape_dim(&norm->in[0]->shape, 1) ||
        !keeps_batch(split) || !restores_shape(n, x))
        return false;
    return replace(r, n, norm, rewrite_get(r, x), NULL);
}

static bool absorb(rewrite *r, const node *n) {
    if (n->op == &op_reshape) return absorb_reshapes(r, n);
    for (size_t i = 0; (n->op->flags & OP_ELEMENTWISE) && i < n->in_count; i++) {
        const node *norm = open_node(r, n->in[i], &op_group_normalization);
        if (!norm || !has_constant_vectors(norm)) continue;
        const size_t channels = value_count(norm->in[1]);
        channel_affine a;
        if (shape_dim(&norm->in[0]->shape, 1) == (int64_t)channels &&
            channel_affine_of(r->to, n, 1, channels, &a))
            return replace(r, n, norm, norm->in[0], &a);
    }
    return false;
}

static bool is_group_norm(const node *n) { return n->op == &op_group_normalization; }

const pass_def pass_group_norms = {.wants = is_group_norm, .visit = absorb};

static bool fuse_activation(rewrite *r, const node *n) {
    activation f;
    const node *norm = activation_of_node(n, &f) ? open_node(r, n->in[0], &op_image_norm) : NULL;
    if (!norm || attr_int(norm, "activation") != ACTIVATION_NONE) return false;
    return rewrite_set(r, n->out[0],
                       OP_WITH(r->to, norm->op,
                               ATTRS(A_INT("num_groups", attr_int(norm, "num_groups")),
                                     A_REAL("epsilon", attr_real(norm, "epsilon")),
                                     A_ACTIVATION(f.kind, f.alpha, f.beta)),
                               norm->in[0], norm->in[1], norm->in[2]));
}

static bool is_image_norm(const node *n) { return n->op == &op_image_norm; }

const pass_def pass_image_norm_activations = {.wants = is_image_norm, .visit = fuse_activation};
