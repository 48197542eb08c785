/* Packs constant convolution weights, in the form that their product will want. */
#include <math.h>
#include <string.h>

#include "graph/attr_set.h"
#include "kernels/word_dot_kernels.h"
#include "ops/image_layer.h"
#include "ops/movement.h"
#include "passes/balance.h"
#include "passes/pass.h"

static bool is_known(const value *v) { return v->data || value_is_constant(v); }

static bool packs_constants(const node *n) {
    return n->op == &op_pack_filters && is_known(n->in[0]) && is_known(n->in[1]);
}

static bool wants_packing(const node *n) {
    return is_image_convolution(n) && packs_constants(n->in[CONV_FILTERS]->producer);
}

/* Winograd's convolution needs filters that are not balanced, and gains more on long windows. */
static bool has_short_windows(const node *n) {
    const attr *kernel = node_attr(n, "kernel"), *strides = node_attr(n, "strides");
    for (size_t i = 0; i < kernel->count; i++) {
        const int64_t stride = strides->count ? strides->ints[i] : 1;
        if (kernel->ints[i] > 2 * stride - 1) return false;
    }
    return true;
}

/* Pairing loses on a few pixels. Short signals with small filters tend to be that. */
static bool may_have_few_pixels(const node *n) {
    enum { FEW_PIXELS = 8, SMALL_FILTERS = 128 << 10 };
    const shape *y = &n->out[0]->shape;
    for (int i = 1; i < y->rank - 1; i++)
        if (y->dims[i] == UNKNOWN)
            return y->rank == 3 && value_count(n->in[CONV_FILTERS]) < SMALL_FILTERS;
    return shape_span(y, 1, y->rank - 1) < FEW_PIXELS;
}

static size_t depth_of(const node *n) {
    return value_count(n->in[CONV_FILTERS]) / round_up(value_count(n->in[CONV_BIAS]), GEMM_PANEL);
}

static bool rectifies(const node *n) {
    activation f = {ACTIVATION_NONE, 0, 0};
    if (is_image_convolution(n))
        f = attr_activation(n);
    else
        activation_of_node(n, &f);
    return f.kind == ACTIVATION_CLAMP && f.alpha == 0;
}

/* Finding the zeros has to be repaid by enough outputs. It takes more after a depthwise layer,
 * whose neighbouring pixels have fewer zeros in common. */
static bool gains_by_skipping(const node *n) {
    enum { LEAST_OUTPUTS = 64, LEAST_INPUTS = 32 };
    const node *source = n->in[CONV_X]->producer;
    while (source->op == &op_concat || source->op == &op_transpose)
        source = source->in[0]->producer;
    const int64_t groups = attr_int(n, "groups"), inputs = attr_int(n, "channels") / groups,
                  outputs = (int64_t)value_count(n->in[CONV_BIAS]) / groups;
    const bool follows_depthwise =
        is_image_convolution(source) && attr_int(source, "groups") == attr_int(source, "channels");
    return n->op == &op_image_convolution && inputs >= LEAST_INPUTS && outputs >= LEAST_OUTPUTS &&
           !(follows_depthwise && outputs < inputs) && !may_have_few_pixels(n) && rectifies(source);
}

static bool is_finite(size_t count, const float *x) {
    float range[2];
    byte_kernels_get()->find_range(count, x, range);
    return isfinite(range[0]) && isfinite(range[1]);
}

static filter_form form_for(const node *n, const pass_context *context) {
    /* Smaller matrices do not repay copying the input. */
    enum { LEAST_BF16_SIDE = 48, LEAST_PAIRED_DEPTH = 64, LEAST_PAIRED_WEIGHTS = 8 << 10 };
    if (n->op != &op_image_convolution || attr_int(n, "groups") != 1 || !has_short_windows(n) ||
        may_have_few_pixels(n))
        return FILTERS_PLAIN;
    const size_t outputs = value_count(n->in[CONV_BIAS]), depth = depth_of(n);

    if (context->precision == BF16 && cpu_has_bf16() && attr_int(n, "channels") % 2 == 0 &&
        min_size(depth, outputs) >= LEAST_BF16_SIDE)
        return FILTERS_BF16;

    const bool pairs = gemm_pairing_pays(depth, outputs) && depth >= LEAST_PAIRED_DEPTH &&
                       depth * outputs >= LEAST_PAIRED_WEIGHTS;
    return pairs && !gains_by_skipping(n) ? FILTERS_PAIRED : FILTERS_PLAIN;
}

static ov_status_e pack_bf16(const node *source, uint32_t *packed) {
    const size_t count = value_count(source->out[0]);
    float *wide = mem_alloc(count, sizeof *wide);
    const ov_status_e status = wide ? filters_pack_constants(source, wide) : fail_no_memory();
    if (status == OK) word_dot_kernels_get()->pack_bf16(count / GEMM_PANEL / 2, wide, packed);
    mem_free(wide);
    return status;
}

typedef struct packed_filters {
    const node *convolution; /* the old one that they were made for */
    value *filters, *pairing;
    bool skips_zeros;
} packed_filters;

typedef struct packing {
    pass_context *context;
    packed_filters *done; /* by the id of the stored weights */
} packing;

/* Detectors apply one head to images of several sizes. */
static bool can_share(const node *a, const node *b) {
    const node *first = a->in[CONV_FILTERS]->producer, *second = b->in[CONV_FILTERS]->producer;
    return a->op == b->op && attr_int(a, "groups") == attr_int(b, "groups") && first->in[1]->data &&
           second->in[1]->data && value_bytes(first->in[1]) == value_bytes(second->in[1]) &&
           memcmp(first->in[1]->data, second->in[1]->data, value_bytes(first->in[1])) == 0;
}

static packed_filters pack_for(graph *g, pass_context *context, const node *n) {
    const node *source = n->in[CONV_FILTERS]->producer;
    const filter_form form = form_for(n, context);
    void *data;
    packed_filters packed = {n,
                             pass_add_weights(context, g, form == FILTERS_BF16 ? BF16 : F32,
                                              &source->out[0]->shape, &data),
                             NULL, false};
    if (data)
        graph_fail(g, form == FILTERS_BF16 ? pack_bf16(source, data)
                                           : filters_pack_constants(source, data));
    if (g->status == OK && form == FILTERS_PAIRED)
        packed.pairing = pass_balance_weights(g, depth_of(n), value_count(n->in[CONV_BIAS]), data);
    packed.skips_zeros = g->status == OK && form == FILTERS_PLAIN && gains_by_skipping(n) &&
                         is_finite(value_count(packed.filters), data);
    return packed;
}

static bool pack(rewrite *r, const node *n) {
    if (!wants_packing(n)) return false;
    const packing *p = r->context;
    const node *source = n->in[CONV_FILTERS]->producer;
    packed_filters *packed = &p->done[source->in[0]->id];
    if (!packed->convolution || !can_share(packed->convolution, n))
        *packed = pack_for(r->to, p->context, n);
    value *in[CONV_RESIDUAL + 1];
    for (size_t i = 0; i < n->in_count; i++) in[i] = rewrite_get(r, n->in[i]);
    in[CONV_FILTERS] = packed->filters;
    if (packed->pairing) in[CONV_PAIRING] = packed->pairing;
    attr_set attrs = attr_set_of(n);
    if (packed->skips_zeros && gains_by_skipping(n))
        attr_set_put(&attrs, ATTRS(A_BOOL("skips_zeros", true)));
    rewrite_copy_with(r, n, in, attrs.items);
    return true;
}

static ov_status_e pack_filters(graph **g, pass_context *context) {
    packing p = {context, mem_zalloc((*g)->value_count, sizeof *p.done)};
    const ov_status_e status = p.done ? graph_apply(g, pack, &p) : fail_no_memory();
    mem_free(p.done);
    return status;
}

const pass_def pass_filter_packing = {
    .required = true, .wants = wants_packing, .run = pack_filters};
