/* Ops that repeat their input. */
#include <string.h>

#include "base/walker.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { NUMPY, EXPLICIT, BIDIRECTIONAL, PDPD };

bool broadcast_aligns_last_axes(const node *n) {
    if (n->op != &op_broadcast) return false;
    const int mode = attr_choice(n, "mode");
    return mode == NUMPY || mode == BIDIRECTIONAL;
}

bool node_broadcasts_like_numpy(const node *n) {
    if (!(n->op->flags & OP_ELEMENTWISE)) return false;
    const attr *rule = node_attr(n, "auto_broadcast");
    return !rule || strcmp(rule->text, "numpy") == 0;
}

/* The output axis of each input axis. Both ranks are known. */
static ov_status_e broadcast_axes(const node *n, int out_rank, int_list *axes) {
    const shape *x = &n->in[0]->shape;
    const int mode = attr_choice(n, "mode");
    if (x->rank > out_rank)
        return fail(PARAMETER_MISMATCH, "cannot broadcast %s to rank %d", SHAPE_TEXT(x), out_rank);
    if (mode == EXPLICIT) {
        uint32_t named;
        TRY(int_list_read_exactly(n->in[2], "axes", x->rank, axes));
        return int_list_read_axes(n->in[2], out_rank, false, axes, &named);
    }
    int64_t first = out_rank - x->rank;
    if (mode == PDPD && attr_int(n, "axis") != -1) {
        if (attr_int(n, "axis") < 0 || attr_int(n, "axis") > first)
            return fail(PARAMETER_MISMATCH, "expected an axis of 0 to %" PRId64 ", got %" PRId64,
                        first, attr_int(n, "axis"));
        first = attr_int(n, "axis");
    }
    axes->count = x->rank;
    axes->unknown = 0;
    for (int i = 0; i < x->rank; i++) axes->at[i] = first + i;
    return OK;
}

static ov_status_e broadcast_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    const int mode = attr_choice(n, "mode");
    if (mode == EXPLICIT && n->in_count < 3)
        return fail(PARAMETER_MISMATCH, "the explicit mode needs the axes as a third input");
    TRY(int_list_read_shape(n->in[1], "shape", y));
    if (mode == BIDIRECTIONAL) return shape_broadcast(x, y, y);
    if (x->rank == UNKNOWN || y->rank == UNKNOWN) return OK;
    int_list axes;
    TRY(broadcast_axes(n, y->rank, &axes));
    for (int i = 0; i < x->rank; i++)
        if (int_list_has(&axes, i) && x->dims[i] != 1 &&
            !dim_merge(&y->dims[axes.at[i]], x->dims[i]))
            return fail(PARAMETER_MISMATCH, "cannot broadcast %s to %s", SHAPE_TEXT(x),
                        SHAPE_TEXT(y));
    return OK;
}

static ov_status_e broadcast_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape, *y = &s->node->out[0]->shape;
    int_list axes;
    TRY(broadcast_axes(s->node, y->rank, &axes));
    int64_t strides[MAX_RANK];
    index_strides(x, strides);
    region r;
    region_between(&r, y, y, NULL);
    for (int i = 0; i < x->rank; i++)
        if (x->dims[i] != 1) r.from[axes.at[i]] = strides[i];
    return copy_whole(s, &r);
}

OP_DEFINE(op_broadcast) = {
    .name = "Broadcast",
    .opset = 3,
    .min_inputs = 2,
    .max_inputs = 3,
    .attrs = SCHEMA(A_CHOICE("mode", "numpy", "numpy|explicit|bidirectional|pdpd"),
                    A_INT("axis", -1)),
    .shape_inputs = INPUT(1) | INPUT(2),
    .moved_inputs = INPUT(0),
    .infer = broadcast_infer,
    .prepare = broadcast_prepare,
    COPYING_OP,
};

/* The shorter of the input's shape and the repeats is extended with leading ones. */
static int64_t aligned_dim(const shape *s, int rank, int axis) {
    return axis < rank - s->rank ? 1 : s->dims[axis - (rank - s->rank)];
}

static ov_status_e tile_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape repeats, *y = &n->out[0]->shape;
    TRY(int_list_read_shape(n->in[1], "repeats", &repeats));
    if (x->rank == UNKNOWN || repeats.rank == UNKNOWN) return OK;
    y->rank = x->rank > repeats.rank ? x->rank : repeats.rank;
    for (int i = 0; i < y->rank; i++)
        TRY(dim_multiply(aligned_dim(x, y->rank, i), aligned_dim(&repeats, y->rank, i),
                         &y->dims[i]));
    return OK;
}

static ov_status_e tile_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape, *y = &s->node->out[0]->shape;
    region r;
    region_init(&r);
    int64_t stride = (int64_t)shape_count(x);
    for (int i = 0; i < y->rank; i++) {
        const int64_t dim = aligned_dim(x, y->rank, i);
        stride /= dim;
        region_add_axis(&r, y->dims[i] / dim, 0);
        region_add_axis(&r, dim, stride);
    }
    return copy_whole(s, &r);
}

OP_DEFINE(op_tile) = {
    .name = "Tile",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = tile_infer,
    .prepare = tile_prepare,
    COPYING_OP,
};
