/* The mean or maximum over a whole image, as in squeeze-and-excite blocks, becomes a pool along
 * each row and then one down the column that results. The first can share a pipeline with the layer
 * that makes the rows, and see them while they are in the cache. */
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

static bool split_reduction(rewrite *r, const node *n) {
    if (!reduces_an_image(n)) return false;
    graph *g = r->to;
    const shape *x = &n->in[0]->shape;
    const bool maximum = n->op == &op_reduce_max;
    value *y = add_pool(g, rewrite_get(r, n->in[0]), 1, x->dims[2], maximum);
    y = add_pool(g, y, x->dims[1], 1, maximum);
    return rewrite_set(r, n->out[0],
                       attr_bool(n, "keep_dims") ? y : OP(g, &op_squeeze, y, INTS(g, 1, 2)));
}

PASS_DEFINE(image_means) = {
    .name = "image means",
    .time = AT_PLAN,
    .order = 62,
    .wants = reduces_an_image,
    .visit = split_reduction,
};
