/* Ops that read or write a regularly spaced window of a tensor. */
#include "base/walker.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

/* For each axis of the input: which of its elements are taken. A length may be UNKNOWN. */
typedef struct window {
    shape lengths;
    int64_t start[MAX_RANK], step[MAX_RANK];
} window;

static void window_whole(window *w, const shape *x) {
    w->lengths = *x;
    for (int i = 0; i < x->rank; i++) {
        w->start[i] = 0;
        w->step[i] = 1;
    }
}

static int64_t clamp_bound(int64_t bound, int64_t dim, int64_t least, int64_t most) {
    if (bound < 0) bound += dim;
    return bound < least ? least : bound > most ? most : bound;
}

/* Narrows an axis that is still whole, as a Python slice does. */
static ov_status_e window_narrow(window *w, int axis, int64_t start, int64_t stop, int64_t step) {
    if (step == 0) return fail(PARAMETER_MISMATCH, "expected a step other than 0 on axis %d", axis);
    const int64_t dim = w->lengths.dims[axis];
    if (dim == UNKNOWN) return OK;
    const int64_t back = step < 0;
    start = clamp_bound(start, dim, -back, dim - back);
    stop = clamp_bound(stop, dim, -back, dim - back);
    const int64_t span = back ? start - stop : stop - start;
    const int64_t length = span <= 0 ? 0 : 1 + (back ? -((span - 1) / step) : (span - 1) / step);
    w->lengths.dims[axis] = length;
    w->start[axis] = length ? start : 0;
    w->step[axis] = length > 1 ? step : 1;
    return OK;
}

/* The window's strides and offset within the dense tensor `x`. */
static int64_t window_place(const window *w, const shape *x, int64_t *strides) {
    int64_t offset = 0;
    index_strides(x, strides);
    for (int i = 0; i < x->rank; i++) {
        offset += w->start[i] * strides[i];
        strides[i] *= w->step[i];
    }
    return offset;
}

static ov_status_e window_read_out(step *s, const window *w) {
    region r;
    region_between(&r, &w->lengths, &w->lengths, NULL);
    r.from_offset = window_place(w, &s->node->in[0]->shape, r.from);
    return copy_whole(s, &r);
}

/* The window of a Slice or SliceScatter, whose starts are input `first`. */
static ov_status_e slice_window(const node *n, size_t first, window *w) {
    const shape *x = &n->in[0]->shape;
    int_list start, stop, steps, axes;
    window_whole(w, x);
    TRY(int_list_read(n->in[first], "starts", &start));
    TRY(int_list_read_exactly(n->in[first + 1], "stops", start.count, &stop));
    TRY(int_list_read_exactly(n->in[first + 2], "steps", start.count, &steps));
    if (x->rank == UNKNOWN) return OK;
    if (n->in_count > first + 3) {
        uint32_t named;
        TRY(int_list_read_exactly(n->in[first + 3], "axes", start.count, &axes));
        TRY(int_list_read_axes(n->in[first + 3], x->rank, false, &axes, &named));
    } else {
        if (start.count > x->rank)
            return fail(PARAMETER_MISMATCH, "cannot slice %d axes of %s", start.count,
                        SHAPE_TEXT(x));
        axes.count = start.count;
        axes.unknown = 0;
        for (int i = 0; i < axes.count; i++) axes.at[i] = i;
    }
    if (!int_list_is_known(&axes)) return shape_of_rank(x->rank, &w->lengths);
    for (int i = 0; i < axes.count; i++) {
        const int axis = (int)axes.at[i];
        if (int_list_has(&start, i) && int_list_has(&stop, i) && int_list_has(&steps, i))
            TRY(window_narrow(w, axis, start.at[i], stop.at[i], steps.at[i]));
        else
            w->lengths.dims[axis] = UNKNOWN;
    }
    return OK;
}

static ov_status_e slice_infer(node *n) {
    window w;
    TRY(slice_window(n, 1, &w));
    n->out[0]->shape = w.lengths;
    return OK;
}

static ov_status_e slice_prepare(step *s) {
    window w;
    TRY(slice_window(s->node, 1, &w));
    return window_read_out(s, &w);
}

OP_DEFINE(op_slice) = {
    .name = "Slice",
    .opset = 8,
    .min_inputs = 4,
    .max_inputs = 5,
    .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3) | INPUT(4),
    .moved_inputs = INPUT(0),
    .infer = slice_infer,
    .prepare = slice_prepare,
    COPYING_OP,
};

static ov_status_e slice_scatter_infer(node *n) {
    window w;
    TRY(expect_type(n->in[1], "updates", n->in[0]->type));
    TRY(slice_window(n, 2, &w));
    if (!shape_compatible(&w.lengths, &n->in[1]->shape))
        return fail(PARAMETER_MISMATCH, "expected updates of shape %s, got %s",
                    SHAPE_TEXT(&w.lengths), SHAPE_TEXT(&n->in[1]->shape));
    n->out[0]->shape = n->in[0]->shape;
    return OK;
}

static ov_status_e slice_scatter_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    window w;
    TRY(slice_window(s->node, 2, &w));
    region r;
    region_between(&r, x, x, x);
    TRY(copy_add(s, &r));
    region_between(&r, &w.lengths, x, &w.lengths);
    r.input = 1;
    r.to_offset = window_place(&w, x, r.to);
    return copy_add(s, &r);
}

OP_DEFINE(op_slice_scatter) = {
    .name = "SliceScatter",
    .opset = 15,
    .min_inputs = 5,
    .max_inputs = 6,
    .shape_inputs = INPUT(2) | INPUT(3) | INPUT(4) | INPUT(5),
    .moved_inputs = INPUT(0) | INPUT(1),
    .infer = slice_scatter_infer,
    .prepare = slice_scatter_prepare,
    COPYING_OP,
};

/* The entries of a StridedSlice, each of which is like one item of a NumPy subscript. */
typedef struct subscript {
    int_list begin, end, steps;
    uint32_t open_begin, open_end, new_axis, shrink, ellipsis;
} subscript;

static uint32_t mask_bits(const node *n, const char *name, int count) {
    const attr *mask = node_attr(n, name);
    uint32_t bits = 0;
    for (size_t i = 0; i < mask->count && (int)i < count; i++)
        bits |= (uint32_t)(mask->ints[i] != 0) << i;
    return bits;
}

static ov_status_e subscript_read(const node *n, subscript *sub) {
    TRY(int_list_read(n->in[1], "starts", &sub->begin));
    const int count = sub->begin.count;
    TRY(int_list_read_exactly(n->in[2], "ends", count, &sub->end));
    sub->steps = (int_list){.count = count};
    for (int i = 0; i < count; i++) sub->steps.at[i] = 1;
    if (n->in_count > 3) TRY(int_list_read_exactly(n->in[3], "strides", count, &sub->steps));
    sub->open_begin = mask_bits(n, "begin_mask", count);
    sub->open_end = mask_bits(n, "end_mask", count);
    sub->ellipsis = mask_bits(n, "ellipsis_mask", count);
    sub->new_axis = mask_bits(n, "new_axis_mask", count) & ~sub->ellipsis;
    sub->shrink = mask_bits(n, "shrink_axis_mask", count) & ~sub->ellipsis & ~sub->new_axis;
    if (__builtin_popcount(sub->ellipsis) > 1)
        return fail(PARAMETER_MISMATCH, "expected at most one ellipsis, got %d",
                    __builtin_popcount(sub->ellipsis));
    return OK;
}

/* Applies entry `i`, an index or a slice, to `axis`. */
static ov_status_e subscript_apply(const subscript *sub, int i, int axis, window *w) {
    const bool open_begin = (sub->open_begin >> i) & 1, open_end = (sub->open_end >> i) & 1;
    const bool begin_known = open_begin || int_list_has(&sub->begin, i);
    int64_t *length = &w->lengths.dims[axis];
    if ((sub->shrink >> i) & 1) {
        const int64_t index = open_begin || !begin_known ? 0 : sub->begin.at[i];
        if (*length != UNKNOWN && (index < -*length || index >= *length))
            return fail(OUT_OF_BOUNDS, "index %" PRId64 " is outside axis %d, of length %" PRId64,
                        index, axis, *length);
        return window_narrow(w, axis, index, INT64_MAX, INT64_MAX);
    }
    if (!begin_known || !(open_end || int_list_has(&sub->end, i)) ||
        !int_list_has(&sub->steps, i)) {
        *length = UNKNOWN;
        return OK;
    }
    const int64_t step = sub->steps.at[i], far = step < 0 ? INT64_MIN : INT64_MAX;
    int64_t begin = open_begin ? ~far : sub->begin.at[i];
    if (begin < -*length) begin = 0; /* even backwards, unlike in Python */
    return window_narrow(w, axis, begin, open_end ? far : sub->end.at[i], step);
}

static ov_status_e strided_slice_window(const node *n, window *w, shape *y) {
    const shape *x = &n->in[0]->shape;
    subscript sub;
    TRY(subscript_read(n, &sub));
    window_whole(w, x);
    *y = SHAPE_UNRANKED;
    if (x->rank == UNKNOWN || sub.begin.count == UNKNOWN) return OK;
    const int named = sub.begin.count - __builtin_popcount(sub.ellipsis | sub.new_axis);
    if (named > x->rank)
        return fail(PARAMETER_MISMATCH, "cannot slice %d axes of %s", named, SHAPE_TEXT(x));
    y->rank = 0;
    int axis = 0;
    for (int i = 0; i < sub.begin.count; i++) {
        if ((sub.ellipsis >> i) & 1) {
            TRY(shape_append(y, x, axis, axis + x->rank - named));
            axis += x->rank - named;
        } else if ((sub.new_axis >> i) & 1) {
            TRY(shape_append(y, &SHAPE(1), 0, 1));
        } else {
            TRY(subscript_apply(&sub, i, axis, w));
            if (!((sub.shrink >> i) & 1)) TRY(shape_append(y, &w->lengths, axis, axis + 1));
            axis++;
        }
    }
    return shape_append(y, x, axis, x->rank);
}

static ov_status_e strided_slice_infer(node *n) {
    window w;
    return strided_slice_window(n, &w, &n->out[0]->shape);
}

static ov_status_e strided_slice_prepare(step *s) {
    window w;
    shape y;
    TRY(strided_slice_window(s->node, &w, &y));
    return window_read_out(s, &w);
}

OP_DEFINE(op_strided_slice) = {
    .name = "StridedSlice",
    .opset = 1,
    .min_inputs = 3,
    .max_inputs = 4,
    .attrs = SCHEMA(A_INTS("begin_mask", NULL, 0), A_INTS("end_mask", NULL, 0),
                    A_INTS("new_axis_mask", NULL, 0), A_INTS("shrink_axis_mask", NULL, 0),
                    A_INTS("ellipsis_mask", NULL, 0)),
    .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3),
    .moved_inputs = INPUT(0),
    .infer = strided_slice_infer,
    .prepare = strided_slice_prepare,
    COPYING_OP,
};

/* A bit for each axis that is known to be reversed. */
static ov_status_e reversed_axes(const node *n, uint32_t *axes) {
    const value *which = n->in[1];
    const int rank = n->in[0]->shape.rank;
    *axes = 0;
    if (attr_choice(n, "mode") == 0) {
        int_list list;
        return rank == UNKNOWN ? OK : int_list_read_axes(which, rank, true, &list, axes);
    }
    TRY(expect_type(which, "mask", BOOLEAN));
    if (!shape_compatible(&which->shape, &SHAPE(rank)))
        return fail(PARAMETER_MISMATCH, "expected a mask of shape %s, got %s",
                    SHAPE_TEXT(&SHAPE(rank)), SHAPE_TEXT(&which->shape));
    for (int i = 0; which->data && i < rank; i++)
        *axes |= (uint32_t)(element_get_int(BOOLEAN, which->data, (size_t)i) != 0) << i;
    return OK;
}

static ov_status_e reverse_infer(node *n) {
    uint32_t axes;
    n->out[0]->shape = n->in[0]->shape;
    return reversed_axes(n, &axes);
}

static ov_status_e reverse_prepare(step *s) {
    uint32_t axes;
    TRY(reversed_axes(s->node, &axes));
    window w;
    window_whole(&w, &s->node->in[0]->shape);
    for (int i = 0; i < w.lengths.rank; i++)
        if ((axes >> i) & 1) TRY(window_narrow(&w, i, -1, INT64_MIN, -1));
    return window_read_out(s, &w);
}

OP_DEFINE(op_reverse) = {
    .name = "Reverse",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_CHOICE("mode", "index", "index|mask")),
    .shape_inputs = INPUT(1),
    .moved_inputs = INPUT(0),
    .infer = reverse_infer,
    .prepare = reverse_prepare,
    COPYING_OP,
};
