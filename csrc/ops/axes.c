#include "ops/axes.h"

#include "ops/elementwise.h"

ov_status_e axes_read(const value *list, int rank, axis_set *out, bool *known) {
    *out = 0;
    *known = false;
    TRY(expect_type_in(list, TYPES_INTEGER, "the list of axes"));
    if (list->shape.rank > 1)
        return fail(PARAMETER_MISMATCH, "the axes have shape %s, expected a scalar or a vector",
                    SHAPE_TEXT(&list->shape));
    if (rank == UNKNOWN || !shape_is_static(&list->shape)) return OK;
    const size_t count = value_count(list);
    const void *data = list->data;
    if (count && !data && !value_is_constant(list)) return OK;
    if (count) TRY(value_fetch(list, &data));
    for (size_t i = 0; i < count; i++) {
        int axis;
        TRY(shape_axis(rank, element_get_int(list->type, data, i), &axis));
        *out |= (axis_set)1 << axis;
    }
    *known = true;
    return OK;
}

bool axes_split(const shape *s, axis_set axes, axis_split *out) {
    *out = (axis_split){1, 1, 1};
    for (int axis = 0; axis < s->rank; axis++) {
        const size_t dim = (size_t)s->dims[axis];
        if (dim == 1) continue;
        if (!axis_in(axis, axes))
            *(out->length == 1 ? &out->outer : &out->inner) *= dim;
        else if (out->inner != 1)
            return false;
        else
            out->length *= dim;
    }
    return true;
}
