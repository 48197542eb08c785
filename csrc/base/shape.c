#include "base/shape.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static ov_status_e check_rank(int64_t rank) {
    if (rank < UNKNOWN || rank > MAX_RANK)
        return fail(OUT_OF_BOUNDS, "the rank is %" PRId64 ", expected 0 to %d", rank, MAX_RANK);
    return OK;
}

ov_status_e shape_of_rank(int64_t rank, shape *out) {
    TRY(check_rank(rank));
    out->rank = (int)rank;
    for (int i = 0; i < rank; i++) out->dims[i] = UNKNOWN;
    return OK;
}

ov_status_e shape_from_dims(int64_t rank, const int64_t *dims, shape *out) {
    TRY(check_rank(rank));
    out->rank = (int)rank;
    for (int i = 0; i < rank; i++) out->dims[i] = dims[i];
    return shape_check(out);
}

ov_status_e shape_check(const shape *s) {
    TRY(check_rank(s->rank));
    int64_t count = 1;
    for (int i = 0; i < s->rank; i++) {
        if (s->dims[i] < UNKNOWN)
            return fail(PARAMETER_MISMATCH, "the shape %s has a negative dimension", SHAPE_TEXT(s));
        if (s->dims[i] > 0 && (!checked_mul(count, s->dims[i], &count) || count > MAX_ELEMENTS))
            return fail(OUT_OF_BOUNDS, "the shape %s has more than 2^48 elements", SHAPE_TEXT(s));
    }
    return OK;
}

bool shape_is_static(const shape *s) {
    for (int i = 0; i < s->rank; i++)
        if (s->dims[i] < 0) return false;
    return s->rank >= 0;
}

bool shape_equal(const shape *a, const shape *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i]) return false;
    return true;
}

bool shape_compatible(const shape *a, const shape *b) {
    if (a->rank != b->rank) return a->rank == UNKNOWN || b->rank == UNKNOWN;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i] && a->dims[i] != UNKNOWN && b->dims[i] != UNKNOWN)
            return false;
    return true;
}

void shape_relax(shape *s, const shape *other) {
    if (s->rank != other->rank) s->rank = UNKNOWN;
    for (int i = 0; i < s->rank; i++)
        if (s->dims[i] != other->dims[i]) s->dims[i] = UNKNOWN;
}

ov_status_e shape_axis(int rank, int64_t axis, int *out) {
    if (axis < -rank || axis >= rank)
        return fail(OUT_OF_BOUNDS, "axis %" PRId64 " is outside a shape of rank %d", axis, rank);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return OK;
}

ov_status_e shape_broadcast(const shape *a, const shape *b, shape *out) {
    shape result = SHAPE_UNRANKED;
    if (a->rank != UNKNOWN && b->rank != UNKNOWN)
        result.rank = a->rank > b->rank ? a->rank : b->rank;
    for (int back = 1; back <= result.rank; back++) {
        const int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
        const int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (x != y && x != 1 && y != 1 && x != UNKNOWN && y != UNKNOWN)
            return fail(PARAMETER_MISMATCH, "the shapes %s and %s do not broadcast", SHAPE_TEXT(a),
                        SHAPE_TEXT(b));
        result.dims[result.rank - back] = x == 1 || (x == UNKNOWN && y != 1) ? y : x;
    }
    *out = result;
    return OK;
}

const char *shape_format(const shape *s, char *text) {
    if (s->rank < 0 || s->rank > MAX_RANK) return memcpy(text, "[...]", sizeof "[...]");
    size_t length = 0;
    text[length++] = '[';
    for (int i = 0; i < s->rank; i++) {
        if (i) text[length++] = ',';
        if (s->dims[i] == UNKNOWN)
            text[length++] = '?';
        else
            length += (size_t)snprintf(text + length, SHAPE_TEXT_CAPACITY - length, "%" PRId64,
                                       s->dims[i]);
    }
    memcpy(text + length, "]", sizeof "]");
    return text;
}
