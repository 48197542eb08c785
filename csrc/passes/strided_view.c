#include "passes/strided_view.h"

#include <math.h>

#include "base/walker.h"
#include "ops/math.h"
#include "ops/movement.h"

enum { MOST_STEPS = 12 };

strided_view strided_view_plain(const value *v) {
    strided_view view = {.base = v, .scale = 1};
    index_strides(&v->shape, view.strides);
    return view;
}

bool node_scales(const node *n, const value **x, double *factor) {
    if (n->op != &op_multiply && n->op != &op_divide) return false;
    const int side = n->op == &op_multiply && n->in[0]->data && value_count(n->in[0]) == 1;
    *x = n->in[side];
    if (!value_as_real(n->in[!side], factor) || !shape_equal(&(*x)->shape, &n->out[0]->shape))
        return false;
    if (n->op == &op_divide) *factor = 1 / *factor;
    return isfinite(*factor);
}

static bool read_axis(const value *axes, size_t index, int rank, int *axis) {
    int64_t given;
    return value_int_at(axes, index, &given) && shape_axis(rank, given, axis) == OK;
}

static bool slice_starts(const node *n, int64_t *starts) {
    const shape *whole = &n->in[0]->shape;
    for (size_t i = 0; i < value_count(n->in[1]); i++) {
        int axis = (int)i;
        int64_t start, stride;
        if (n->in_count > 4 && !read_axis(n->in[4], i, whole->rank, &axis)) return false;
        if (!value_int_at(n->in[1], i, &start) || !value_int_at(n->in[3], i, &stride) ||
            stride != 1)
            return false;
        starts[axis] = start >= 0                   ? start
                       : start > -whole->dims[axis] ? start + whole->dims[axis]
                                                    : 0;
    }
    return true;
}

bool value_is_box(const value *v, int64_t *starts, shape *lengths) {
    const node *n = v->producer;
    if (!n->in_count || !shape_is_static(&v->shape) || !value_count(v)) return false;
    const shape *whole = &n->in[0]->shape;
    int axis;
    for (int i = 0; i < whole->rank; i++) starts[i] = 0;
    *lengths = v->shape;
    if (n->op == &op_slice) return slice_starts(n, starts);
    if ((n->op == &op_split || n->op == &op_variadic_split) &&
        read_axis(n->in[1], 0, whole->rank, &axis)) {
        for (size_t i = 0; i < v->port; i++) starts[axis] += n->out[i]->shape.dims[axis];
        return true;
    }
    if (n->op != &op_gather || value_count(n->in[1]) != 1 || attr_int(n, "batch_dims") != 0)
        return false;
    if (!read_axis(n->in[2], 0, whole->rank, &axis) || !value_int_at(n->in[1], 0, &starts[axis]))
        return false;
    if (starts[axis] < 0) starts[axis] += whole->dims[axis];
    *lengths = *whole;
    lengths->dims[axis] = 1;
    return starts[axis] >= 0 && starts[axis] < whole->dims[axis];
}

/* Gives `view`, of the shape `from`, the shape `to`, if its strides allow that. */
static bool reshape_view(strided_view *view, const shape *from, const shape *to) {
    const strided_view old = *view;
    int source = from->rank;
    int64_t left = 1, stride = 1; /* of the run of elements that is being cut into axes */
    for (int axis = to->rank - 1; axis >= 0; axis--) {
        while (left % to->dims[axis] != 0) {
            if (source-- == 0) return false;
            if (from->dims[source] == 1) continue;
            if (left == 1)
                stride = old.strides[source];
            else if (old.strides[source] != stride * left)
                return false;
            left *= from->dims[source];
        }
        view->strides[axis] = stride;
        stride *= to->dims[axis];
        left /= to->dims[axis];
    }
    return true;
}

static strided_view trace(const value *v, int steps) {
    const node *n = v->producer;
    const value *x;
    double factor;
    int order[MAX_RANK];
    int64_t starts[MAX_RANK];
    shape lengths;
    strided_view view;
    if (steps == 0) return strided_view_plain(v);
    if (node_scales(n, &x, &factor)) {
        view = trace(x, steps - 1);
        view.scale *= factor;
        return view;
    }
    if (n->op == &op_transpose && transpose_order(n, order)) {
        const strided_view inner = view = trace(n->in[0], steps - 1);
        for (int i = 0; i < v->shape.rank; i++) view.strides[i] = inner.strides[order[i]];
        return view;
    }
    if (n->op->flags & OP_VIEW) {
        view = trace(n->in[0], steps - 1);
        if (reshape_view(&view, &n->in[0]->shape, &v->shape)) return view;
    } else if (value_is_box(v, starts, &lengths)) {
        view = trace(n->in[0], steps - 1);
        for (int i = 0; i < lengths.rank; i++) view.offset += starts[i] * view.strides[i];
        if (reshape_view(&view, &lengths, &v->shape)) return view;
    }
    return strided_view_plain(v);
}

strided_view strided_view_trace(const value *v) { return trace(v, MOST_STEPS); }
