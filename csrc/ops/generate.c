/* Ops that make a tensor from a few numbers. */
#include <math.h>
#include <string.h>

#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

static ov_status_e set_output_type(node *n) {
    const element_type type = attr_type(n, "output_type");
    if (!type_in(type, TYPES_ADDRESSABLE))
        return fail(PARAMETER_MISMATCH, "expected a type of whole bytes for output_type, got %s",
                    type_name(type));
    n->out[0]->type = type;
    return OK;
}

/* The start, stop and step of a Range, in the arithmetic of its output's type. */
typedef struct range {
    int64_t ints[3];
    double reals[3];
} range;

static bool range_read(const node *n, range *r) {
    for (size_t i = 0; i < 3; i++) {
        const value *v = n->in[i];
        if (!value_as_real(v, &r->reals[i])) return false;
        if (!type_is_integer(v->type))
            r->ints[i] = element_get_int(v->type, v->data, 0);
        else if (!value_int_at(v, 0, &r->ints[i]))
            return false;
    }
    return true;
}

static double range_length(const range *r, element_type type) {
    if (type_is_real(type)) return ceil((r->reals[1] - r->reals[0]) / r->reals[2]);
    const uint64_t start = (uint64_t)r->ints[0], stop = (uint64_t)r->ints[1],
                   step = (uint64_t)r->ints[2];
    if (step == 0) return NAN;
    if (r->ints[2] > 0 ? r->ints[1] <= r->ints[0] : r->ints[1] >= r->ints[0]) return 0;
    const uint64_t steps = r->ints[2] > 0 ? (stop - start - 1) / step : (start - stop - 1) / -step;
    return (double)steps + 1;
}

static ov_status_e range_infer(node *n) {
    static const char *const names[] = {"start", "stop", "step"};
    TRY(set_output_type(n));
    for (size_t i = 0; i < 3; i++) {
        const value *v = n->in[i];
        if (!type_in(v->type, TYPES_INTEGER | TYPES_REAL) ||
            (shape_is_static(&v->shape) && value_count(v) != 1))
            return fail(PARAMETER_MISMATCH, "expected one number for the %s, got %s %s", names[i],
                        type_name(v->type), SHAPE_TEXT(&v->shape));
    }
    n->out[0]->shape = SHAPE(UNKNOWN);
    range r;
    if (!range_read(n, &r)) return OK;
    const double length = range_length(&r, n->out[0]->type);
    if (r.reals[2] == 0 || !(length <= (double)MAX_ELEMENTS))
        return fail(PARAMETER_MISMATCH, "expected a finite range, got %g to %g in steps of %g",
                    r.reals[0], r.reals[1], r.reals[2]);
    n->out[0]->shape.dims[0] = length > 0 ? (int64_t)length : 0;
    return OK;
}

HOT static ov_status_e range_run(const step *s) {
    const element_type type = s->node->out[0]->type;
    const size_t count = value_count(s->node->out[0]);
    range r = {0};
    range_read(s->node, &r);
    const uint64_t start = (uint64_t)r.ints[0], stride = (uint64_t)r.ints[2];
    void *y = s->out[0];
    if (type == I64) {
        for (size_t i = 0; i < count; i++) ((uint64_t *)y)[i] = start + i * stride;
    } else if (type == I32) {
        for (size_t i = 0; i < count; i++) ((uint32_t *)y)[i] = (uint32_t)(start + i * stride);
    } else if (type == F32) {
        for (size_t i = 0; i < count; i++)
            ((float *)y)[i] = (float)(r.reals[0] + (double)i * r.reals[2]);
    } else {
        for (size_t i = 0; i < count; i++)
            if (type_is_real(type))
                element_set_real(type, y, i, r.reals[0] + (double)i * r.reals[2]);
            else
                element_set_int(type, y, i, (int64_t)(start + i * stride));
    }
    return OK;
}

OP_DEFINE(op_range) = {
    .name = "Range",
    .opset = 4,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_REQUIRED("output_type", ATTR_TYPE)),
    .shape_inputs = INPUT(0) | INPUT(1) | INPUT(2),
    .infer = range_infer,
    .run = range_run,
};

static ov_status_e one_hot_infer(node *n) {
    const shape *indices = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    int64_t depth;
    TRY(expect_integers(n->in[0], "indices"));
    TRY(int_read_length(n->in[1], "depth", &depth));
    TRY(expect_type(n->in[3], "off value", n->in[2]->type));
    for (size_t i = 2; i < 4; i++)
        if (!type_in(n->in[i]->type, TYPES_ADDRESSABLE) ||
            (shape_is_static(&n->in[i]->shape) && value_count(n->in[i]) != 1))
            return fail(PARAMETER_MISMATCH, "expected one value of whole bytes, got %s %s",
                        type_name(n->in[i]->type), SHAPE_TEXT(&n->in[i]->shape));
    n->out[0]->type = n->in[2]->type;
    if (indices->rank == UNKNOWN) return OK;
    int axis;
    TRY(shape_axis(indices->rank + 1, attr_int(n, "axis"), &axis));
    y->rank = 0;
    TRY(shape_append(y, indices, 0, axis));
    TRY(shape_append(y, &SHAPE(depth), 0, 1));
    return shape_append(y, indices, axis, indices->rank);
}

/* Fills the output with the off value, and then sets one element for each index in range. */
HOT static ov_status_e one_hot_run(const step *s) {
    const node *n = s->node;
    const shape *y = &n->out[0]->shape;
    int axis;
    TRY(shape_axis(y->rank, attr_int(n, "axis"), &axis));
    TRY(copy_run(s));
    const size_t outer = shape_span(y, 0, axis), inner = shape_span(y, axis + 1, y->rank);
    const size_t size = type_size(n->out[0]->type);
    const int64_t depth = y->dims[axis];
    const bool wraps = attr_choice(n, "negative_indices_mode") == 1 && n->in[0]->type != U64;
    for (size_t i = 0; i < outer; i++)
        for (size_t j = 0; j < inner; j++) {
            int64_t index = element_get_int(n->in[0]->type, s->in[0], i * inner + j);
            if (index < 0 && wraps) index += depth;
            if (index < 0 || index >= depth) continue;
            const size_t at = (i * (size_t)depth + (size_t)index) * inner + j;
            memcpy((char *)s->out[0] + at * size, s->in[2], size);
        }
    return OK;
}

static ov_status_e one_hot_prepare(step *s) {
    const shape *y = &s->node->out[0]->shape;
    region r;
    region_between(&r, y, y, NULL);
    r.input = 3;
    return copy_add(s, &r);
}

OP_DEFINE(op_one_hot) = {
    .name = "OneHot",
    .opset = 16,
    .min_inputs = 4,
    .max_inputs = 4,
    .attrs = SCHEMA(A_INT("axis", -1), A_CHOICE("negative_indices_mode", "ignore_negative",
                                                "ignore_negative|normalize")),
    .shape_inputs = INPUT(1),
    .infer = one_hot_infer,
    .prepare = one_hot_prepare,
    .run = one_hot_run,
};

static ov_status_e eye_infer(node *n) {
    shape matrix = {.rank = 2}, *y = &n->out[0]->shape;
    int_list diagonal;
    TRY(set_output_type(n));
    TRY(int_read_length(n->in[0], "rows", &matrix.dims[0]));
    TRY(int_read_length(n->in[1], "columns", &matrix.dims[1]));
    TRY(int_list_read_exactly(n->in[2], "diagonal", 1, &diagonal));
    y->rank = 0;
    if (n->in_count > 3) TRY(int_list_read_shape(n->in[3], "batch shape", y));
    return y->rank == UNKNOWN ? OK : shape_append(y, &matrix, 0, 2);
}

static ov_status_e eye_run(const step *s) {
    const value *y = s->node->out[0];
    const int64_t rows = shape_dim(&y->shape, -2), columns = shape_dim(&y->shape, -1);
    const int64_t diagonal = element_get_int(s->node->in[2]->type, s->in[2], 0);
    memset(s->out[0], 0, value_bytes(y));
    if (diagonal <= -rows || diagonal >= columns) return OK;
    for (size_t matrix = 0; matrix < value_count(y); matrix += (size_t)(rows * columns))
        for (int64_t i = diagonal < 0 ? -diagonal : 0; i < rows && i + diagonal < columns; i++)
            element_set_int(y->type, s->out[0], matrix + (size_t)(i * columns + i + diagonal), 1);
    return OK;
}

OP_DEFINE(op_eye) = {
    .name = "Eye",
    .opset = 9,
    .min_inputs = 3,
    .max_inputs = 4,
    .attrs = SCHEMA(A_REQUIRED("output_type", ATTR_TYPE)),
    .shape_inputs = INPUT(0) | INPUT(1) | INPUT(3),
    .infer = eye_infer,
    .run = eye_run,
};
