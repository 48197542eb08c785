/* Shapes, whose rank and dimensions may be unknown. */
#pragma once

#include "base/error.h"

enum { MAX_RANK = 16, UNKNOWN = -1 };

/* The product of a checked shape's non-zero dimensions is at most this, so that byte sizes,
 * strides and offsets cannot overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 48)

typedef struct shape {
    int rank;               /* or UNKNOWN */
    int64_t dims[MAX_RANK]; /* each at least 0, or UNKNOWN */
} shape;

#define SHAPE(...) \
    ((shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define SHAPE_SCALAR ((shape){.rank = 0})
#define SHAPE_UNRANKED ((shape){.rank = UNKNOWN})

/* A shape of `rank` (which may be UNKNOWN) with no known dimension. */
MUST_USE ov_status_e shape_of_rank(int64_t rank, shape *out);
/* Copies and checks `rank` dimensions. */
MUST_USE ov_status_e shape_from_dims(int64_t rank, const int64_t *dims, shape *out);
/* Refuses a rank above MAX_RANK, a dimension below UNKNOWN and more than MAX_ELEMENTS. */
MUST_USE ov_status_e shape_check(const shape *s);

bool shape_is_static(const shape *s);
/* The same rank and dimensions, counting UNKNOWN as equal to itself. */
bool shape_equal(const shape *a, const shape *b);
/* Whether some static shape fits both. */
bool shape_compatible(const shape *a, const shape *b);
/* Keeps in `s` only what `other` has too. */
void shape_relax(shape *s, const shape *other);

/* The product of the known dimensions first..last-1. */
static inline size_t shape_span(const shape *s, int first, int last) {
    size_t count = 1;
    for (int i = first; i < last; i++) count *= (size_t)s->dims[i];
    return count;
}
static inline size_t shape_count(const shape *s) { return shape_span(s, 0, s->rank); }

/* The dimension at `axis` (negative counts from the end), or UNKNOWN if there is none. */
static inline int64_t shape_dim(const shape *s, int axis) {
    if (axis < 0) axis += s->rank;
    return axis >= 0 && axis < s->rank ? s->dims[axis] : UNKNOWN;
}

/* Turns an axis in -rank..rank-1 into 0..rank-1. */
MUST_USE ov_status_e shape_axis(int rank, int64_t axis, int *out);

/* NumPy broadcasting. `out` may be one of the operands. */
MUST_USE ov_status_e shape_broadcast(const shape *a, const shape *b, shape *out);

/* "[2,?,384]" or "[...]", for messages: printf("%s", SHAPE_TEXT(&s)). */
enum { SHAPE_TEXT_CAPACITY = MAX_RANK * 21 + 3 };
const char *shape_format(const shape *s, char *text);
#define SHAPE_TEXT(s) shape_format(s, (char[SHAPE_TEXT_CAPACITY]){0})
