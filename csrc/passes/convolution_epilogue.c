/* Moves what follows a convolution into it: scales and shifts of channels (so biases and batch
 * normalisation), then a residual, then an activation.
 *
 * Each step replaces the convolution that the rewrite has just built, so a chain folds in one pass.
 * It runs again when planning, because only then can a residual be told from a broadcast. */
#include "graph/attr_set.h"
#include "ops/image.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/channel_affine.h"
#include "passes/pass.h"

/* Exporters write a 1-D convolution as a 2-D one and a Squeeze. */
static bool squeezes_pixels(const node *n) {
    return n->op == &op_squeeze && n->in_count == 2 && n->in[0]->uses == 1 &&
           shape_dim(&n->in[0]->shape, -1) > 1 && n->out[0]->shape.rank != UNKNOWN;
}

/* A new convolution that can still take an addend or an activation, and any Squeeze after it. */
typedef struct open_convolution {
    const node *node, *squeeze;
} open_convolution;

/* A Squeeze that stands for another kind of node was put there by an earlier step of this chain. */
static bool find_open_convolution(rewrite *r, const value *old, open_convolution *out) {
    if (old->uses != 1 || !r->map[old->id]) return false;
    *out = (open_convolution){r->map[old->id]->producer, NULL};
    if (out->node->op == &op_squeeze &&
        (old->producer->op != &op_squeeze || squeezes_pixels(old->producer)))
        *out = (open_convolution){out->node->in[0]->producer, out->node};
    return is_image_convolution(out->node) && attr_int(out->node, "activation") == ACTIVATION_NONE;
}

static bool replace(rewrite *r, const node *n, const open_convolution *conv, value *const *in,
                    size_t in_count, const attr *attrs) {
    value *y =
        graph_add_named(r->to, conv->node->op, conv->node->name, in, in_count, attrs)->out[0];
    const node *squeeze = conv->squeeze;
    if (squeeze) y = OP_WITH(r->to, &op_squeeze, squeeze->attrs, y, squeeze->in[1]);
    return rewrite_set(r, n->out[0], y);
}

static value *mapped_vector(graph *g, const value *v, const channel_affine *a, bool shifted) {
    void *data;
    value *result = graph_add_blank(g, F32, &v->shape, &data);
    const float *from = v->data;
    for (size_t i = 0; data && i < value_count(v); i++)
        ((float *)data)[i] = from[i] * channel_scale(a, i) + (shifted ? channel_shift(a, i) : 0);
    return result;
}

static bool fold_affine(rewrite *r, const node *n, const open_convolution *open) {
    const node *conv = open->node;
    value *filters = conv->in[CONV_FILTERS], *bias = conv->in[CONV_BIAS];
    channel_affine a;
    if (conv->in_count > CONV_RESIDUAL || !bias->data ||
        !channel_affine_of(r->to, n, -1, value_count(bias), &a))
        return false;
    if (channel_affine_scales(&a)) {
        const node *packing = filters->producer;
        if (packing->op != &op_pack_filters || !packing->in[1]->data) return false;
        filters = OP_WITH(r->to, &op_pack_filters, packing->attrs, packing->in[0],
                          mapped_vector(r->to, packing->in[1], &a, false));
    }
    return replace(r, n, open,
                   VALUES(conv->in[CONV_X], filters, conv->in[CONV_PAIRING],
                          mapped_vector(r->to, bias, &a, true)),
                   conv->attrs);
}

static bool fuse_residual(rewrite *r, const node *n, const open_convolution *open,
                          const value *residual) {
    const node *conv = open->node;
    if (open->squeeze || conv->op != &op_image_convolution || conv->in_count > CONV_RESIDUAL ||
        !shape_is_static(&residual->shape) || !shape_equal(&residual->shape, &conv->out[0]->shape))
        return false;
    return replace(r, n, open,
                   VALUES(conv->in[CONV_X], conv->in[CONV_FILTERS], conv->in[CONV_PAIRING],
                          conv->in[CONV_BIAS], rewrite_get(r, residual)),
                   conv->attrs);
}

static bool fuse_activation(rewrite *r, const node *n, const open_convolution *open) {
    const node *conv = open->node;
    activation f;
    if (!activation_of_node(n, &f)) return false;
    attr_set attrs = attr_set_of(conv);
    attr_set_put(&attrs, ATTRS(A_ACTIVATION(f.kind, f.alpha, f.beta)));
    return replace(r, n, open, conv->in, conv->in_count, attrs.items);
}

static bool fuse(rewrite *r, const node *n) {
    if (!(n->op->flags & OP_ELEMENTWISE)) return false;
    for (size_t i = 0; i < min_size(n->in_count, 2); i++) {
        open_convolution open;
        if (!find_open_convolution(r, n->in[i], &open)) continue;
        if ((i == 0 && fuse_activation(r, n, &open)) || fold_affine(r, n, &open) ||
            (n->op == &op_add && fuse_residual(r, n, &open, n->in[1 - i])))
            return true;
    }
    return false;
}

static bool wants_fusing(const node *n) {
    if (!is_image_convolution(n)) return false;
    const value *y = n->out[0];
    if (y->consumer && squeezes_pixels(y->consumer)) y = y->consumer->out[0];
    return y->uses == 1 && y->consumer && (y->consumer->op->flags & OP_ELEMENTWISE) &&
           attr_int(n, "activation") == ACTIVATION_NONE;
}

const pass_def pass_convolution_epilogue = {.wants = wants_fusing, .visit = fuse};
