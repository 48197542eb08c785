/* The one index walker. It visits an index space in row-major order for several operands at once,
 * merging axes wherever every operand allows, and hands out runs along the innermost axis:
 *
 *     walk at;
 *     for (walk_start(&at, w, first, last); at.length; walk_next(&at))
 *         kernel(at.length, a + at.offset[0], w->strides[0][0], y + at.position);
 *
 * Strides and offsets are in the caller's unit, and may be zero or negative. A dense output needs
 * no operand: its offset is `position`. */
#pragma once

#include "base/shape.h"

enum { WALKER_OPERANDS = 8 };

/* Axes are kept innermost first: dims[0] is the length of a whole run, and strides[0][k] is
 * operand k's step within one. Axes of length 1 are dropped, but there is always one axis. */
typedef struct walker {
    int rank, operands;
    size_t count; /* of elements */
    size_t dims[MAX_RANK + 1];
    ptrdiff_t strides[MAX_RANK + 1][WALKER_OPERANDS];
} walker;

/* A walker over one element, on which every stride is 0. */
void walker_init(walker *w, int operands);
/* Adds an axis outside all others, with a stride for each operand. At most MAX_RANK + 1 axes longer
 * than 1 may be added. */
void walker_add_outer(walker *w, size_t length, const ptrdiff_t *strides);
/* Walks the static shape `space`, for dense operands whose shapes broadcast to it. Strides count
 * elements; those within a run are 0 or 1. */
void walker_broadcast(walker *w, const shape *space, const shape *const *shapes, int operands);
/* Removes axis `axis` (0 is the innermost), for a kernel that loops over it by itself. Read its
 * length and strides first. Removing the only axis leaves a walker over one element. */
void walker_remove_axis(walker *w, int axis);

/* A place in a walk. Several threads may each have their own on one walker. */
typedef struct walk {
    size_t length;   /* of this run; 0 at the end */
    size_t position; /* the row-major number of its first element */
    ptrdiff_t offset[WALKER_OPERANDS];
    size_t index[MAX_RANK + 1]; /* on the walker's axes */
    size_t end;
    const walker *over;
} walk;

/* Starts on elements first..last-1, where last is at most w->count. Only the first and the last run
 * can be shorter than dims[0]. */
void walk_start(walk *at, const walker *w, size_t first, size_t last);
/* The uncommon part of walk_next. */
void walk_carry(walk *at);

static inline void walk_next(walk *at) {
    const walker *w = at->over;
    at->position += at->length;
    const size_t left = at->end - at->position;
    at->length = left < w->dims[0] ? left : w->dims[0];
    if (!left) return;
    if (at->index[0] || at->index[1] + 1 == w->dims[1]) {
        walk_carry(at);
        return;
    }
    at->index[1]++;
    for (int k = 0; k < w->operands; k++) at->offset[k] += w->strides[1][k];
}

/* Single indices into a static shape, which list their axes outermost first, as shapes do. */

/* Row-major strides in elements. */
void index_strides(const shape *s, int64_t *strides);
/* Steps to the next index. After the last one it wraps to the first, and returns false. */
bool index_next(const shape *s, int64_t *index);
/* Coordinates on axes of length 1 are ignored, as broadcasting needs. */
int64_t index_to_offset(const shape *s, const int64_t *index);
/* The index of an offset below shape_count(s). */
void index_from_offset(const shape *s, int64_t offset, int64_t *index);
