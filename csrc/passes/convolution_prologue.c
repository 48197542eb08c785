/* Moves what precedes a convolution into it: padding with zeros, and scales and shifts of channels,
 * such as the normalisation of an input image. */
#include <math.h>

#include "graph/attr_set.h"
#include "ops/convolution.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/window.h"
#include "passes/channel_affine.h"
#include "passes/pass.h"

typedef struct prologue {
    convolution shape;
    const value *x; /* what is left of the input */
    int64_t pads[2][WINDOW_AXES];
    bool is_explicit, padded;
    float *scale, *shift; /* of each input channel, or NULL */
} prologue;

static bool pads_with_zeros(const node *n) {
    double fill = 0;
    return n->op == &op_pad && strcmp(attr_text(n, "pad_mode"), "constant") == 0 &&
           (n->in_count < 4 || (value_as_real(n->in[3], &fill) && fill == 0));
}

static bool take_padding(prologue *p) {
    enum { MOST_PADDING = 1 << 20 };
    const node *pad = p->x->producer;
    const int rank = p->shape.rank + 2;
    if (!p->is_explicit || !pads_with_zeros(pad) || pad->in[0]->shape.rank != rank) return false;
    int64_t pads[2][WINDOW_AXES + 2];
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < rank; i++)
            if (!value_int_at(pad->in[1 + side], (size_t)i, &pads[side][i]) || pads[side][i] < 0 ||
                pads[side][i] > (i < 2 ? 0 : MOST_PADDING))
                return false;
    for (int side = 0; side < 2; side++)
        for (int i = 2; i < rank; i++) {
            p->pads[side][i - 2] += pads[side][i];
            p->padded |= pads[side][i] != 0;
        }
    p->x = pad->in[0];
    return true;
}

/* A chain that starts at a convolution is cheaper to fold into that one. */
static bool follows_convolution(graph *g, const value *x, size_t channels) {
    channel_affine a;
    while (x->uses == 1 && channel_affine_of(g, x->producer, 1, channels, &a)) x = a.x;
    return x->uses == 1 && is_convolution(x->producer);
}

/* Padding would be shifted too, so only a convolution with none can take a shift. A large one is
 * there to cancel most of the input, which it has to do before the sum is rounded. */
static bool take_affine(graph *g, prologue *p) {
    static const float LARGEST_SHIFT = 8;
    const size_t channels = (size_t)(p->shape.groups * p->shape.inputs);
    channel_affine a;
    if (p->x->uses != 1 || !channel_affine_of(g, p->x->producer, 1, channels, &a)) return false;
    if (p->padded && (a.op == &op_add || a.op == &op_subtract)) return false;
    if (!p->scale) {
        if (follows_convolution(g, p->x, channels)) return false;
        p->scale = graph_alloc(g, 2 * channels, sizeof(float));
        if (!p->scale) return false;
        p->shift = p->scale + channels;
        for (size_t i = 0; i < channels; i++) p->scale[i] = 1;
    }
    for (size_t i = 0; i < channels; i++)
        if (fabsf(p->shift[i] + p->scale[i] * channel_shift(&a, i)) > LARGEST_SHIFT) return false;
    for (size_t i = 0; i < channels; i++) {
        p->shift[i] += p->scale[i] * channel_shift(&a, i);
        p->scale[i] *= channel_scale(&a, i);
    }
    p->x = a.x;
    return true;
}

/* Gives the scaled weights, and in `*bias` what the shifts add to each output channel. */
static value *fold_into_weights(graph *g, const prologue *p, const value *old, value **bias) {
    const convolution *c = &p->shape;
    void *weight_data, *bias_data;
    value *weights = graph_add_blank(g, F32, &old->shape, &weight_data);
    const shape bias_shape = {c->rank + 1, {c->groups * c->outputs, 1, 1, 1}};
    *bias = graph_add_blank(g, F32, &bias_shape, &bias_data);
    if (!weight_data || !bias_data) return weights;
    graph_fail(g, buffer_read(old->storage, 0, value_bytes(old), weight_data));
    float *w = weight_data;
    const size_t taps = window_tap_count(&c->window);
    for (int64_t output = 0; g->status == OK && output < c->groups * c->outputs; output++) {
        double sum = 0;
        for (int64_t input = 0; input < c->inputs; input++) {
            const int64_t channel = output / c->outputs * c->inputs + input;
            for (size_t tap = 0; tap < taps; tap++, w++) {
                if (p->shift[channel] != 0) sum += (double)*w * p->shift[channel];
                *w *= p->scale[channel];
            }
        }
        ((float *)bias_data)[output] = (float)sum;
    }
    return weights;
}

static bool wants_prologue(const node *n) {
    if ((n->op != &op_convolution && n->op != &op_group_convolution) || n->in[0]->type != F32)
        return false;
    const op_def *before = n->in[0]->producer->op;
    return shape_is_static(&n->in[1]->shape) &&
           (before == &op_pad || before == &op_multiply || before == &op_divide ||
            before == &op_add || before == &op_subtract);
}

static bool fold_prologue(rewrite *r, const node *n) {
    graph *g = r->to;
    prologue p = {.x = n->in[0]};
    if (!wants_prologue(n) || convolution_describe(n, &p.shape) != OK) return false;
    const char *rule = attr_text(n, "auto_pad");
    p.is_explicit = !strstr(rule, "same") && strcmp(rule, "auto") != 0;
    p.padded = !p.is_explicit;
    const size_t rank = (size_t)p.shape.rank;
    for (size_t i = 0; i < rank; i++) {
        const window_axis *a = &p.shape.window.axes[WINDOW_AXES - rank + i];
        p.pads[0][i] = a->pad_begin;
        p.pads[1][i] = a->pad_end;
        p.padded |= a->pad_begin || a->pad_end;
    }
    take_padding(&p);
    while (value_is_constant(n->in[1]) && take_affine(g, &p)) {
    }
    if (p.x == n->in[0]) return false;

    attr_set attrs = attr_set_of(n);
    if (p.is_explicit)
        attr_set_put(&attrs,
                     ATTRS(A_INTS("pads_begin", p.pads[0], rank),
                           A_INTS("pads_end", p.pads[1], rank), A_TEXT("auto_pad", "explicit")));
    value *bias = NULL;
    value *weights = p.scale ? fold_into_weights(g, &p, n->in[1], &bias) : rewrite_get(r, n->in[1]);
    value *y = graph_add_named(g, n->op, n->name, VALUES(rewrite_get(r, p.x), weights), attrs.items)
                   ->out[0];
    return rewrite_set(r, n->out[0], bias ? OP(g, &op_add, y, bias) : y);
}

const pass_def pass_convolution_prologue = {.wants = wants_prologue, .visit = fold_prologue};
