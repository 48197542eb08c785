/* Joining and splitting along one axis. */
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { MAX_SPLITS = 1 << 16 };

/* Copies `rows` runs of `length` elements, between rows of the given widths. */
static void region_of_rows(region *r, size_t rows, size_t length, size_t to_width,
                           size_t from_width) {
    region_init(r);
    region_add_axis(r, (int64_t)rows, (int64_t)from_width);
    region_add_axis(r, (int64_t)length, 1);
    r->to[0] = (int64_t)to_width;
    r->to[1] = 1;
}

static ov_status_e concat_infer(node *n) {
    shape *y = &n->out[0]->shape;
    int axis = 0;
    int64_t total = 0;
    for (size_t i = 0; i < n->in_count; i++) {
        const shape *x = &n->in[i]->shape;
        TRY(expect_type(n->in[i], "inputs", n->in[0]->type));
        if (x->rank != UNKNOWN && y->rank == UNKNOWN) {
            TRY(shape_axis(x->rank, attr_int(n, "axis"), &axis));
            *y = *x;
        }
        bool fits = x->rank == UNKNOWN || x->rank == y->rank;
        for (int k = 0; fits && k < x->rank; k++)
            fits = k == axis || dim_merge(&y->dims[k], x->dims[k]);
        if (!fits)
            return fail(PARAMETER_MISMATCH,
                        "expected input %zu to match %s on all axes but %d, got %s", i,
                        SHAPE_TEXT(y), axis, SHAPE_TEXT(x));
        const int64_t length = shape_dim(x, axis);
        if (length == UNKNOWN)
            total = UNKNOWN;
        else if (total <= MAX_ELEMENTS)
            TRY(dim_pad(total, 0, length, &total));
    }
    if (y->rank != UNKNOWN) y->dims[axis] = total;
    return OK;
}

static ov_status_e concat_prepare(step *s) {
    const node *n = s->node;
    const shape *y = &n->out[0]->shape;
    if (value_count(n->in[0]) == shape_count(y)) return step_view(s, 0, 0);
    int axis;
    TRY(shape_axis(y->rank, attr_int(n, "axis"), &axis));
    const size_t rows = shape_span(y, 0, axis), width = shape_span(y, axis, y->rank);
    for (size_t i = 0, offset = 0; i < n->in_count; i++) {
        const size_t length = shape_span(&n->in[i]->shape, axis, y->rank);
        region r;
        region_of_rows(&r, rows, length, width, length);
        r.input = (int)i;
        r.to_offset = (int64_t)offset;
        TRY(copy_add(s, &r));
        offset += length;
    }
    return OK;
}

OP_DEFINE(op_concat) = {
    .name = "Concat",
    .opset = 1,
    .min_inputs = 1,
    .max_inputs = ANY_COUNT,
    .attrs = SCHEMA(A_REQUIRED("axis", ATTR_INT)),
    .moved_inputs = ALL_INPUTS,
    .infer = concat_infer,
    .prepare = concat_prepare,
    COPYING_OP,
};

/* A count that cannot be right gives one output, and `infer` says why. */
static size_t split_count(const node *n) {
    const int64_t count =
        n->op == &op_split ? attr_int(n, "num_splits") : shape_dim(&n->in[2]->shape, 0);
    return count >= 1 && count <= MAX_SPLITS ? (size_t)count : 1;
}

/* Gives every output the input's shape, but for the axis. */
static ov_status_e split_shapes(node *n, int *axis) {
    const shape *x = &n->in[0]->shape;
    TRY(int_read_axis(n->in[1], x->rank, axis));
    for (size_t i = 0; i < n->out_count; i++) {
        n->out[i]->shape = *x;
        if (*axis == UNKNOWN)
            TRY(shape_of_rank(x->rank, &n->out[i]->shape));
        else
            n->out[i]->shape.dims[*axis] = UNKNOWN;
    }
    return OK;
}

static ov_status_e split_infer(node *n) {
    const int64_t count = attr_int(n, "num_splits");
    if (count != (int64_t)n->out_count)
        return fail(PARAMETER_MISMATCH, "expected 1 to %d for num_splits, got %" PRId64, MAX_SPLITS,
                    count);
    int axis;
    TRY(split_shapes(n, &axis));
    const int64_t dim = axis == UNKNOWN ? UNKNOWN : n->in[0]->shape.dims[axis];
    if (dim == UNKNOWN) return OK;
    if (dim % count)
        return fail(PARAMETER_MISMATCH, "cannot split axis %d of %s into %" PRId64 " equal parts",
                    axis, SHAPE_TEXT(&n->in[0]->shape), count);
    for (size_t i = 0; i < n->out_count; i++) n->out[i]->shape.dims[axis] = dim / count;
    return OK;
}

static ov_status_e variadic_split_infer(node *n) {
    const value *lengths = n->in[2];
    TRY(expect_integers(lengths, "lengths"));
    if (lengths->shape.rank != 1 || lengths->shape.dims[0] != (int64_t)n->out_count)
        return fail(PARAMETER_MISMATCH, "expected a vector of 1 to %d lengths, got the shape %s",
                    MAX_SPLITS, SHAPE_TEXT(&lengths->shape));
    int axis;
    TRY(split_shapes(n, &axis));
    if (axis == UNKNOWN) return OK;
    const int64_t dim = n->in[0]->shape.dims[axis];
    int64_t total = 0, *rest = NULL;
    bool known = dim != UNKNOWN;
    for (size_t i = 0; i < n->out_count; i++) {
        int64_t length, *out = &n->out[i]->shape.dims[axis];
        if (!value_int_at(lengths, i, &length))
            known = false;
        else if (length == -1 && !rest)
            rest = out;
        else if (length >= 0 && length <= MAX_ELEMENTS - total)
            total += *out = length;
        else
            return fail(PARAMETER_MISMATCH, "expected lengths and at most one -1, got %" PRId64,
                        length);
    }
    if (!known) return OK;
    if (rest ? total > dim : total != dim)
        return fail(PARAMETER_MISMATCH,
                    "expected lengths that add up to %" PRId64 " on axis %d, got %" PRId64, dim,
                    axis, total);
    if (rest) *rest = dim - total;
    return OK;
}

static ov_status_e split_prepare(step *s) {
    const node *n = s->node;
    const shape *x = &n->in[0]->shape;
    int axis;
    TRY(int_read_axis(n->in[1], x->rank, &axis));
    const size_t rows = shape_span(x, 0, axis), width = shape_span(x, axis, x->rank);
    for (size_t i = 0, offset = 0; i < n->out_count; i++) {
        const size_t length = shape_span(&n->out[i]->shape, axis, x->rank);
        region r;
        region_of_rows(&r, rows, length, length, width);
        r.output = (int)i;
        r.from_offset = (int64_t)offset;
        TRY(rows == 1 ? step_view(s, i, offset * type_size(n->in[0]->type)) : copy_add(s, &r));
        offset += length;
    }
    return OK;
}

OP_DEFINE(op_split) = {
    .name = "Split",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .count_outputs = split_count,
    .attrs = SCHEMA(A_REQUIRED("num_splits", ATTR_INT)),
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = split_infer,
    .prepare = split_prepare,
    COPYING_OP,
};

OP_DEFINE(op_variadic_split) = {
    .name = "VariadicSplit",
    .opset = 1,
    .min_inputs = 3,
    .max_inputs = 3,
    .count_outputs = split_count,
    .shape_inputs = INPUT(1) | INPUT(2),
    .moved_inputs = INPUT(0),
    .infer = variadic_split_infer,
    .prepare = split_prepare,
    COPYING_OP,
};
