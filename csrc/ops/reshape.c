/* ShapeOf, and the ops that give the same bytes another shape. */
#include "ops/int_list.h"
#include "ops/movement.h"

static ov_status_e shape_of_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    TRY(set_index_type(n, 0, "output_type"));
    n->out[0]->shape = SHAPE(x->rank);
    if (x->rank == UNKNOWN) return OK;
    int64_t dims[MAX_RANK];
    for (int i = 0; i < x->rank; i++) {
        if (n->out[0]->type == I32 && x->dims[i] > INT32_MAX)
            return fail(PARAMETER_MISMATCH, "the shape %s does not fit i32", SHAPE_TEXT(x));
        dims[i] = x->dims[i] == UNKNOWN ? NOT_KNOWN : x->dims[i];
    }
    return value_set_ints(n->out[0], dims);
}

static ov_status_e shape_of_run(const step *s) {
    const shape *x = &s->node->in[0]->shape;
    for (int i = 0; i < x->rank; i++)
        element_set_int(s->node->out[0]->type, s->out[0], (size_t)i, x->dims[i]);
    return OK;
}

OP_DEFINE(op_shape_of) = {
    .name = "ShapeOf",
    .opset = 3,
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = SCHEMA(A_TYPE("output_type", I64)),
    .flags = OP_SHAPE_ONLY,
    .infer = shape_of_infer,
    .run = shape_of_run,
};

/* The product of the dimensions whose bit in `skipped` is clear, or UNKNOWN. */
static ov_status_e product_without(const shape *s, uint32_t skipped, int64_t *out) {
    *out = s->rank == UNKNOWN ? UNKNOWN : 1;
    for (int i = 0; i < s->rank; i++)
        if (!((skipped >> i) & 1)) TRY(dim_multiply(*out, s->dims[i], out));
    return OK;
}

/* Fills in the axis `rest`, or checks the counts if there is none. Axes that were `copied` from the
 * input cancel out, so they need not be known. */
static ov_status_e reshape_balance(const shape *x, shape *y, uint32_t copied, int rest) {
    int64_t have, want;
    TRY(product_without(x, copied, &have));
    TRY(product_without(y, copied | (rest == UNKNOWN ? 0 : 1U << rest), &want));
    if (have == UNKNOWN || want == UNKNOWN) return OK;
    if (rest == UNKNOWN ? have == want : want ? have % want == 0 : have == 0) {
        if (rest != UNKNOWN) y->dims[rest] = want ? have / want : 0;
        return OK;
    }
    if (!shape_is_static(x)) return OK;
    TRY(product_without(y, 0, &want));
    if (shape_count(x) != 0 || want != 0)
        return fail(PARAMETER_MISMATCH, "cannot reshape %s to %s: the numbers of elements differ",
                    SHAPE_TEXT(x), SHAPE_TEXT(y));
    if (rest != UNKNOWN) y->dims[rest] = 0;
    return OK;
}

static ov_status_e reshape_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    int_list dims;
    TRY(int_list_read(n->in[1], "shape", &dims));
    if (n->in[1]->shape.rank == 0 && int_list_has(&dims, 0) && dims.at[0] == 1) dims.count = 0;
    TRY(shape_of_rank(dims.count, y));
    const bool special_zero = attr_bool(n, "special_zero");
    uint32_t copied = 0;
    int rest = UNKNOWN;
    for (int i = 0; i < dims.count; i++) {
        if (!int_list_has(&dims, i)) continue;
        if (dims.at[i] == 0 && special_zero) {
            if (x->rank != UNKNOWN && i >= x->rank)
                return fail(PARAMETER_MISMATCH, "cannot copy dimension %d of %s", i, SHAPE_TEXT(x));
            y->dims[i] = shape_dim(x, i);
            copied |= 1U << i;
        } else if (dims.at[i] == -1 && rest == UNKNOWN) {
            rest = i;
        } else if (dims.at[i] < 0) {
            return fail(PARAMETER_MISMATCH,
                        "expected lengths and at most one -1 in the shape, got %" PRId64
                        " on axis %d",
                        dims.at[i], i);
        } else {
            y->dims[i] = dims.at[i];
        }
    }
    return reshape_balance(x, y, copied, rest);
}

OP_DEFINE(op_reshape) = {
    .name = "Reshape",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_BOOL("special_zero", false)),
    .flags = OP_VIEW,
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = reshape_infer,
};

/* An axis that is named but is not of length 1 stays. With no axes named, all of length 1 go. */
static ov_status_e squeeze_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    if (x->rank == UNKNOWN) return OK;
    int_list axes = {.count = 0};
    uint32_t named = 0;
    if (n->in_count > 1) TRY(int_list_read_axes(n->in[1], x->rank, true, &axes, &named));
    if (!int_list_is_known(&axes)) return OK;
    const bool may_stay = axes.count == 0 || attr_bool(n, "allow_axis_skip");
    y->rank = 0;
    for (int i = 0; i < x->rank; i++) {
        const bool wanted = axes.count == 0 || (named >> i) & 1;
        if (wanted && x->dims[i] == UNKNOWN && may_stay) return shape_of_rank(UNKNOWN, y);
        if (!wanted || (x->dims[i] != 1 && x->dims[i] != UNKNOWN)) y->dims[y->rank++] = x->dims[i];
    }
    return OK;
}

OP_DEFINE(op_squeeze) = {
    .name = "Squeeze",
    .opset = 15,
    .min_inputs = 1,
    .max_inputs = 2,
    .attrs = SCHEMA(A_BOOL("allow_axis_skip", false)),
    .flags = OP_VIEW,
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = squeeze_infer,
};

static ov_status_e unsqueeze_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    int_list axes;
    TRY(int_list_read(n->in[1], "axes", &axes));
    if (x->rank == UNKNOWN || axes.count == UNKNOWN) return OK;
    TRY(shape_of_rank(x->rank + axes.count, y));
    uint32_t added;
    TRY(int_list_read_axes(n->in[1], y->rank, false, &axes, &added));
    if (!int_list_is_known(&axes)) return OK;
    for (int i = 0, kept = 0; i < y->rank; i++) y->dims[i] = (added >> i) & 1 ? 1 : x->dims[kept++];
    return OK;
}

OP_DEFINE(op_unsqueeze) = {
    .name = "Unsqueeze",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .flags = OP_VIEW,
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = unsqueeze_infer,
};

static ov_status_e identity_infer(node *n) {
    n->out[0]->shape = n->in[0]->shape;
    return OK;
}

OP_DEFINE(op_identity) = {
    .name = "Identity",
    .opset = 16,
    .min_inputs = 1,
    .max_inputs = 1,
    .flags = OP_VIEW,
    .moved_inputs = INPUT(0),
    .infer = identity_infer,
};
