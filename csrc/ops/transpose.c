/* Transpose, and the ops that are a transposition between two reshapes. */
#include "base/walker.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

/* The order of a Transpose. Its count is UNKNOWN if the rank is. An empty order reverses. */
static ov_status_e read_order(const node *n, int_list *order) {
    int rank = n->in[0]->shape.rank;
    TRY(int_list_read(n->in[1], "order", order));
    if (order->count <= 0) {
        order->unknown = order->count == UNKNOWN ? UINT32_MAX : 0;
        order->count = rank;
        for (int i = 0; i < rank; i++) order->at[i] = rank - 1 - i;
        return OK;
    }
    if (rank == UNKNOWN && order->count <= MAX_RANK) rank = order->count;
    if (order->count != rank)
        return fail(PARAMETER_MISMATCH, "expected an order for the shape %s, got %d axes",
                    SHAPE_TEXT(&n->in[0]->shape), order->count);
    uint32_t seen;
    return int_list_read_axes(n->in[1], rank, false, order, &seen);
}

bool transpose_order(const node *n, int *order) {
    int_list list;
    if (read_order(n, &list) != OK || !int_list_is_known(&list)) return false;
    for (int i = 0; i < list.count; i++) order[i] = (int)list.at[i];
    return true;
}

static ov_status_e transpose_infer(node *n) {
    shape *y = &n->out[0]->shape;
    int_list order;
    TRY(read_order(n, &order));
    TRY(shape_of_rank(order.count, y));
    for (int i = 0; i < order.count; i++)
        if (int_list_has(&order, i)) y->dims[i] = shape_dim(&n->in[0]->shape, (int)order.at[i]);
    return OK;
}

static ov_status_e transpose_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    int_list order;
    TRY(read_order(s->node, &order));
    int64_t strides[MAX_RANK];
    index_strides(x, strides);
    region r;
    region_init(&r);
    for (int i = 0; i < order.count; i++)
        region_add_axis(&r, x->dims[order.at[i]], strides[order.at[i]]);
    return copy_whole(s, &r);
}

OP_DEFINE(op_transpose) = {
    .name = "Transpose",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = transpose_infer,
    .prepare = transpose_prepare,
    COPYING_OP,
};

static ov_status_e divide_dim(int64_t dim, int64_t parts, const char *what, int64_t *out) {
    if (parts < 1 || (dim != UNKNOWN && dim % parts))
        return fail(PARAMETER_MISMATCH, "expected %s that divides %" PRId64 ", got %" PRId64, what,
                    dim, parts);
    *out = dim == UNKNOWN ? UNKNOWN : dim / parts;
    return OK;
}

enum { BLOCKS_FIRST, DEPTH_FIRST };
static const attr block_attrs[] = {
    A_INT("block_size", 1), A_CHOICE("mode", "blocks_first", "blocks_first|depth_first"), {0}};

static ov_status_e blocks_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    const int64_t block = attr_int(n, "block_size");
    if (block < 1)
        return fail(PARAMETER_MISMATCH, "expected a positive block_size, got %" PRId64, block);
    TRY(expect_rank(n->in[0], "input", 3, MAX_RANK));
    *y = *x;
    for (int i = 2; i < x->rank; i++) {
        const int shrinks = n->op == &op_depth_to_space ? 1 : i, grows = 1 + i - shrinks;
        TRY(divide_dim(y->dims[shrinks], block, "a block_size", &y->dims[shrinks]));
        TRY(dim_multiply(y->dims[grows], block, &y->dims[grows]));
    }
    return OK;
}

/* DepthToSpace and SpaceToDepth copy the same region in opposite directions. */
static ov_status_e blocks_prepare(step *s) {
    const node *n = s->node;
    const bool to_space = n->op == &op_depth_to_space;
    const shape *deep = to_space ? &n->in[0]->shape : &n->out[0]->shape;
    const shape *wide = to_space ? &n->out[0]->shape : &n->in[0]->shape;
    const int64_t block = attr_int(n, "block_size"), cells = deep->dims[1] / wide->dims[1];
    const bool depth_first = attr_choice(n, "mode") == DEPTH_FIRST;
    int64_t deep_strides[MAX_RANK];
    index_strides(deep, deep_strides);

    region r;
    region_init(&r);
    region_add_axis(&r, wide->dims[0], deep_strides[0]);
    region_add_axis(&r, wide->dims[1], deep_strides[1] * (depth_first ? cells : 1));
    int64_t cell_stride = deep_strides[1] * (depth_first ? cells : deep->dims[1]);
    for (int i = 2; i < deep->rank; i++) {
        cell_stride /= block;
        region_add_axis(&r, deep->dims[i], deep_strides[i]);
        region_add_axis(&r, block, cell_stride);
    }
    if (to_space) return copy_whole(s, &r);

    /* The same axes by falling stride in the deep tensor, which is now the destination. */
    region back;
    region_init(&back);
    int64_t wide_stride = 1;
    for (int i = r.rank - 1; i >= 0; wide_stride *= r.dims[i--]) {
        int at = back.rank++;
        for (; at > 0 && back.to[at - 1] < r.from[i]; at--) {
            back.dims[at] = back.dims[at - 1];
            back.to[at] = back.to[at - 1];
            back.from[at] = back.from[at - 1];
        }
        back.dims[at] = r.dims[i];
        back.to[at] = r.from[i];
        back.from[at] = wide_stride;
    }
    return copy_whole(s, &back);
}

OP_DEFINE(op_depth_to_space) = {
    .name = "DepthToSpace",
    .opset = 1,
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = block_attrs,
    .moved_inputs = INPUT(0),
    .infer = blocks_infer,
    .prepare = blocks_prepare,
    COPYING_OP,
};

OP_DEFINE(op_space_to_depth) = {
    .name = "SpaceToDepth",
    .opset = 1,
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = block_attrs,
    .moved_inputs = INPUT(0),
    .infer = blocks_infer,
    .prepare = blocks_prepare,
    COPYING_OP,
};

static ov_status_e shuffle_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    n->out[0]->shape = *x;
    int axis = 0;
    if (x->rank != UNKNOWN) TRY(shape_axis(x->rank, attr_int(n, "axis"), &axis));
    int64_t members;
    return divide_dim(shape_dim(x, axis), attr_int(n, "group"), "a group", &members);
}

static ov_status_e shuffle_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    int axis;
    TRY(shape_axis(x->rank, attr_int(s->node, "axis"), &axis));
    const int64_t groups = attr_int(s->node, "group"), members = x->dims[axis] / groups;
    const int64_t inner = (int64_t)shape_span(x, axis + 1, x->rank);
    region r;
    region_init(&r);
    region_add_axis(&r, (int64_t)shape_span(x, 0, axis), x->dims[axis] * inner);
    region_add_axis(&r, members, inner);
    region_add_axis(&r, groups, members * inner);
    region_add_axis(&r, inner, 1);
    return copy_whole(s, &r);
}

OP_DEFINE(op_shuffle_channels) = {
    .name = "ShuffleChannels",
    .opset = 1,
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = SCHEMA(A_INT("axis", 1), A_INT("group", 1)),
    .moved_inputs = INPUT(0),
    .infer = shuffle_infer,
    .prepare = shuffle_prepare,
    COPYING_OP,
};

/* The block lengths and margins of SpaceToBatch and BatchToSpace. */
typedef struct batch_blocks {
    shape block, before, after;
} batch_blocks;

static ov_status_e read_batch_blocks(const node *n, batch_blocks *b) {
    static const char *const names[] = {"block shape", "first margins", "last margins"};
    shape *const lists[] = {&b->block, &b->before, &b->after};
    const int rank = n->in[0]->shape.rank;
    for (int i = 0; i < 3; i++) {
        TRY(int_list_read_shape(n->in[1 + i], names[i], lists[i]));
        if (lists[i]->rank == UNKNOWN) TRY(shape_of_rank(rank, lists[i]));
        if (lists[i]->rank != rank)
            return fail(PARAMETER_MISMATCH, "expected %d entries for the %s, got %d", rank,
                        names[i], lists[i]->rank);
        const int64_t neutral = i == 0;
        if (!dim_merge(&lists[i]->dims[0], neutral))
            return fail(PARAMETER_MISMATCH, "expected the %s to start with %" PRId64 ", got %s",
                        names[i], neutral, SHAPE_TEXT(lists[i]));
    }
    return OK;
}

static ov_status_e batch_blocks_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    TRY(expect_rank(n->in[0], "input", 2, MAX_RANK));
    if (x->rank == UNKNOWN) return OK;
    batch_blocks b;
    TRY(read_batch_blocks(n, &b));
    if (!shape_is_static(&b.block) || !shape_is_static(&b.before) || !shape_is_static(&b.after))
        return shape_of_rank(x->rank, y);
    *y = *x;
    for (int i = 1; i < x->rank; i++) {
        int64_t *dim = &y->dims[i];
        if (n->op == &op_space_to_batch) {
            TRY(dim_pad(*dim, b.before.dims[i], b.after.dims[i], dim));
            TRY(divide_dim(*dim, b.block.dims[i], "a block length", dim));
            TRY(dim_multiply(y->dims[0], b.block.dims[i], &y->dims[0]));
        } else {
            TRY(divide_dim(y->dims[0], b.block.dims[i], "a block length", &y->dims[0]));
            TRY(dim_multiply(*dim, b.block.dims[i], dim));
            TRY(dim_pad(*dim, -b.before.dims[i], -b.after.dims[i], dim));
        }
    }
    return OK;
}

/* One copy for each place in a block. Element j of that place's batch entry is element
 * j * block + place - before of the spatial tensor. */
static ov_status_e batch_blocks_prepare(step *s) {
    const node *n = s->node;
    const bool to_batch = n->op == &op_space_to_batch;
    const shape *space = to_batch ? &n->in[0]->shape : &n->out[0]->shape;
    const shape *batch = to_batch ? &n->out[0]->shape : &n->in[0]->shape;
    batch_blocks b;
    TRY(read_batch_blocks(n, &b));
    if (shape_count(&b.block) > MAX_COPIES)
        return fail(NOT_IMPLEMENTED, "expected blocks of at most %d elements, got %s", MAX_COPIES,
                    SHAPE_TEXT(&b.block));
    region r;
    if (to_batch && shape_count(batch) != shape_count(space)) {
        region_between(&r, batch, batch, NULL);
        r.input = COPY_FILL;
        TRY(copy_add(s, &r));
    }
    if (shape_count(space) == 0) return OK;
    int64_t place[MAX_RANK] = {0}, entry = 0;
    do {
        region_between(&r, space, &n->out[0]->shape, &n->in[0]->shape);
        int64_t *space_strides = to_batch ? r.from : r.to,
                *batch_strides = to_batch ? r.to : r.from;
        int64_t space_offset = 0, batch_offset = entry++ * space->dims[0] * batch_strides[0];
        for (int i = 1; i < space->rank; i++) {
            const int64_t block = b.block.dims[i], shift = place[i] - b.before.dims[i];
            const int64_t first = (block - 1 - shift) / block, start = first * block + shift;
            r.dims[i] = start < space->dims[i] ? (space->dims[i] - start + block - 1) / block : 0;
            batch_offset += first * batch_strides[i];
            if (r.dims[i]) space_offset += start * space_strides[i];
            if (r.dims[i] > 1) space_strides[i] *= block;
        }
        r.to_offset = to_batch ? batch_offset : space_offset;
        r.from_offset = to_batch ? space_offset : batch_offset;
        TRY(copy_add(s, &r));
    } while (index_next(&b.block, place));
    return OK;
}

OP_DEFINE(op_space_to_batch) = {
    .name = "SpaceToBatch",
    .opset = 2,
    .min_inputs = 4,
    .max_inputs = 4,
    .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3),
    .moved_inputs = INPUT(0),
    .infer = batch_blocks_infer,
    .prepare = batch_blocks_prepare,
    COPYING_OP,
};

OP_DEFINE(op_batch_to_space) = {
    .name = "BatchToSpace",
    .opset = 2,
    .min_inputs = 4,
    .max_inputs = 4,
    .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3),
    .moved_inputs = INPUT(0),
    .infer = batch_blocks_infer,
    .prepare = batch_blocks_prepare,
    COPYING_OP,
};
