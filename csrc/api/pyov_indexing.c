/* The public face of the index walker. */
#include "pyov/indexing.h"

#include "api/handles.h"
#include "base/walker.h"

static ov_status_e need_coordinates(int64_t rank, const int64_t *coordinates) {
    if (rank == 0 || coordinates) return OK;
    return fail(INVALID_C_PARAM, "expected an array of %" PRId64 " integers, got NULL", rank);
}

/* `index` has a coordinate for each axis of `s`. */
static ov_status_e check_coordinates(const shape *s, const int64_t *index, bool broadcast) {
    TRY(need_coordinates(s->rank, index));
    for (int i = 0; i < s->rank; i++)
        if (index[i] < 0 || (index[i] >= s->dims[i] && !(broadcast && s->dims[i] == 1)))
            return fail(OUT_OF_BOUNDS, "index %" PRId64 " is outside axis %d of the shape %s",
                        index[i], i, SHAPE_TEXT(s));
    return OK;
}

ov_status_e pyov_shape_count(ov_shape_t shape, int64_t *count) {
    NEED(count);
    struct shape s;
    TRY(shape_import(shape, &s));
    *count = (int64_t)shape_count(&s);
    return OK;
}

ov_status_e pyov_shape_strides(ov_shape_t shape, int64_t *strides) {
    struct shape s;
    TRY(shape_import(shape, &s));
    TRY(need_coordinates(s.rank, strides));
    index_strides(&s, strides);
    return OK;
}

ov_status_e pyov_index_next(ov_shape_t shape, int64_t *index, bool *more) {
    NEED(more);
    struct shape s;
    TRY(shape_import(shape, &s));
    TRY(check_coordinates(&s, index, false));
    *more = index_next(&s, index);
    return OK;
}

ov_status_e pyov_index_to_offset(ov_shape_t shape, const int64_t *index, int64_t *offset) {
    NEED(offset);
    struct shape s;
    TRY(shape_import(shape, &s));
    TRY(check_coordinates(&s, index, false));
    *offset = index_to_offset(&s, index);
    return OK;
}

ov_status_e pyov_index_from_offset(ov_shape_t shape, int64_t offset, int64_t *index) {
    struct shape s;
    TRY(shape_import(shape, &s));
    TRY(need_coordinates(s.rank, index));
    if (offset < 0 || offset >= (int64_t)shape_count(&s))
        return fail(OUT_OF_BOUNDS, "offset %" PRId64 " is outside the %zu elements of the shape %s",
                    offset, shape_count(&s), SHAPE_TEXT(&s));
    index_from_offset(&s, offset, index);
    return OK;
}

ov_status_e pyov_index_broadcast_offset(ov_shape_t shape, int64_t rank, const int64_t *index,
                                        int64_t *offset) {
    NEED(offset);
    struct shape s;
    TRY(shape_import(shape, &s));
    if (rank < s.rank)
        return fail(PARAMETER_MISMATCH,
                    "expected at least %d coordinates for the shape %s, got %" PRId64, s.rank,
                    SHAPE_TEXT(&s), rank);
    TRY(need_coordinates(rank, index));
    const int64_t *trailing = index ? index + (rank - s.rank) : NULL;
    TRY(check_coordinates(&s, trailing, true));
    *offset = index_to_offset(&s, trailing);
    return OK;
}

ov_status_e pyov_shape_broadcast(ov_shape_t a, ov_shape_t b, ov_shape_t *result) {
    NEED(result);
    shape left, right;
    TRY(shape_import(a, &left));
    TRY(shape_import(b, &right));
    TRY(shape_broadcast(&left, &right, &left));
    TRY(shape_check(&left));
    return shape_export(&left, result);
}

/* Lengths low..high. It is empty if low is above high. */
typedef struct interval {
    int64_t low, high;
} interval;

/* The lengths of the axis `back` from the end. */
static interval lengths_of(const bounded_shape *s, int back) {
    const int axis = s->shape.rank - back;
    return axis < 0 ? (interval){1, 1}
                    : (interval){s->min[axis], s->max[axis] < 0 ? INT64_MAX : s->max[axis]};
}

static bool holds_one(interval x) { return x.low <= 1 && x.high >= 1; }

/* A result is a length that both allow, or one that either allows while the other is 1. */
static interval broadcast_lengths(interval a, interval b) {
    if (holds_one(a) != holds_one(b)) return holds_one(a) ? b : a;
    if (holds_one(a))
        return (interval){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
    return (interval){a.low > b.low ? a.low : b.low, a.high < b.high ? a.high : b.high};
}

ov_status_e pyov_partial_shape_broadcast(ov_partial_shape_t a, ov_partial_shape_t b,
                                         ov_partial_shape_t *result) {
    NEED(result);
    bounded_shape left, right, both;
    TRY(partial_shape_import(a, &left));
    TRY(partial_shape_import(b, &right));
    TRY(shape_broadcast(&left.shape, &right.shape, &both.shape));
    for (int back = 1; back <= both.shape.rank; back++) {
        const int axis = both.shape.rank - back;
        const interval lengths =
            broadcast_lengths(lengths_of(&left, back), lengths_of(&right, back));
        if (lengths.low > lengths.high)
            return fail(PARAMETER_MISMATCH,
                        "cannot broadcast %s with %s: their bounds on axis %d do not meet",
                        SHAPE_TEXT(&left.shape), SHAPE_TEXT(&right.shape), -back);
        both.min[axis] = lengths.low;
        both.max[axis] = lengths.high == INT64_MAX ? -1 : lengths.high;
    }
    return partial_shape_export(&both.shape, both.min, both.max, result);
}
