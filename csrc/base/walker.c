#include "base/walker.h"

#include <string.h>

void walker_init(walker *w, int operands) {
    w->rank = 1;
    w->operands = operands;
    w->count = w->dims[0] = 1;
    memset(w->strides[0], 0, sizeof w->strides[0]);
}

static bool continues_axis(const walker *w, int axis, const ptrdiff_t *strides) {
    for (int k = 0; k < w->operands; k++)
        if (strides[k] != w->strides[axis][k] * (ptrdiff_t)w->dims[axis]) return false;
    return true;
}

void walker_add_outer(walker *w, size_t length, const ptrdiff_t *strides) {
    if (length == 1 || w->count == 0) return;
    if (length == 0) {
        walker_init(w, w->operands);
        w->count = w->dims[0] = 0;
        return;
    }
    if (w->count > 1 && continues_axis(w, w->rank - 1, strides)) {
        w->dims[w->rank - 1] *= length;
    } else {
        const int axis = w->count > 1 ? w->rank++ : 0;
        w->dims[axis] = length;
        for (int k = 0; k < w->operands; k++) w->strides[axis][k] = strides[k];
    }
    w->count *= length;
}

void walker_broadcast(walker *w, const shape *space, const shape *const *shapes, int operands) {
    ptrdiff_t dense[WALKER_OPERANDS], strides[WALKER_OPERANDS];
    walker_init(w, operands);
    for (int k = 0; k < operands; k++) dense[k] = 1;
    for (int back = 1; back <= space->rank; back++) {
        for (int k = 0; k < operands; k++) {
            const int64_t dim = back <= shapes[k]->rank ? shape_dim(shapes[k], -back) : 1;
            strides[k] = dim == 1 ? 0 : dense[k];
            dense[k] *= dim;
        }
        walker_add_outer(w, (size_t)space->dims[space->rank - back], strides);
    }
}

void walker_remove_axis(walker *w, int axis) {
    if (w->count == 0) return;
    if (w->rank == 1) {
        walker_init(w, w->operands);
        return;
    }
    w->count /= w->dims[axis];
    const size_t outer = (size_t)(--w->rank - axis);
    memmove(w->dims + axis, w->dims + axis + 1, outer * sizeof *w->dims);
    memmove(w->strides + axis, w->strides + axis + 1, outer * sizeof *w->strides);
}

HOT void walk_start(walk *at, const walker *w, size_t first, size_t last) {
    at->over = w;
    at->position = first;
    at->end = last;
    memset(at->offset, 0, sizeof at->offset);
    if (first >= last) {
        at->length = 0;
        return;
    }
    size_t rest = first;
    for (int axis = 0; axis < w->rank; axis++) {
        at->index[axis] = 0;
        if (!rest) continue;
        at->index[axis] = rest % w->dims[axis];
        rest /= w->dims[axis];
        for (int k = 0; k < w->operands; k++)
            at->offset[k] += (ptrdiff_t)at->index[axis] * w->strides[axis][k];
    }
    const size_t in_run = w->dims[0] - at->index[0];
    at->length = in_run < last - first ? in_run : last - first;
}

HOT void walk_carry(walk *at) {
    const walker *w = at->over;
    int axis = 0;
    do {
        for (int k = 0; k < w->operands; k++)
            at->offset[k] -= (ptrdiff_t)at->index[axis] * w->strides[axis][k];
        at->index[axis++] = 0;
    } while (at->index[axis] + 1 == w->dims[axis]);
    at->index[axis]++;
    for (int k = 0; k < w->operands; k++) at->offset[k] += w->strides[axis][k];
}

void index_strides(const shape *s, int64_t *strides) {
    int64_t stride = 1;
    for (int axis = s->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= s->dims[axis];
    }
}

HOT bool index_next(const shape *s, int64_t *index) {
    for (int axis = s->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < s->dims[axis]) return true;
        index[axis] = 0;
    }
    return false;
}

int64_t index_to_offset(const shape *s, const int64_t *index) {
    int64_t offset = 0;
    for (int axis = 0; axis < s->rank; axis++)
        if (s->dims[axis] != 1) offset = offset * s->dims[axis] + index[axis];
    return offset;
}

HOT void index_from_offset(const shape *s, int64_t offset, int64_t *index) {
    for (int axis = s->rank - 1; axis >= 0; axis--) {
        index[axis] = offset % s->dims[axis];
        offset /= s->dims[axis];
    }
}
