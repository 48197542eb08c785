/* Replaces f32 convolutions and pools with the image ops, between Transposes to and from
 * channels-last. Later passes remove most of those, and pack the weights. */
#include "graph/attr_set.h"
#include "ops/convolution.h"
#include "ops/image.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/window.h"
#include "passes/pass.h"

static value *filled_vector(graph *g, int64_t count, float x) {
    void *data;
    value *v = graph_add_blank(g, F32, &SHAPE(count), &data);
    for (int64_t i = 0; data && i < count; i++) ((float *)data)[i] = x;
    return v;
}

static bool can_lower_convolution(const node *n) {
    const shape *weights = &n->in[1]->shape;
    return shape_is_static(weights) && shape_count(weights) > 0 &&
           (n->in_count < 3 || n->in[2]->data);
}

static bool lower_convolution(rewrite *r, const node *n) {
    graph *g = r->to;
    convolution c;
    graph_fail(g, convolution_describe(n, &c));
    if (g->status != OK) return false;
    const shape *weights = &n->in[1]->shape;
    const int64_t outputs = c.groups * c.outputs;
    value *filters = OP_WITH(
        g, &op_pack_filters,
        ATTRS(A_BOOL("grouped", weights->rank == c.rank + 3), A_BOOL("transposed", c.transposed)),
        rewrite_get(r, n->in[1]), filled_vector(g, outputs, 1));
    int64_t lengths[WINDOW_AXES];
    window_output_dims(&c.window, c.rank, lengths);
    attr_set attrs = attr_set_of(n);
    attr_set_put(&attrs,
                 ATTRS(A_INTS("kernel", weights->dims + weights->rank - c.rank, (size_t)c.rank),
                       A_INT("groups", c.groups), A_INT("channels", c.groups * c.inputs)));
    if (n->in_count > 2)
        attr_set_put(&attrs, ATTRS(A_INTS("output_shape", lengths, (size_t)c.rank)));
    value *x = move_channels(g, rewrite_get(r, n->in[0]), c.rank, true);
    const node *lowered = graph_add_named(
        g, c.transposed ? &op_image_deconvolution : &op_image_convolution, n->name,
        VALUES(x, filters, filled_vector(g, 0, 0), filled_vector(g, outputs, 0)), attrs.items);
    return rewrite_set(r, n->out[0], move_channels(g, lowered->out[0], c.rank, false));
}

static bool add_pool(rewrite *r, const node *n, int spatial, const attr *attrs) {
    graph *g = r->to;
    value *x = move_channels(g, rewrite_get(r, n->in[0]), spatial, true);
    const node *lowered = graph_add_named(g, &op_image_pool, n->name, VALUES(x), attrs);
    return rewrite_set(r, n->out[0], move_channels(g, lowered->out[0], spatial, false));
}

static bool lower_pool(rewrite *r, const node *n) {
    attr_set attrs = {0};
    for (const attr *a = n->attrs; a->name; a++)
        if (attr_find(op_image_pool.attrs, a->name)) attr_set_put(&attrs, ATTRS(*a));
    attr_set_put(&attrs, ATTRS(A_BOOL("maximum", n->op == &op_max_pool)));
    return add_pool(r, n, (int)node_attr(n, "kernel")->count, attrs.items);
}

/* Whether an adaptive pool's windows are all alike, and then their lengths. */
static bool has_even_windows(const node *n, int64_t *kernel) {
    const shape *x = &n->in[0]->shape, *y = &n->out[0]->shape;
    for (int i = 2; i < x->rank; i++) {
        if (x->dims[i] < 1 || y->dims[i] < 1 || x->dims[i] % y->dims[i]) return false;
        kernel[i - 2] = x->dims[i] / y->dims[i];
    }
    return x->rank != UNKNOWN;
}

static bool is_global(const node *n) {
    const shape *y = &n->out[0]->shape;
    for (int i = 2; i < y->rank; i++)
        if (y->dims[i] != 1) return false;
    return y->rank != UNKNOWN;
}

static bool lower_adaptive_pool(rewrite *r, const node *n) {
    const bool maximum = n->op == &op_adaptive_max_pool;
    const int spatial = n->out[0]->shape.rank - 2;
    if (is_global(n)) {
        value *axes = graph_add_ints(r->to, (const int64_t[]){2, 3, 4}, (size_t)spatial);
        return rewrite_set(r, n->out[0],
                           OP_WITH(r->to, maximum ? &op_reduce_max : &op_reduce_mean,
                                   ATTRS(A_BOOL("keep_dims", true)), rewrite_get(r, n->in[0]),
                                   axes));
    }
    int64_t kernel[WINDOW_AXES];
    return has_even_windows(n, kernel) &&
           add_pool(r, n, spatial,
                    ATTRS(A_INTS("kernel", kernel, (size_t)spatial),
                          A_INTS("strides", kernel, (size_t)spatial), A_BOOL("maximum", maximum)));
}

static bool is_pool(const node *n) { return n->op == &op_max_pool || n->op == &op_avg_pool; }
static bool is_adaptive_pool(const node *n) {
    return n->op == &op_adaptive_max_pool || n->op == &op_adaptive_avg_pool;
}

static bool wants_lowering(const node *n) {
    if (is_convolution(n)) return n->in[0]->type == F32 && can_lower_convolution(n);
    return (is_pool(n) || is_adaptive_pool(n)) && n->in[0]->type == F32 &&
           (n->out_count == 1 || n->out[1]->uses == 0);
}

static bool lower(rewrite *r, const node *n) {
    if (!wants_lowering(n)) return false;
    if (is_convolution(n)) return lower_convolution(r, n);
    return is_pool(n) ? lower_pool(r, n) : lower_adaptive_pool(r, n);
}

const pass_def pass_image_lowering = {.required = true, .wants = wants_lowering, .visit = lower};

/* For the nodes whose weights had no known shape before. */
