/* Rewrites squeeze-and-excite blocks, which scale an image by a function of its mean, so that the
 * image goes through memory as few times as possible. */

#include "ops/image_pipeline.h"
#include "ops/int_list.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/pass.h"

static bool reduces_an_image(const node *n) {
    if (n->op != &op_reduce_mean && n->op != &op_reduce_max) return false;
    const value *x = n->in[0];
    int_list axes;
    uint32_t set;
    return is_image_op(x->producer) && x->shape.rank == IMAGE_RANK && value_count(x) > 0 &&
           value_count(x) < INT32_MAX / 2 &&
           int_list_read_axes(n->in[1], IMAGE_RANK, true, &axes, &set) == OK &&
           set == (1 << 1 | 1 << 2);
}

static value *add_pool(graph *g, value *x, int64_t rows, int64_t columns, bool maximum) {
    if (rows == 1 && columns == 1) return x;
    const int64_t kernel[] = {rows, columns};
    return OP_WITH(g, &op_image_pool,
                   ATTRS(A_INTS("kernel", kernel, 2), A_BOOL("maximum", maximum)), x);
}

/* Whether `n` is one affine map of each pixel, to at least as many channels. */
static bool widens_pixels(const node *n) {
    if (n->op != &op_image_convolution || n->in_count > CONV_RESIDUAL ||
        attr_int(n, "activation") != ACTIVATION_NONE || n->in[CONV_PAIRING]->shape.rank > 1)
        return false;
    window w;
    shape y;
    return image_window(n, &w, &y) == OK && window_is_pointwise(&w) &&
           shape_dim(&y, -1) <= shape_dim(&n->out[0]->shape, -1);
}

/* A pool along each row can share a pipeline with the layer that makes the rows. The mean of an
 * affine map is the map of the mean, so that map's output need not exist before the mean does. */
static bool split_reduction(rewrite *r, const node *n) {
    graph *g = r->to;
    const bool maximum = n->op == &op_reduce_max;
    const node *source = rewrite_get(r, n->in[0])->producer;
    const bool maps_last = !maximum && widens_pixels(source);
    value *x = maps_last ? source->in[CONV_X] : source->out[0];
    value *y = add_pool(g, x, 1, shape_dim(&x->shape, 2), maximum);
    y = add_pool(g, y, shape_dim(&x->shape, 1), 1, maximum);
    if (maps_last)
        y = OP_WITH(g, source->op, source->attrs, y, source->in[CONV_FILTERS],
                    source->in[CONV_PAIRING], source->in[CONV_BIAS]);
    return rewrite_set(r, n->out[0],
                       attr_bool(n, "keep_dims") ? y : OP(g, &op_squeeze, y, INTS(g, 1, 2)));
}

/* x + x s is x (1 + s). */
static bool merge_shortcut(rewrite *r, const node *n) {
    for (size_t i = 0; n->op == &op_add && i < 2; i++) {
        const value *x = n->in[i], *scaled = n->in[1 - i];
        const node *product = scaled->producer;
        if (product->op != &op_multiply || scaled->uses != 1 || !is_image_op(x->producer) ||
            (product->in[0] != x && product->in[1] != x))
            continue;
        const value *scale = product->in[product->in[0] == x];
        if (value_count(scale) >= value_count(x)) continue;
        graph *g = r->to;
        value *factor = OP(g, &op_add, rewrite_get(r, scale), graph_add_scalar(g, F32, 1));
        return rewrite_set(r, n->out[0], OP(g, &op_multiply, rewrite_get(r, x), factor));
    }
    return false;
}

/* A narrow layer has fewer filters than a band of its input has values, so it takes the scales. */
static bool fold_scales(rewrite *r, const node *n) {
    enum { MOST_OUTPUTS = 64 };
    window w;
    shape y;
    if (n->op != &op_image_convolution || n->in[CONV_X]->uses != 1 ||
        !value_is_from(n->in[CONV_X], &op_multiply) || n->in[CONV_FILTERS]->type != F32 ||
        value_count(n->in[CONV_PAIRING]) || attr_int(n, "groups") != 1 ||
        value_count(n->in[CONV_BIAS]) > MOST_OUTPUTS || image_window(n, &w, &y) != OK ||
        y.rank != IMAGE_RANK || !window_is_pointwise(&w) || shape_span(&y, 1, 3) < MOST_OUTPUTS)
        return false;
    const node *product = n->in[CONV_X]->producer;
    const size_t side = !shape_equal(&product->in[0]->shape, &y);
    if (!shape_equal(&product->in[side]->shape, &y) ||
        !shape_equal(&product->in[!side]->shape, &SHAPE(y.dims[0], 1, 1, y.dims[3])))
        return false;
    value *in[CONV_RESIDUAL + 1];
    for (size_t i = 0; i < n->in_count; i++) in[i] = rewrite_get(r, n->in[i]);
    in[CONV_X] = rewrite_get(r, product->in[side]);
    in[CONV_PAIRING] = rewrite_get(r, product->in[!side]);
    rewrite_copy_with(r, n, in, NULL);
    return true;
}

static bool visit(rewrite *r, const node *n) {
    return reduces_an_image(n) ? split_reduction(r, n) : merge_shortcut(r, n) || fold_scales(r, n);
}

const pass_def pass_image_means = {.wants = reduces_an_image, .visit = visit};
