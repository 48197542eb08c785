#include "ops/indices.h"

#include "base/walker.h"
#include "kernels/copy_kernels.h"

static ov_status_e resolve_index(element_type type, const void *data, size_t at, int axis,
                                 int64_t limit, int64_t *out) {
    int64_t index = type == I64 ? ((const int64_t *)data)[at] : element_get_int(type, data, at);
    if (type == U64 && index < 0) index = INT64_MAX;
    if (index < -limit || index >= limit)
        return fail(OUT_OF_BOUNDS,
                    "index %" PRId64 " is outside axis %d, whose length is %" PRId64
                    ": expected %" PRId64 " to %" PRId64,
                    index, axis, limit, -limit, limit - 1);
    *out = index < 0 ? index + limit : index;
    return OK;
}

ov_status_e indices_load(const value *v, const void *data, size_t first, size_t count, int axis,
                         int64_t limit, int64_t *out) {
    if (count == 0) return OK;
    const copy_kernels *kernels = copy_kernels_get();
    if (v->type == I64 && kernels->indices_i64(count, (const int64_t *)data + first, limit, out))
        return OK;
    if (v->type == I32 && kernels->indices_i32(count, (const int32_t *)data + first, limit, out))
        return OK;
    for (size_t i = 0; i < count; i++)
        TRY(resolve_index(v->type, data, first + i, axis, limit, &out[i]));
    return OK;
}

HOT ov_status_e indices_load_tuples(const value *v, const void *data, const shape *x, int axis,
                                    int64_t *out) {
    const int depth = (int)shape_dim(&v->shape, -1);
    const size_t count = shape_span(&v->shape, 0, v->shape.rank - 1);
    if (depth == 1) return indices_load(v, data, 0, count, axis, x->dims[axis], out);
    for (size_t i = 0, at = 0; i < count; i++) {
        int64_t number = 0;
        for (int k = axis; k < axis + depth; k++, at++) {
            int64_t index = v->type == I64   ? ((const int64_t *)data)[at]
                            : v->type == I32 ? ((const int32_t *)data)[at]
                                             : -1;
            if (index < 0 || index >= x->dims[k])
                TRY(resolve_index(v->type, data, at, k, x->dims[k], &index));
            number = number * x->dims[k] + index;
        }
        out[i] = number;
    }
    return OK;
}

ov_status_e indices_check_elementwise(const shape *x, const shape *indices, int axis) {
    if (x->rank == UNKNOWN || indices->rank == UNKNOWN) return OK;
    bool fits = x->rank == indices->rank;
    for (int i = 0; fits && axis != UNKNOWN && i < x->rank; i++)
        fits = i == axis || x->dims[i] == UNKNOWN || indices->dims[i] <= x->dims[i];
    if (fits) return OK;
    return fail(PARAMETER_MISMATCH, "expected indices that fit within %s on the other axes, got %s",
                SHAPE_TEXT(x), SHAPE_TEXT(indices));
}

typedef struct elementwise_indices {
    walker places; /* over the indices, with the data's strides but none along the axis */
    int axis;
    int64_t stride;
} elementwise_indices;

ov_status_e indices_prepare_elementwise(step *s, int axis) {
    const shape *indices = &s->node->in[1]->shape;
    elementwise_indices *e = step_alloc(s, 1, sizeof *e);
    if (!e) return fail_no_memory();
    int64_t strides[MAX_RANK];
    index_strides(&s->node->in[0]->shape, strides);
    e->axis = axis;
    e->stride = strides[axis];
    walker_init(&e->places, 1);
    for (int i = indices->rank - 1; i >= 0; i--)
        walker_add_outer(&e->places, (size_t)indices->dims[i],
                         &(ptrdiff_t){i == axis ? 0 : strides[i]});
    s->params = e;
    return OK;
}

HOT ov_status_e indices_load_elementwise(const step *s, size_t first, size_t count, int64_t *out) {
    const elementwise_indices *e = s->params;
    const int64_t limit = s->node->in[0]->shape.dims[e->axis];
    TRY(indices_load(s->node->in[1], s->in[1], first, count, e->axis, limit, out));
    const copy_kernels *kernels = copy_kernels_get();
    walk at;
    for (walk_start(&at, &e->places, first, first + count); at.length; walk_next(&at))
        kernels->place(at.length, out + (at.position - first), e->stride, at.offset[0],
                       e->places.strides[0][0]);
    return OK;
}
